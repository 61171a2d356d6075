"""The settings that docs/settings.md gives for each paper, against naive references."""

import math
import re
import tomllib
from pathlib import Path

import chess
import msgspec
import numpy as np
import pytest

from helpers import reference_implementations as reference
from helpers.networks import (
    compute_torch_outputs,
    create_dense_net,
    create_sparse_net,
    encode_observations,
)
from zugzero import Limits, Player, Position, load_game
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.config.schema import Architecture
from zugzero.networks.family import create_batch_evaluator
from zugzero.networks.initialization import create_random_network
from zugzero.networks.sparse.inference import quantize_network
from zugzero.search.multi_root import MultiRootSearch
from zugzero.search.root import POLICY_WEIGHT_SCALE, RootParameters
from zugzero.selfplay.batched import BatchedSelfPlayWorker
from zugzero.selfplay.inline import InlineSelfPlayWorker
from zugzero.selfplay.trajectories import Trajectories
from zugzero.training.replay import ReplayBuffer

CHESS, CONNECT4 = map(load_game, ("chess", "connect4"))
SETTINGS_PAGE = (Path(__file__).parents[2] / "docs" / "settings.md").read_text("utf-8")
ALPHAZERO, GUMBEL, MUZERO = map(
    tomllib.loads, re.findall(r"```toml\n(.*?)```", SETTINGS_PAGE, re.DOTALL)[1:]
)
TACTICAL = "17273"  # the side to move must block, so the tree has terminal nodes


def get_search_settings(*changes):
    return apply_overrides(get_default_config("connect4"), [ALPHAZERO, *changes]).selfplay.search


def create_evaluate_function(evaluator):
    def evaluate(position):
        network_output = evaluator.run_initial_inference(
            encode_observations(evaluator.encoder, [position])
        )
        weights = np.exp(network_output.logits[0, list(position.legal_moves)].astype(float))
        return float(network_output.values[0]), weights / weights.sum()

    return evaluate


def create_player(net, settings):
    return Player(CONNECT4, net, config={"search": msgspec.structs.asdict(settings)}, hash_mb=4)


@pytest.mark.parametrize("kind", ["sparse", "mlp"])
def test_search_without_the_solver_matches_alphazero(kind):
    if kind == "sparse":
        net = create_sparse_net(CONNECT4, rounded=True)
        evaluate = lambda position: compute_torch_outputs(net, position)  # noqa: E731
    else:
        net = create_dense_net(CONNECT4, kind="mlp")
        evaluate = create_evaluate_function(create_batch_evaluator(net))
    root = reference.Node(Position.parse(CONNECT4, TACTICAL + "6"))
    for _ in range(60):
        reference.simulate(root, evaluate, reference.compute_alphazero_score)
    assert any(child.visits > 1 and child.position.outcome for child in root.children)
    player = create_player(net, get_search_settings())
    moves = player.search(root.position, Limits(nodes=60)).moves
    assert {move.code: move.visits for move in moves} == {
        child.position.last_move: child.visits for child in root.children
    }
    assert not any(move.proven for move in moves)


def test_the_mate_search_is_off_without_the_solver():
    player = create_player("rollout", get_search_settings())
    assert not player.search(TACTICAL + "6", Limits(movetime=20)).moves[0].proven


@pytest.mark.parametrize(("move_count", "budget"), [(16, 50), (4, 33), (5, 7), (3, 90), (1, 9)])
@pytest.mark.parametrize("text", ["44", TACTICAL])
def test_full_gumbel_matches_mctx(text, move_count, budget):
    net, position = create_dense_net(CONNECT4, kind="mlp"), Position.parse(CONNECT4, text)
    evaluator = create_batch_evaluator(net)
    settings = get_search_settings(GUMBEL, {"selfplay": {"search": {"gumbel_moves": move_count}}})
    root, best = reference.search_gumbel(
        position, create_evaluate_function(evaluator), move_count, budget
    )

    moves = create_player(net, settings).search(position, Limits(nodes=budget + 1)).moves
    assert moves[0].code == best.position.last_move
    assert {move.code: move.visits for move in moves} == {
        child.position.last_move: child.visits for child in root.children
    }

    search = MultiRootSearch(evaluator, 1, settings, RootParameters(budget + 1), 7)
    search.frames[0, 0] = position.state
    assert sum(search.search_roots(evaluator, np.arange(1), np.random.default_rng(0))) == budget + 1
    expected = dict(zip(position.legal_moves, reference.get_improved_policy(root), strict=True))
    codes, weights = search.policy_output.policy_moves[0], search.policy_output.policy_weights[0]
    assert weights / POLICY_WEIGHT_SCALE == pytest.approx(
        [expected[code] for code in codes], abs=2e-3
    )


def test_a_fixed_dirichlet_alpha_sets_the_noise_variance():
    evaluator, slot_count = create_batch_evaluator(create_dense_net(CONNECT4, kind="mlp")), 600
    root_parameters = RootParameters(1, dirichlet_fraction=1.0, dirichlet_alpha=0.3)
    search = MultiRootSearch(evaluator, slot_count, get_search_settings(), root_parameters, 7)
    search.frames[:, 0] = CONNECT4.start
    list(search.search_roots(evaluator, np.arange(slot_count), np.random.default_rng(0)))
    priors = search.policy_output.policy_weights / POLICY_WEIGHT_SCALE  # as there are no visits
    variance = np.var(priors)
    assert variance == pytest.approx(1 / 7 * 6 / 7 / (7 * 0.3 + 1), rel=0.1)


@pytest.mark.parametrize("kind", ["sparse", "mlp"])
@pytest.mark.parametrize("tree_reuse", [False, True])
def test_without_tree_reuse_a_policy_counts_only_its_own_simulations(kind, tree_reuse):
    changes = {"selfplay": {"simulations": 12, "batch": 2, "tree_reuse": tree_reuse}}
    settings = apply_overrides(get_default_config("connect4"), [ALPHAZERO, changes]).selfplay
    if kind == "sparse":
        net = quantize_network(create_sparse_net(CONNECT4))
        worker = InlineSelfPlayWorker(CONNECT4, settings, np.random.SeedSequence(0))
    else:
        net = create_batch_evaluator(create_dense_net(CONNECT4, kind="mlp"))
        worker = BatchedSelfPlayWorker(net, settings, np.random.SeedSequence(0))
    while (trajectories := worker.play(net, ()).trajectories) is None:
        pass
    visits = trajectories.policy_weights / POLICY_WEIGHT_SCALE * 11
    assert np.allclose(visits, visits.round(), atol=0.01) != tree_reuse


def test_muzero_learns_the_whole_return_in_a_board_game():
    config = apply_overrides(get_default_config("connect4", "mlp", True), [ALPHAZERO, MUZERO])
    position = Position.parse(CONNECT4, "1212216565563434771727")
    assert position.outcome == -1
    replay, ply_count = (
        ReplayBuffer(create_random_network(CONNECT4, config.network, 0).encoder, config),
        position.ply,
    )
    moves = np.array(position.moves_played(), np.uint16)
    trajectories = Trajectories(
        lengths=np.array([ply_count], np.int32),
        results=np.array([position.outcome], np.float32),
        moves=moves,
        values=np.full(ply_count, 0.3, np.float32),
        policy_moves=moves[:, None],
        policy_weights=np.full((ply_count, 1), POLICY_WEIGHT_SCALE, np.uint16),
    )
    replay.add(trajectories)
    expected = [(-1) ** (ply_count - 1 - ply) for ply in range(ply_count)]
    assert replay.compute_returns(np.arange(ply_count)).tolist() == expected


def test_repetition_planes_match_python_chess():
    architecture = Architecture(kind="resnet", history=3, width=8, repetition_planes=True)
    encoder, board = create_random_network(CHESS, architecture, 0).encoder, chess.Board()
    position, repetitions = Position.start(CHESS), [[False, False]]
    # The first cycle is longer than `history`; a pawn move and a lost castling right follow.
    text = "Nf3 Nf6 Nc3 Nc6 Ng1 Ng8 Nb1 Nb8 Nf3 Nf6 Ng1 Ng8 e4 e5 Ke2 Ke7 Ke1 Ke8 Ke2 Ke7 Ke1"
    for name in text.split():
        position = position.play(board.push_san(name).uci())
        repetitions.append([board.is_repetition(2), board.is_repetition(3)])
        expected = [repetitions[max(position.ply - step, 0)] for step in range(3)]
        planes = encode_observations(encoder, [position])[0, :, :, 2 + 2 * CHESS.kinds * 3 :][
            ..., :6
        ]
        assert (planes == 255 * np.ravel(expected)).all()
    assert [True, True] in repetitions


def test_the_paper_preset_includes_the_documented_settings():
    config = apply_overrides(get_default_config("chess", "resnet"), "paper")
    assert apply_overrides(config, ALPHAZERO) == config
    assert config.search == config.selfplay.search
    assert config.network.repetition_planes
    assert math.isclose(config.selfplay.dirichlet_alpha, 0.3)


@pytest.mark.slow
def test_full_gumbel_matches_mctx_under_a_learned_model():
    evaluator = create_batch_evaluator(create_dense_net(CONNECT4, kind="mlp", dynamics=True))
    position, budget = Position.parse(CONNECT4, "44"), 40

    class LatentPosition:
        outcome, legal_moves = None, range(7)

        def __init__(self, network_output):
            self.network_output = network_output

        def play(self, move):
            return LatentPosition(
                evaluator.run_recurrent_inference(self.network_output.latents, np.array([move]))
            )

    def evaluate(latent_position):
        weights = np.exp(latent_position.network_output.logits[0].astype(float))
        return float(latent_position.network_output.values[0]), weights / weights.sum()

    start = LatentPosition(
        evaluator.run_initial_inference(encode_observations(evaluator.encoder, [position]))
    )
    root, _ = reference.search_gumbel(
        start, evaluate, 16, budget, get_reward=lambda child: float(child.network_output.rewards[0])
    )
    search = MultiRootSearch(
        evaluator, 1, get_search_settings(GUMBEL), RootParameters(budget + 1), 7
    )
    search.frames[0, 0] = position.state
    list(search.search_roots(evaluator, np.arange(1), np.random.default_rng(0)))
    expected = np.array(reference.get_improved_policy(root))[search.policy_output.policy_moves[0]]
    assert search.policy_output.policy_weights[0] / POLICY_WEIGHT_SCALE == pytest.approx(
        expected, abs=2e-3
    )

"""MuZero's targets, search and training, against the paper's definitions."""

import dataclasses
import math
import subprocess
import sys
from pathlib import Path

import chess.engine
import gymnasium
import numpy as np
import pytest
import torch

from helpers.networks import create_dense_net, encode_observations
from helpers.settings import TEXTBOOK
from helpers.training import count_policy_errors
from zugzero import Limits, Player, Position, load_game, train
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.config.schema import Architecture, SearchSettings
from zugzero.networks.dense.module import DenseModule
from zugzero.networks.family import create_batch_evaluator
from zugzero.networks.initialization import create_random_network
from zugzero.networks.support import Support, invert_value_transform, transform_value
from zugzero.search.multi_root import MultiRootSearch, PolicyOutput
from zugzero.search.root import POLICY_WEIGHT_SCALE, RootParameters
from zugzero.selfplay.trajectories import Trajectories, concatenate_trajectories
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.losses import compute_muzero_losses, compute_two_hot_loss
from zugzero.training.muzero_batches import MuZeroBatchBuilder
from zugzero.training.replay import ReplayBuffer
from zugzero_games import load_task

CONNECT4, TICTACTOE = load_game("connect4"), load_game("tictactoe")


class Signal(gymnasium.Env):
    """The reward is 1 for the index of the image's nonzero row. It never terminates."""

    action_space = gymnasium.spaces.Discrete(3, start=1)
    observation_space = gymnasium.spaces.Box(0, 1, (3, 20))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.row = self.np_random.integers(3)
        return np.eye(3, dtype=np.float32)[self.row, :, None].repeat(20, 1), {}

    def step(self, action):
        reward = float(action - 1 == self.row)
        return self.reset()[0], reward, False, False, {}


gymnasium.register("Signal-v0", Signal, max_episode_steps=10)


def create_filled_replay(task, trajectories, **training):
    config = apply_overrides(get_default_config(task.name, "mlp", True), {"training": training})
    replay = ReplayBuffer(create_random_network(task, config.network, 0).encoder, config)
    replay.add(trajectories)
    return replay, config


def create_game_trajectory(moves, values, result, **task):
    moves, weights = np.uint16(moves), np.full((len(moves), 1), POLICY_WEIGHT_SCALE, np.uint16)
    lengths, results = np.int32([len(moves)]), np.float32([result])
    return Trajectories(
        lengths, results, moves, np.float32(values), moves[:, None], weights, **task
    )


def create_task_trajectory(rewards, values, last_value, ended):
    frames = np.arange(len(rewards) + 1, dtype=np.float32).repeat(4).view(np.uint8)
    task = {"rewards": np.float32(rewards), "ended": np.array([ended]), "frames": frames}
    return create_game_trajectory([0] * len(rewards), values, last_value, **task)


def build_unrolled_batch(row, replay, config):
    rows, rng = np.array([row]), np.random.default_rng(0)
    return MuZeroBatchBuilder(replay, config).build_batch(
        rows, 0 * rows, np.ones(1, np.float32), rng
    )


def test_two_player_targets_alternate_and_the_terminal_state_is_absorbing():
    trajectories = create_game_trajectory(
        [0, 3, 1, 4, 2], [0.1, 0.2, 0.3, 0.4, 0.5], -1
    )  # the last move wins
    replay, config = create_filled_replay(
        TICTACTOE, trajectories, td_lambda=1, td_steps=3, discount=0.9
    )
    expected = [-(0.9**3) * 0.4, -(0.9**3) * 0.5, 0.81, -0.9, 1, 0]
    assert replay.compute_returns(np.arange(6)) == pytest.approx(expected)
    batch = build_unrolled_batch(3, replay, config)
    assert (batch.rewards[:, 0] - 1).tolist() == [0, 1, 0, 0, 0]  # atom 1 represents 0
    assert batch.values[:, 0] - 1 == pytest.approx([-0.9, 1, 0, 0, 0, 0])
    assert batch.has_value.all()
    assert batch.has_reward.all()
    assert batch.policies.sum(2)[:, 0].tolist() == [1, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("ended", [False, True])
def test_truncation_is_not_termination(ended):
    trajectories = create_task_trajectory([1, 2], [0, 0], 0 if ended else 40, ended)
    replay, config = create_filled_replay(load_task("gym:CartPole-v1"), trajectories, discount=0.5)
    assert replay.compute_returns(np.arange(2)).tolist() == ([2, 2] if ended else [12, 22])
    batch = build_unrolled_batch(0, replay, config)
    assert batch.has_value[:, 0].tolist() == [True] * 3 + [ended] * 3
    assert batch.has_reward[:, 0].tolist() == [True] * 2 + [ended] * 3


def test_priorities_follow_errors_and_importance_weights_correct_them():
    trajectories = create_task_trajectory([0] * 4, [1, 1, 1, 5], 0, True)
    replay, _ = create_filled_replay(load_task("gym:CartPole-v1"), trajectories, priority_alpha=1)
    rows, weights = replay.sample_indices(20_000, np.random.default_rng(0))
    assert np.mean(rows == 3) == pytest.approx(5 / 8, abs=0.02)
    assert np.average(rows == 3, weights=weights) == pytest.approx(1 / 4, abs=0.02)


def test_reanalysis_updates_targets():
    trajectories = create_task_trajectory([0] * 3, [0] * 3, 0, False)
    replay, _ = create_filled_replay(
        load_task("gym:CartPole-v1"), trajectories, td_steps=1, discount=0.5
    )
    serials, frames, _ = replay.select_reanalysis_positions(8)
    assert frames[:, 0, 0].tolist() == [3, 2, 1, 0]
    policies = np.tile(np.uint16([[[1, 0]], [[POLICY_WEIGHT_SCALE, 0]]]), (1, 4, 1))
    replay.update_targets(serials, PolicyOutput(np.zeros(4), frames[:, 0, 0] * 2, *policies))
    assert replay.compute_returns(np.arange(3)).tolist() == [1, 2, 3]
    assert replay.ring.policy_moves[:3, 0].tolist() == [1, 1, 1]


def test_the_value_transform_and_its_support():
    assert transform_value(np.float32([3, -8])) == pytest.approx([1.003, -2.008])
    values = np.float32([-900, -3, -1, 0, 0.25, 1, 2, 1000])
    assert invert_value_transform(transform_value(values)) == pytest.approx(
        values, rel=1e-4, abs=1e-5
    )
    support = Support(Architecture(bins=65, value_limit=1000))
    logits = torch.zeros(len(values), 65, requires_grad=True)
    compute_two_hot_loss(
        logits, torch.from_numpy(support.compute_bin_positions(values))
    ).sum().backward()
    targets = (1 / 65 - logits.grad).numpy()  # a cross-entropy's gradient is softmax - target
    assert targets.sum(1) == pytest.approx(1, abs=1e-5)
    assert support.decode(targets) == pytest.approx(values, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("steps", [1, 5])
def test_the_recurrent_steps_have_a_total_loss_weight_of_one(steps):
    replay, config = create_filled_replay(
        TICTACTOE, create_game_trajectory([0, 3, 1, 4, 2], [0] * 5, -1), unroll=steps
    )
    batch = build_unrolled_batch(0, replay, config)
    model = DenseModule(
        create_random_network(TICTACTOE, config.network, 0)
    )  # a uniform distribution over three atoms
    value, _, reward = compute_muzero_losses(
        model, batch._make(map(torch.from_numpy, batch))
    ).tolist()
    assert (value, reward) == pytest.approx((2 * math.log(3), math.log(3)))


def compute_reference_visits(evaluator, observations, simulations, min_q_range):
    """The paper's search, with Q = r + discount * v scaled by its extremes in the tree."""
    bounds = [-1.0, 1.0] if evaluator.signed_discount < 0 else [math.inf, -math.inf]

    def expand_node(network_output):
        priors = np.exp(network_output.logits[0]) / np.exp(network_output.logits[0]).sum()
        return network_output, priors, np.zeros(len(priors)), np.zeros(len(priors)), {}

    def run_simulation(node):
        network_output, priors, visits, q_values, children = node
        q_range, total = max(bounds[1] - bounds[0], min_q_range), max(visits.sum(), 1)
        q_center = sum(bounds) / 2 if math.isfinite(bounds[0]) else 0
        scaled = np.where(visits > 0, (q_values - q_center) / q_range + 0.5, 0.4)
        cpuct = 1.25 + math.log((total + 19653) / 19652)
        action = np.argmax(scaled + priors * math.sqrt(total) / (1 + visits) * cpuct)
        if action in children:
            value = run_simulation(children[action])
        else:
            children[action] = expand_node(
                evaluator.run_recurrent_inference(network_output.latents, np.array([action]))
            )
            value = children[action][0].values[0]
        value = children[action][0].rewards[0] + evaluator.signed_discount * value
        visits[action] += 1
        q_values[action] += (value - q_values[action]) / visits[action]
        bounds[:] = min(bounds[0], q_values[action]), max(bounds[1], q_values[action])
        return value

    root = expand_node(evaluator.run_initial_inference(observations))
    for _ in range(simulations - 1):
        run_simulation(root)
    return root[2]


def test_a_games_search_matches_the_papers():
    net = dataclasses.replace(create_dense_net(CONNECT4, kind="mlp", dynamics=True), discount=0.9)
    observations = encode_observations(net.encoder, [Position.start(CONNECT4)])
    result = Player(CONNECT4, net, config={"search": TEXTBOOK}).search(limits=Limits(nodes=80))
    assert {move.code: move.visits for move in result.moves} == dict(
        enumerate(compute_reference_visits(create_batch_evaluator(net), observations, 80, 0.1))
    )


@pytest.mark.parametrize("min_q_range", [1e-3, 50])
def test_a_tasks_search_matches_the_papers(min_q_range):
    architecture = Architecture(kind="mlp", dynamics=True, width=16, bins=9, value_limit=100)
    net, rng = (
        create_random_network(load_task("gym:Signal-v0"), architecture, 0),
        np.random.default_rng(0),
    )
    for name in "value_weight", "reward_weight":
        net.tensors[name][:] = rng.normal(0, 0.2, net.tensors[name].shape)
    evaluator = create_batch_evaluator(dataclasses.replace(net, discount=0.9))
    search = MultiRootSearch(
        evaluator, 1, SearchSettings(**TEXTBOOK, min_q_range=min_q_range), RootParameters(60), 3
    )
    search.frames[:] = rng.integers(256, size=search.frames.shape)
    sum(search.search_roots(evaluator, np.arange(1), rng))
    expected = compute_reference_visits(
        evaluator, net.encoder.encode_frames(search.frames, search.roots.ages), 60, min_q_range
    )
    _, _, (moves,), (weights,) = search.policy_output
    assert weights / POLICY_WEIGHT_SCALE * 59 == pytest.approx(expected[moves], abs=0.01)


def test_the_search_never_calls_the_rules_below_the_root():
    """Uses a subprocess, because a game defined outside a game file disables the compile cache."""
    subprocess.run([sys.executable, Path(__file__).with_name("trap_game.py")], check=True)


@pytest.mark.slow
def test_muzero_learns_tictactoe(tmp_path):
    config = {"network": {"width": 64}, "training": {"batch_size": 256, "learning_rate": 0.01}}
    train("tictactoe", tmp_path, steps=700, threads=1, algorithm="muzero", config=config)
    untrained = create_random_network(TICTACTOE, Architecture(kind="mlp", dynamics=True), 0)
    assert count_policy_errors(tmp_path) < count_policy_errors(untrained) / 2
    result = Player(TICTACTOE, tmp_path).search("1425", Limits(nodes=100))
    assert (result.best, result.value) == ("3", pytest.approx(1, abs=0.3))


@pytest.mark.parametrize(
    ("kind", "lstm"), [("mlp", True), pytest.param("resnet", False, marks=pytest.mark.slow)]
)
def test_muzero_learns_a_task_and_both_planners_solve_it(tmp_path, cli, kind, lstm):
    config = {
        "network": {"lstm": lstm, "width": 32, "history": 2},
        "training": {"discount": 0.5, "batch_size": 64, "learning_rate": 0.005},
    }
    train("gym:Signal-v0", tmp_path, steps=200, threads=1, network=kind, config=config)
    for planner in "mcts", "cem":
        *_, total = cli("evaluate", "gym:Signal-v0", "--net", tmp_path, "--planner", planner)
        assert total["mean_return"] > 9
    run = RunDirectory(tmp_path)
    trajectories = concatenate_trajectories(list(run.read_trajectories(run.load().state)))
    assert not trajectories.ended.any()
    assert trajectories.results[-1] > 1  # a truncated episode is bootstrapped from its value
    assert train("gym:Signal-v0", tmp_path, steps=1).steps == 201


@pytest.mark.slow
def test_muzero_chess_trains_and_plays_a_legal_game_over_uci(tmp_path):
    config = {
        "network": {"width": 16},
        "selfplay": {"simulations": 2},
        "training": {"rating_matches": False},
    }
    train("chess", tmp_path, steps=3, algorithm="muzero", config=config)
    executable, board = Path(sys.executable).with_name("zugzero-uci"), chess.Board()
    with chess.engine.SimpleEngine.popen_uci(str(executable), timeout=120) as engine:
        engine.configure({"WeightsFile": str(tmp_path), "Hash": 8})
        while not board.is_game_over():
            result = engine.play(board, chess.engine.Limit(nodes=20), info=chess.engine.INFO_ALL)
            assert result.info["pv"][0] == result.move
            assert "string" not in result.info
            board.push(result.move)

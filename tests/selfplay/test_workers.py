"""The episode rules, through the inline and the batched worker."""

import numpy as np
import pytest

from helpers.networks import create_dense_net, create_sparse_net
from helpers.settings import TEXTBOOK
from zugzero import Limits, Player, Position, load_game
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.networks.family import get_family
from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.selfplay import batched_games
from zugzero.selfplay.trajectories import concatenate_results
from zugzero.selfplay.worker import create_worker

CONNECT4 = load_game("connect4")
KINDS = ["sparse", "mlp", "muzero"]
SEARCH = TEXTBOOK | {"solver": False}
GREEDY = {"dirichlet_fraction": 0, "sampled_plies": 0, "tree_reuse": False, "search": SEARCH}


def create_net(kind):
    if kind == "sparse":
        return create_sparse_net(CONNECT4)
    return create_dense_net(CONNECT4, kind="mlp", dynamics=kind == "muzero", history=3)


def play_games(net, game_count, past_nets=(), get_simulation_count=lambda call: 0, **settings):
    """Return the merged results. `group_count` 2 makes a batched worker behave as on a GPU."""
    network, *past = map(get_family(net.architecture).create_inference_network, [net, *past_nets])
    if settings.pop("group_count", 1) == 2:
        network.is_on_gpu = True
    overrides = {"selfplay": {"simulations": 12, "batch": 8, "random_plies": 6} | settings}
    settings = apply_overrides(get_default_config("connect4", "mlp"), overrides).selfplay
    worker = create_worker(net, network, settings, np.random.SeedSequence(0), None, game_count)
    results, finished_count = [], 0
    while finished_count < game_count:
        results.append(worker.play(network, past, get_simulation_count(len(results))))
        finished_count += len(results[-1].summaries.numbers) if results[-1].summaries else 0
    assert worker.play(network, past).trajectories is None
    return concatenate_results(results)


def replay_games(result, game=CONNECT4):
    """Return each game's index in `result`, first row and positions, in the order of starting."""
    lengths, moves = result.trajectories.lengths, result.trajectories.moves
    games = []
    for index in np.argsort(result.summaries.numbers):
        row, positions = lengths[:index].sum(), [Position.start(game)]
        for move in moves[row : row + lengths[index]]:
            positions.append(positions[-1].play(move))
        games.append((index, row, positions))
    return games


def get_opening(result, row, positions):
    """Return the moves before the first search, which alone have a value of exactly 0."""
    ply_count = np.flatnonzero(result.trajectories.values[row:])[0]
    return [position.last_move for position in positions[1 : ply_count + 1]]


def assert_games_are_complete(result, game_count):
    assert sorted(result.summaries.numbers) == list(range(game_count))
    for index, _, positions in replay_games(result):
        end = positions[-1]
        assert [position.outcome for position in positions[:-1]] == [None] * end.ply
        assert result.trajectories.results[index] == end.outcome
        assert result.summaries.first_player_results[index] == end.outcome * (-1) ** end.ply


@pytest.mark.parametrize("kind", KINDS)
def test_games_against_past_networks_are_paired(kind):
    net = create_net(kind)
    result = play_games(net, 40, [net, net], past_opponent_fraction=1, adjudication_fraction=0)
    assert_games_are_complete(result, 40)
    games, summaries = replay_games(result), result.summaries
    openings = [get_opening(result, row, positions) for _, row, positions in games]
    assert openings[::2] == openings[1::2]
    assert len(set(map(tuple, openings))) > 10
    assert [summaries.sides[index] for index, _, _ in games] == [0, 1] * 20
    assert set(summaries.opponents) <= {0, 1}
    for (index, row, positions), opening in zip(games, openings, strict=True):
        plies = np.arange(len(positions) - 1)
        is_own = (plies >= len(opening)) & (plies % 2 == summaries.sides[index])
        assert ((result.trajectories.policy_weights[row + plies, 0] > 0) == is_own).all()
        sign = 1 if positions[-1].ply % 2 == summaries.sides[index] else -1
        assert summaries.results[index] == sign * positions[-1].outcome


def test_both_workers_play_the_same_openings():
    results = [play_games(create_net(kind), 70) for kind in KINDS]
    inline, *batched = (
        [get_opening(result, row, positions) for _, row, positions in replay_games(result)]
        for result in results
    )
    assert batched == [inline] * 2
    assert set(map(len, inline)) == set(range(7))


@pytest.mark.parametrize("kind", KINDS)
def test_an_opening_that_ends_the_game_is_discarded(kind):
    result = play_games(create_net(kind), 20, random_plies=60, adjudication_fraction=0)
    assert_games_are_complete(result, 20)
    last_rows = np.cumsum(result.trajectories.lengths) - 1
    assert result.trajectories.policy_weights[last_rows, 0].all()


@pytest.mark.parametrize("kind", KINDS)
def test_adjudication_applies_to_its_fraction_of_games_but_not_to_muzero(kind):
    settings = {"adjudication_threshold": 1e-6, "adjudication_fraction": 0.3, "simulations": 4}
    result = play_games(create_net(kind), 200, **settings)
    is_adjudicated = [positions[-1].outcome is None for _, _, positions in replay_games(result)]
    assert np.mean(is_adjudicated) == (0 if kind == "muzero" else pytest.approx(0.3, abs=0.1))
    assert result.trajectories.position_count >= 200


@pytest.mark.parametrize("group_count", [1, 2])
@pytest.mark.parametrize("kind", KINDS[1:])
def test_each_move_is_the_search_of_its_own_position_and_network(kind, group_count):
    nets = create_net(kind), create_net(kind)
    nets[1].tensors["policy_weight"] *= -1
    settings = GREEDY | {"past_opponent_fraction": 0.5 * (kind == "mlp"), "simulations": 9}
    result = play_games(nets[0], 12, nets[1:], group_count=group_count, **settings)
    players = [Player(CONNECT4, net, config={"search": SEARCH}) for net in nets]
    summaries, opponent_move_count = result.summaries, 0
    for index, row, positions in replay_games(result):
        for ply in range(len(get_opening(result, row, positions)), min(len(positions) - 1, 9)):
            is_opponent = summaries.opponents[index] == 0 and ply % 2 != summaries.sides[index]
            player = players[int(is_opponent)]
            player.new_game()
            moves = player.search(positions[ply], Limits(nodes=9)).moves
            visits = {move.code: move.visits for move in moves}
            assert visits[positions[ply + 1].last_move] == max(visits.values())
            opponent_move_count += is_opponent
            if not is_opponent:
                weights = result.trajectories.policy_weights[row + ply] / POLICY_WEIGHT_SCALE
                codes = result.trajectories.policy_moves[row + ply][: len(visits)]
                assert weights[: len(visits)] * 8 == pytest.approx(
                    [visits[code] for code in codes], abs=0.01
                )
    assert (opponent_move_count > 0) == (kind == "mlp")


@pytest.mark.parametrize("kind", KINDS)
def test_the_simulation_count_overrides_the_setting(kind):
    result = play_games(create_net(kind), 4, (), lambda call: 50, simulations=2, **GREEDY)
    visits = result.trajectories.policy_weights[:, :7] / POLICY_WEIGHT_SCALE * 49
    is_whole = np.isclose(visits, visits.round(), atol=0.01).all(1)
    assert is_whole.mean() > 0.9  # a forced move has a smaller budget
    assert result.simulation_count / result.trajectories.position_count > 40


@pytest.mark.parametrize("group_count", [1, 2])
@pytest.mark.parametrize("kind", KINDS[1:])
def test_games_in_flight_survive_the_growth_of_trees_and_buffers(kind, group_count, monkeypatch):
    monkeypatch.setattr(batched_games, "_INITIAL_PLY_CAPACITY", 1)
    settings = {"group_count": group_count, "simulations": 2, "batch": 256, "random_plies": 1}
    result = play_games(
        create_net(kind),
        300,
        (),
        lambda call: min(2 + call, 20),
        adjudication_fraction=0,
        **settings,
    )
    assert_games_are_complete(result, 300)
    assert result.trajectories.position_count >= len(result.trajectories.moves) - 300

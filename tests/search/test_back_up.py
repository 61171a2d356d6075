"""Selection, back-up and proofs against naive references, also where a player may move twice."""

import functools
import math
import random
from pathlib import Path

import numba
import numpy as np
import pytest

from helpers.networks import (
    compute_torch_outputs,
    create_dense_net,
    create_sparse_net,
    encode_observations,
)
from helpers.reference_implementations import Node
from helpers.settings import TEXTBOOK
from zugzero import Limits, Player, Position, load_game
from zugzero.networks.family import create_batch_evaluator
from zugzero.search.evaluators import create_rollout_evaluator, evaluate_state
from zugzero.search.mate_search import MateSearch
from zugzero_games.jit.pointers import as_pointers

KALAH_FILE = str(Path(__file__).parents[2] / "examples" / "kalah.py")
EXTENSIONS = {
    "forced_visit_factor": 0.2,
    "recency_weight": 4,
    "cpuct_prior_norm_weight": 1,
    "fpu_deficit_bonus": 0.2,
}
NO_EXTENSIONS = dict.fromkeys(EXTENSIONS, 0)
BASE_SETTINGS = TEXTBOOK | {"cpuct": 0.2, "cpuct_factor": 0, "transpositions": False}
each_game = pytest.mark.parametrize(
    "game_name", ["connect4", KALAH_FILE], ids=["connect4", "kalah"]
)


def get_sign(position, next_position):
    return 1 if position.side_to_move == next_position.side_to_move else -1


def run_naive_simulation(node, evaluate, root, settings):
    """Follow docs/methods.md. Here a node's `total` is its mean value for its side to move."""
    if not node.children:
        value = node.expand(evaluate)
    else:
        deficit = (get_sign(root.position, node.position) * root.total - node.total) / 2
        fpu = -0.2 + 2 * settings["fpu_deficit_bonus"] * deficit / (abs(deficit) + 0.05)
        visit_sum = max(node.visits - 1, 1)
        relative_norm = math.hypot(*(child.prior for child in node.children)) / 0.4
        weight = 0.4 * (1 + settings["cpuct_prior_norm_weight"] * (relative_norm - 1))

        def needs_forced_visit(child, parent_visits):
            min_visits = settings["forced_visit_factor"] * parent_visits * math.sqrt(child.prior)
            return child.visits + 1 < min_visits

        def compute_score(child):
            if needs_forced_visit(child, visit_sum):
                return math.inf
            q = get_sign(node.position, child.position) * child.total if child.visits else fpu
            return q + weight * child.prior * math.sqrt(visit_sum) / (1 + child.visits)

        child = max(node.children, key=compute_score)
        is_forced = needs_forced_visit(child, node.visits + 1)
        child_value = run_naive_simulation(child, evaluate, root, settings)
        value = get_sign(node.position, child.position) * child_value
        value = max(value, node.total) if is_forced else value
    node.visits += 1
    step_size = 1 + settings["recency_weight"] * (node.visits - 1) / (node.visits + 200)
    node.total += step_size * (value - node.total) / node.visits
    return value


def summarize_naive_root(root):
    """Return each move's visits plus its value."""
    return pytest.approx(
        {
            child.position.last_move: child.visits
            + get_sign(root.position, child.position) * child.total
            for child in root.children
        },
        abs=2e-3,
    )


def summarize_result(result):
    return {move.code: move.visits and move.visits + move.value for move in result.moves}


def create_player(game_name, **changes):
    game = load_game(game_name)
    net = create_sparse_net(game, rounded=True)
    player = Player(game, net, hash_mb=8, config={"search": BASE_SETTINGS | changes})
    return player, lambda position: compute_torch_outputs(net, position)


def search_position(game_name, position, nodes, **changes):
    player, _ = create_player(game_name, **changes)
    return summarize_result(player.search(position, Limits(nodes=nodes)))


@each_game
@pytest.mark.parametrize("name", EXTENSIONS)
def test_extensions_match_a_naive_search(game_name, name):
    settings = NO_EXTENSIONS | {name: EXTENSIONS[name]}
    player, evaluate = create_player(game_name)
    root = Node(Position.start(player.game))
    for _ in range(80):
        run_naive_simulation(root, evaluate, root, settings)
    expected = summarize_naive_root(root)
    assert search_position(game_name, root.position, 80, **settings) == expected
    assert search_position(game_name, root.position, 80) != expected


@each_game
def test_the_value_cache_matches_a_naive_table(game_name):
    (player, evaluate), table, cached_visits = create_player(game_name), {}, []

    def evaluate_with_cache(position):
        value, priors = evaluate(position)
        visits, value = table.get(position.state, (0, value))
        cached_visits.append(visits)
        return value, priors

    def update_table(node):
        if node.visits > previous_visits.get(node, 0):
            previous_visits[node] = node.visits
            if node.visits >= table.get(node.position.state, (0,))[0]:
                table[node.position.state] = node.visits, node.total
            for child in node.children:
                update_table(child)

    # Kalah has few transpositions in its opening.
    position = (
        list(generate_endgames(3, 8))[-1]
        if game_name == KALAH_FILE
        else Position.start(player.game)
    )
    root, previous_visits = Node(position), {}
    for _ in range(200):  # rounding makes the two searches diverge soon after
        run_naive_simulation(root, evaluate_with_cache, root, NO_EXTENSIONS)
        update_table(root)
    assert max(cached_visits) > 1
    cached, uncached = (
        search_position(game_name, position, 200, value_cache=flag, solver=False)
        for flag in (True, False)
    )
    assert cached == summarize_naive_root(root) != uncached


def test_tree_reuse_after_an_extra_turn():
    settings = NO_EXTENSIONS | {"fpu_deficit_bonus": 0.2}  # which reads the root's value
    player, evaluate = create_player(KALAH_FILE, **settings)
    root = Node(Position.start(player.game))
    for _ in range(2):
        for _ in range(50):
            run_naive_simulation(root, evaluate, root, settings)
        result = player.search(root.position, Limits(nodes=50))
        assert summarize_result(result) == summarize_naive_root(root)
        assert player.tree.value == pytest.approx(root.total, abs=2e-3)
        extra_turns = [node for node in root.children if get_sign(root.position, node.position) > 0]
        root = extra_turns[0] if extra_turns else None


def iterate_signs(node):
    for child in node.children:
        if child.visits:
            yield get_sign(node.position, child.position)
            yield from iterate_signs(child)


class LatentPosition:
    """A learned model's state, with the interface that the naive search needs."""

    outcome = None

    def __init__(self, evaluator, output, side_to_move, legal_moves, last_move=None):
        self.evaluator, self.output, self.last_move = evaluator, output, last_move
        self.side_to_move, self.legal_moves = side_to_move, legal_moves

    def play(self, move):
        encoder = self.evaluator.encoder
        actions = encoder.actions[0][[move]].astype(np.int64)
        output = self.evaluator.run_recurrent_inference(self.output.latents, actions)
        side = self.side_to_move if output.extra_turn_logits[0] > 0 else 1 - self.side_to_move
        return LatentPosition(self.evaluator, output, side, encoder.moves.tolist(), move)


@pytest.mark.parametrize("dynamics", [False, True], ids=["alphazero", "muzero"])
def test_the_batched_search_with_extra_turns_matches_a_naive_search(dynamics):
    game = load_game(KALAH_FILE)
    net, position = create_dense_net(game, kind="mlp", dynamics=dynamics), Position.start(game)
    if dynamics:
        net.tensors["reward_weight"][:] = 0
        weight = net.tensors["extra_turn_weight"]
        weight[:] = np.random.default_rng(2).normal(size=weight.shape)
    evaluator = create_batch_evaluator(net)

    def infer_position(position):
        return evaluator.run_initial_inference(encode_observations(evaluator.encoder, [position]))

    def evaluate(position):
        output = position.output if dynamics else infer_position(position)
        weights = np.exp(output.logits[0, evaluator.encoder.actions[0][list(position.legal_moves)]])
        return float(output.values[0]), weights / weights.sum()

    latent = LatentPosition(evaluator, infer_position(position), 0, position.legal_moves)
    root = Node(latent if dynamics else position)
    for _ in range(60):
        run_naive_simulation(root, evaluate, root, NO_EXTENSIONS)
    assert set(iterate_signs(root)) == {-1, 1}
    player = Player(game, net, hash_mb=1, config={"search": BASE_SETTINGS})
    assert summarize_result(player.search(position, Limits(nodes=60))) == summarize_naive_root(root)


def generate_endgames(count, seed_count):
    """Yield Kalah positions with `seed_count` seeds in the pits, and empty stores."""
    game, rng = load_game(KALAH_FILE), random.Random(0)
    for _ in range(count):
        sides = [0, 0]
        for index in range(seed_count):
            sides[index % 2] += 1 << 8 * rng.randrange(6)
        yield Position.start(game, game.start._make([*sides, rng.randrange(2)]))


@functools.cache
def solve_state(game, state):
    """Return the outcome, and the plies to it if the winner minimizes them."""
    position = Position.start(game, state)
    if position.outcome is not None:
        return position.outcome, 0
    results = (solve_move(position, move) for move in position.legal_moves)
    return max(results, key=lambda result: (result[0], -result[0] * result[1]))


def solve_move(position, move):
    child = position.play(move)
    outcome, plies = solve_state(child.game, child.state)
    return get_sign(position, child) * outcome, plies + 1


@functools.cache
def has_forced_win(game, state, side, max_moves):
    position = Position.start(game, state)
    is_own = position.side_to_move == side
    if position.outcome is not None or not max_moves:
        return position.outcome == (1 if is_own else -1)
    states = (position.play(move).state for move in position.legal_moves)
    wins = (has_forced_win(game, child, side, max_moves - is_own) for child in states)
    return any(wins) if is_own else all(wins)


@pytest.mark.parametrize("transpositions", [False, True])
def test_proofs_with_extra_turns_agree_with_minimax(transpositions):
    (player, _), outcomes = (
        create_player(KALAH_FILE, transpositions=transpositions, uct=True),
        set(),
    )
    for position in generate_endgames(60, 6):
        player.new_game()
        best, *others = player.search(position, Limits(nodes=10**5)).moves
        outcome, plies = solve_state(position.game, position.state)
        assert (best.proven, best.value) == (True, outcome)
        assert all(
            move.value == solve_move(position, move.code)[0] for move in others if move.proven
        )
        if outcome > 0:
            assert (best.plies_to_end, solve_move(position, best.code)) == (plies, (1, plies))
        if outcome:
            own_moves = [get_sign(position, step) > 0 for step, _ in best.iterate_line()]
            assert len(own_moves) == outcome * best.plies_to_end >= plies
            assert best.value_text == f"{'win' if outcome > 0 else 'loss'} in {sum(own_moves)}"
        outcomes.add(outcome)
    assert outcomes == {-1, 0, 1}


@pytest.mark.parametrize("max_moves", [2, 4])
def test_the_mate_search_counts_the_winners_moves(max_moves):
    results = set()
    for position in generate_endgames(60, 6):
        search = MateSearch(position, max_attacker_moves=max_moves)
        while not search.is_finished:
            search.run_steps(7)
        expected = has_forced_win(position.game, position.state, position.side_to_move, max_moves)
        assert bool(search.line) == expected
        results.add(expected)
    assert results == {False, True}


def test_rollouts_with_extra_turns_have_the_expected_mean():
    @numba.njit
    def compute_mean(evaluator, state, keys):
        value_sum = 0.0
        for _ in range(4000):
            value_sum += evaluate_state(as_pointers(evaluator), state, as_pointers(keys), 0)[0]
        return value_sum / 4000

    def compute_expected_value(position):
        if position.outcome is not None:
            return position.outcome
        children = map(position.play, position.legal_moves)
        return np.mean(
            [get_sign(position, child) * compute_expected_value(child) for child in children]
        )

    for position in generate_endgames(10, 4):
        evaluator, keys = create_rollout_evaluator(position.game, (0,)), np.zeros(1000, np.int64)
        mean = compute_mean(evaluator, position.state, keys)
        assert mean == pytest.approx(compute_expected_value(position), abs=0.05)

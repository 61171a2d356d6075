"""The inline evaluator interface, and its implementations that use random rollouts."""

from typing import Any, NamedTuple

import numpy as np

from zugzero_games.bits import mix_bits, shift_down, to_int64
from zugzero_games.game import (
    DRAW,
    ONGOING,
    Game,
    State,
    compute_outcome,
    compute_value_sign,
    list_legal_moves,
    play,
    repetition_key,
)
from zugzero_games.jit import (
    Float32Array,
    Int64Array,
    MoveArray,
    generic,
    inline,
    register_implementation,
)

Evaluator = Any  # a NamedTuple of arrays that implements the two functions; one for each thread


@generic
def evaluate_state(
    evaluator: Evaluator, state: State, keys: Int64Array, ply: int
) -> tuple[float, float]:
    """Return a non-terminal state's value for the side to move, and its draw probability.

    `keys[:ply + 1]` are the repetition keys so far; the rest is scratch for a whole game.
    """
    raise NotImplementedError


@generic
def score_moves(
    evaluator: Evaluator, state: State, moves: MoveArray, count: int, logits: Float32Array
) -> None:
    """Write a logit for each legal move. The moves may be reordered."""
    raise NotImplementedError


class RolloutEvaluator(NamedTuple):
    counter: Int64Array  # [16] the counter-based generator's state, then cache line padding
    moves: MoveArray  # [max_moves] scratch


def create_rollout_evaluator(game: Game, seed: tuple[int, ...]) -> RolloutEvaluator:
    """Return an evaluator for one thread, with uniform priors and one rollout for each leaf."""
    counter = np.random.default_rng(seed).integers(2**62, size=16)
    return RolloutEvaluator(counter, np.empty(game.max_moves + 64, np.uint16))


@inline
def _sample_index(counter: int, bound: int) -> int:
    return shift_down(mix_bits(counter), 32) * bound >> 32


def _run_rollout(
    rollouts: RolloutEvaluator, state: State, keys: Int64Array, ply: int
) -> tuple[float, float]:
    counter, sign = rollouts.counter[0], 1
    while True:
        count = list_legal_moves(state, rollouts.moves, keys, ply)
        outcome = compute_outcome(state, count, keys, ply, ply)
        if outcome != ONGOING:
            rollouts.counter[0] = counter
            return float(sign * outcome), 1.0 * (outcome == DRAW)
        counter += 1
        next_state = play(state, to_int64(rollouts.moves[_sample_index(counter, count)]))
        sign *= compute_value_sign(state, next_state)
        state, ply = next_state, ply + 1
        keys[ply] = repetition_key(state)


def _shuffle_moves(
    rollouts: RolloutEvaluator, state: State, moves: MoveArray, count: int, logits: Float32Array
) -> None:
    """Write equal logits. Selection breaks ties by order, so the moves are shuffled."""
    for index in range(count):
        other_index = _sample_index(rollouts.counter[0] + index + 1, index + 1)
        moves[index], moves[other_index] = moves[other_index], moves[index]
        logits[index] = 0
    rollouts.counter[0] += count


register_implementation(evaluate_state, RolloutEvaluator, _run_rollout)
register_implementation(score_moves, RolloutEvaluator, _shuffle_moves)


class MixedEvaluator(NamedTuple):
    """AlphaGo's evaluation: a net's priors, and its value mixed with a rollout's outcome."""

    net: Evaluator
    rollouts: RolloutEvaluator
    rollout_weight: float


def _evaluate_mixed(
    mixed: MixedEvaluator, state: State, keys: Int64Array, ply: int
) -> tuple[float, float]:
    value, draw_probability = evaluate_state(mixed.net, state, keys, ply)
    outcome, is_drawn = evaluate_state(mixed.rollouts, state, keys, ply)
    weight = mixed.rollout_weight
    draw_probability += weight * (is_drawn - draw_probability)
    return value + weight * (outcome - value), draw_probability


def _score_mixed_moves(
    mixed: MixedEvaluator, state: State, moves: MoveArray, count: int, logits: Float32Array
) -> None:
    score_moves(mixed.net, state, moves, count, logits)


register_implementation(evaluate_state, MixedEvaluator, _evaluate_mixed)
register_implementation(score_moves, MixedEvaluator, _score_mixed_moves)

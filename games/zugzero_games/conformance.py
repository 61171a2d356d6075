"""Checks that any game must pass, run over random play."""

import dataclasses
import functools
import random
from collections.abc import Container

import numpy as np

from zugzero_games.game import (
    DRAW,
    LOSS,
    UNUSED,
    WIN,
    FeatureSet,
    Game,
    RuleError,
    State,
    count_moves,
    features,
    legal_moves,
    move_features,
    transform,
    transform_move,
)
from zugzero_games.jit import Int32Array, Int64Array, MoveArray, kernel
from zugzero_games.jit.pointers import as_pointers
from zugzero_games.position import Position, get_occupants

_PADDING = 4096  # built-in games have no bounds checks, so an overrun must not leave the buffer


class ConformanceError(Exception):
    """A game violates the contract of its interface."""


@kernel
def _write_inputs(
    state: State,
    moves: MoveArray,
    offsets: Int32Array,
    rows: Int32Array,
    move_offsets: Int32Array,
    move_rows: Int32Array,
) -> tuple[int, int]:
    move_count = count_moves(state, as_pointers(moves))
    count = legal_moves(state, as_pointers(moves))
    move_features(
        state, as_pointers(moves), count, as_pointers(move_offsets), as_pointers(move_rows)
    )
    return move_count, features(state, as_pointers(offsets), as_pointers(rows))


@kernel
def _list_moves(state: State, moves: MoveArray) -> int:
    return legal_moves(state, as_pointers(moves))


@kernel
def _transform_both(state: State, move: int, symmetry: int) -> tuple[State, int]:
    return transform(state, symmetry), transform_move(state, move, symmetry)


@kernel
def _transform_moves(state: State, moves: Int64Array, symmetry: int) -> None:
    for index in range(len(moves)):
        moves[index] = transform_move(state, moves[index], symmetry)


def _require(condition: object, position: Position, rule: str) -> None:
    if not condition:
        raise ConformanceError(f"{rule}, {'after' if position.ply else 'at'} {position}")


def _select_set(feature_sets: tuple[FeatureSet, ...], index: int) -> Int32Array:
    offsets = np.full(len(feature_sets), UNUSED, np.int32)
    offsets[index % len(feature_sets)] = 0
    return offsets


def read_inputs(position: Position, index: int) -> tuple[int, Int32Array, Int32Array]:
    """Return `count_moves`, and the rows of only the feature set and the move set at `index`."""
    game = position.game
    moves = np.zeros(game.max_moves + _PADDING, np.uint16)
    rows, move_rows = np.full((2, game.max_features + game.max_moves + _PADDING), -1, np.int32)
    offsets, move_offsets = (
        _select_set(game.feature_sets, index),
        _select_set(game.move_feature_sets, index),
    )
    move_count, row_count = _write_inputs(
        position.state, moves, offsets, rows, move_offsets, move_rows
    )
    return move_count, rows[:row_count], move_rows[: len(position.legal_moves) + 1]


def _check_inputs(position: Position) -> None:
    sets, move_sets = position.game.feature_sets, position.game.move_feature_sets
    total = 0
    for index in range(max(len(sets), len(move_sets))):
        move_count, rows, move_rows = read_inputs(position, index)
        _require(move_count == len(position.legal_moves), position, "count_moves is wrong")
        for active_rows, feature_set in (
            (rows, sets[index % len(sets)]),
            (move_rows[:-1], move_sets[index % len(move_sets)]),
        ):
            is_in_range = ((active_rows >= 0) & (active_rows < feature_set.size)).all()
            _require(is_in_range, position, f"a feature lies outside the set {feature_set.name}")
        _require(move_rows[-1] == -1, position, "a move set must give one feature per move")
        total += len(rows) if index < len(sets) else 0
    _require(total <= position.game.max_features, position, "more features than max_features")


@functools.cache
def _get_move_codes(game: Game) -> Container[int]:
    return game.actions() if game.actions else range(game.max_moves)


def _drop_history(position: Position) -> Position:
    """Return `position` with the legal moves that it has under an empty history."""
    if not position.game.reads_history:
        return position
    moves = np.zeros(position.game.max_moves, np.uint16)
    legal_codes = tuple(moves[: _list_moves(position.state, moves)].tolist())
    is_superset = set(legal_codes) >= set(position.legal_moves)
    _require(is_superset, position, "the history may only remove moves from legal_moves")
    return dataclasses.replace(position, legal_moves=legal_codes)


def _check_moves(position: Position) -> None:
    game, moves = position.game, position.legal_moves
    _require(moves, position, "outcome says ONGOING, but there is no legal move: add a pass")
    actions = _get_move_codes(game)
    for move in moves:
        _require(
            move in actions, position, f"legal_moves lists {move}, which move_codes does not cover"
        )
    _require(len(moves) <= game.max_moves, position, "legal_moves lists too many moves")
    is_in_range = (abs(get_occupants(game, position.state)) <= game.kinds).all()
    _require(
        is_in_range, position, f"occupant must give -{game.kinds} to {game.kinds}, or set kinds"
    )
    _require(position.diagram(), position, "the diagram is empty")
    _require(len(set(moves)) == len(moves), position, "a move is listed twice")
    _require(position.ply < game.max_plies, position, "the game is longer than max_plies")
    for move in moves:
        name = position.move_name(move)
        _require(position.parse_move(name) == move, position, f"{name} reads as another move")
    parsed = Position.parse(game, str(position))
    _require(parsed.state == position.state, position, "its text reads as another position")


def _check_transition(position: Position, move: int) -> None:
    after = position.play(move)
    _require(
        after.side_to_move != position.side_to_move or not position.game.is_alternating,
        position,
        "a player moves twice, so side_to_move must compile: keep to integer arithmetic",
    )
    _require(
        after.outcome in (None, LOSS, DRAW, WIN),
        after,
        "outcome must give LOSS, DRAW, WIN or ONGOING",
    )


def _check_symmetries(position: Position, move: int) -> None:
    after = position.play(move)
    for symmetry in range(position.game.symmetries):
        state, image_move = _transform_both(position.state, move, symmetry)
        image = _drop_history(Position.start(position.game, state))
        image_moves = np.array(position.legal_moves, np.int64)
        _transform_moves(position.state, image_moves, symmetry)
        is_equal = set(image_moves.tolist()) == set(image.legal_moves)
        _require(is_equal, position, f"symmetry {symmetry} alters the moves")
        is_equal = image.play(image_move).state == _transform_both(after.state, move, symmetry)[0]
        _require(is_equal, position, f"symmetry {symmetry} does not commute with a move")
        is_state_independent = image_move == _transform_both(position.game.start, move, symmetry)[1]
        _require(is_state_independent, position, "transform_move must not depend on the state")
        _require(symmetry or state == position.state, position, "symmetry 0 must change nothing")


def check_game(game: Game, positions: int = 1000, seed: int = 0) -> None:
    """Check `positions` positions of random games. Raises ConformanceError at the first error."""
    rng, position = random.Random(seed), Position.start(game)
    _require(position.outcome is None, position, "the game is over before it starts")
    for _ in range(positions):
        try:
            _check_moves(position)
            _check_inputs(_drop_history(position))
        except RuleError as error:
            _require(False, position, str(error))
        move = rng.choice(position.legal_moves)
        _check_transition(position, move)
        _check_symmetries(_drop_history(position), move)
        position = position.play(move)
        if position.outcome is not None:
            _require(position.end_reason, position, "a finished game needs a reason")
            position = Position.start(game)

"""The inputs of a grid game's nets: its pieces, its legal moves, and the user's feature sets."""

from collections.abc import Callable, Mapping
from typing import Any

from zugzero_games.errors import InputError
from zugzero_games.game import (
    UNUSED,
    FeatureSet,
    RuleError,
    State,
    format_violation,
    legal_moves,
    occupant,
)
from zugzero_games.jit import Int32Array, MoveArray, create_callee
from zugzero_games.jit.buffers import define_buffer
from zugzero_games.jit.integers import cast_to_int
from zugzero_games.jit.pointers import offset_pointer

MAX_SET_SIZE = 1 << 20
MAX_ACTIVE_FEATURES = 2048  # of one extra set, in one position
_CELLS, _LEGAL = range(2)


def _append_set(
    game_name: str,
    list_previous: Callable[..., int],
    set_index: int,
    feature_set: FeatureSet,
    list_indexes: Callable[..., int],
) -> Callable[..., int]:
    """Return a `features` function that adds the rows of `feature_set` to `list_previous`'s."""
    size, capacity = feature_set.size, min(feature_set.size, MAX_ACTIVE_FEATURES)
    message = format_violation(
        game_name, f"{feature_set.name} must list at most {capacity} indexes, each below {size}"
    )
    list_previous, list_indexes = create_callee(list_previous), create_callee(list_indexes)
    create_buffer = define_buffer(RuleError, message)

    def features(state: State, offsets: Int32Array, rows: Any) -> int:
        count = list_previous(state, offsets, rows)
        if offsets[set_index] == UNUSED:
            return count
        indexes = create_buffer(offset_pointer(rows.data, count), capacity)
        index_count = cast_to_int(list_indexes(state, indexes))
        if index_count < 0:
            raise RuleError(message)
        for index in range(index_count):
            if not 0 <= indexes[index] < size:
                raise RuleError(message)
            indexes[index] += offsets[set_index]
        return count + index_count

    return features


def _validate_set(feature_set: object, known_sets: list[FeatureSet]) -> None:
    if not isinstance(feature_set, FeatureSet):
        raise InputError(f"a key of extra_features must be a FeatureSet, not {feature_set!r}")
    name, shape, _ = feature_set
    known_names = [*(known.name for known in known_sets), "move"]
    if not isinstance(name, str) or not name.isidentifier() or name in known_names:
        raise InputError(
            f"a feature set's name must be an identifier other than {', '.join(known_names)},"
            f" not {name!r}"
        )
    is_valid = isinstance(shape, tuple) and all(type(size) is int and size > 0 for size in shape)
    if not is_valid or feature_set.size > MAX_SET_SIZE:
        raise InputError(
            f"the shape of {name} must be a tuple of positive integers with a product of at most"
            f" {MAX_SET_SIZE:,}, not {shape!r}"
        )


def define_features(
    game_name: str,
    cell_count: int,
    kinds: int,
    move_codes: int,
    extra_features: Mapping[FeatureSet, Callable[..., int]],
) -> dict[str, Any]:
    """Return the fields of `Game` that define its feature sets."""

    def features(state: State, offsets: Int32Array, rows: Int32Array) -> int:
        moves: Any = rows  # `legal_moves` writes to any integer buffer
        count = legal_moves(state, moves) if offsets[_LEGAL] != UNUSED else 0
        for index in range(count):
            rows[index] += offsets[_LEGAL]
        for cell in range(cell_count if offsets[_CELLS] != UNUSED else 0):
            piece = occupant(state, cell)
            rows[count] = offsets[_CELLS] + (piece + kinds) * cell_count + cell
            count += piece != 0
        return count

    def move_features(
        state: State, moves: MoveArray, count: int, offsets: Int32Array, rows: Int32Array
    ) -> None:
        for index in range(count):
            rows[index] = offsets[0] + moves[index]

    feature_sets = [
        FeatureSet("cells", (2 * kinds + 1, cell_count), ((0,),)),
        FeatureSet("legal", (1, move_codes), ((0,),)),
    ]
    list_all: Callable[..., int] = features
    max_features = cell_count + move_codes + 1
    for feature_set, function in extra_features.items():
        _validate_set(feature_set, feature_sets)
        list_all = _append_set(game_name, list_all, len(feature_sets), feature_set, function)
        feature_sets.append(feature_set)
        max_features += min(feature_set.size, MAX_ACTIVE_FEATURES)
    return {
        "features": list_all,
        "move_features": move_features,
        "feature_sets": tuple(feature_sets),
        "move_feature_sets": (FeatureSet("move", (move_codes,)),),
        "max_features": max_features,
    }

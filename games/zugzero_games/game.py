"""The interface of a game: a NamedTuple of integers as its state, and pure functions over it.

There are two players, and every state and value is relative to the side to move. A move is an
integer below 65,536 whose meaning never changes, because training runs store it.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from zugzero_games.bits import mix_bits, shift_down, signed
from zugzero_games.errors import InputError
from zugzero_games.jit import (
    Int32Array,
    Int64Array,
    MoveArray,
    generic,
    inline,
    register_implementation,
)

State = Any  # a game's own NamedTuple of int64 fields

LOSS, DRAW, WIN, ONGOING = -1, 0, 1, 2
UNUSED = -1  # the offset of a feature set that a net does not read
_HASH_MULTIPLIER = 0x2545F4914F6CDD1D


class RuleError(InputError):
    """A game's function violated a bound that compiled code relies on; see bounds.py."""


def format_violation(game_name: str, rule: str) -> str:
    """Return the message of a RuleError."""
    return f"{game_name} violates a rule: {rule}"


class FeatureSet(NamedTuple):
    """A named set of binary inputs. Nets store the name, so its meaning never changes."""

    name: str
    shape: tuple[int, ...]  # a feature's index is its flat, row-major index in this shape
    # Each entry names axes: features that agree on them share a weight while they are trained.
    shared: tuple[tuple[int, ...], ...] = ()

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def select_feature_sets(
    available: tuple[FeatureSet, ...], names: tuple[str, ...]
) -> list[FeatureSet]:
    """Return the sets called `names`, in the game's order, or raise InputError."""
    known_names = [feature_set.name for feature_set in available]
    for name in names:
        if name not in known_names:
            raise InputError(f"unknown input {name!r}: this game offers {', '.join(known_names)}")
    return [feature_set for feature_set in available if feature_set.name in names]


def compute_row_offsets(
    available: tuple[FeatureSet, ...], used: list[FeatureSet], first: int = 0
) -> Int32Array:
    """Return each set's first row, or UNUSED, in a table of the `used` sets from row `first`."""
    offsets = np.full(len(available), UNUSED, np.int32)
    for feature_set in used:
        offsets[available.index(feature_set)] = first
        first += feature_set.size
    return offsets


@generic
def legal_moves(state: State, moves: MoveArray) -> int:
    """Write the legal moves and return their count. Draw rules do not empty the list.

    If the game reads its history, this is a superset: see `list_legal_moves`.
    """
    raise NotImplementedError


@generic
def count_moves(state: State, scratch: MoveArray) -> int:
    """Return the count of `legal_moves`, for callers that do not read the moves."""
    raise NotImplementedError


@generic
def list_legal_moves(state: State, moves: MoveArray, keys: Int64Array, ply: int) -> int:
    """As `legal_moves`, where `keys[:ply + 1]` are the repetition keys up to `state`."""
    return legal_moves(state, moves)


@generic
def count_legal_moves(state: State, scratch: MoveArray, keys: Int64Array, ply: int) -> int:
    """Return the count of `list_legal_moves`, for callers that do not read the moves."""
    return count_moves(state, scratch)


@generic
def current_player(state: State) -> int:
    """Return the game's `side_to_move`, which need not compile if the players alternate."""
    raise NotImplementedError


@generic
def always_alternates(state: State) -> bool:
    """Return whether no player of this game ever moves twice. It is a compile-time constant."""
    return True


@generic
def compute_value_sign(state: State, next_state: State) -> int:
    """Return the factor that converts a value of `next_state` to one of `state`.

    It is 1 if the same player moves in both, else -1. Compiled code gets every sign from here.
    """
    return -1


@generic
def play(state: State, move: int) -> State:
    """Return the state after a legal move."""
    raise NotImplementedError


@generic
def outcome(state: State, move_count: int) -> int:
    """Return LOSS, DRAW, WIN or ONGOING, ignoring the history."""
    raise NotImplementedError


@generic
def check_ply(state: State, ply: int) -> None:
    """Raise RuleError if `ply` is too late for an ongoing game. A no-op in built-in games."""


@generic
def repetition_key(state: State) -> int:
    """Return a hash that is equal for states that count as the same position."""
    raise NotImplementedError


@generic
def position_key(state: State) -> int:
    """Return a hash that is equal only for states that have the same value, or very nearly."""
    raise NotImplementedError


@generic
def reversible_plies(state: State) -> int:
    """Return how many earlier plies may hold the same position; 0 with no repetition rule."""
    raise NotImplementedError


@generic
def features(state: State, offsets: Int32Array, rows: Int32Array) -> int:
    """Write `offsets[s] + index` for each active feature of each used set s; return the count."""
    raise NotImplementedError


@generic
def move_features(
    state: State, moves: MoveArray, count: int, offsets: Int32Array, rows: Int32Array
) -> None:
    """For each move in turn, write one `offsets[s] + index` for each used move set s."""
    raise NotImplementedError


@generic
def occupant(state: State, cell: int) -> int:
    """Return 0 for an empty cell, else the piece's kind from 1, negated for the opponent's."""
    raise NotImplementedError


@generic
def transform(state: State, symmetry: int) -> State:
    """Return an equivalent state. Symmetry 0 is the identity."""
    raise NotImplementedError


@generic
def transform_move(state: State, move: int, symmetry: int) -> int:
    """Return the image of `move` under `symmetry`. It does not depend on `state`."""
    raise NotImplementedError


def _get_zero(state: State) -> int:
    return 0


def _keep_state(state: State, symmetry: int) -> State:
    return state


def _keep_move(state: State, move: int, symmetry: int) -> int:
    return move


@dataclass(frozen=True, eq=False, repr=False)
class Game:
    """A game's rules, inputs and notation. Creating one registers its compiled functions."""

    name: str
    start: State
    sides: tuple[str, str]
    max_moves: int  # in one position
    max_plies: int  # in one game
    grid: tuple[int, int]  # rows and columns; cells are numbered row by row

    # Compiled; see the generic functions of the same names.
    legal_moves: Callable[..., int]
    play: Callable[..., State]
    outcome: Callable[..., int]
    occupant: Callable[..., int]
    features: Callable[..., int]
    move_features: Callable[..., None]
    feature_sets: tuple[FeatureSet, ...]
    move_feature_sets: tuple[FeatureSet, ...]
    max_features: int  # active at once, over all sets

    side_to_move: Callable[[State], int]  # an index into `sides`; see `current_player`

    # Plain Python.
    move_name: Callable[[State, int], str]
    diagram: Callable[[State], str]
    end_reason: Callable[[State, int], str]  # given the number of legal moves
    read_move: Callable[[State, str], int] | None = None  # for spellings other than `move_name`'s
    read_state: Callable[[str], tuple[State, str]] | None = None  # also returns the unread text
    write_state: Callable[[State], str] | None = None
    format_svg: Callable[[State], str] | None = None  # by default, pieces are drawn as discs

    # Compiled and optional.
    count_moves: Callable[..., int] | None = None
    repetition_key: Callable[..., int] = _get_zero
    reversible_plies: Callable[..., int] = _get_zero
    symmetries: int = 1
    transform: Callable[..., State] = _keep_state
    transform_move: Callable[..., int] = _keep_move

    # The inputs and outputs of dense nets.
    kinds: int = 1  # of piece
    turns_board: bool = False  # the two sides see the rows in opposite orders
    # Each move code's index in a policy. By default they are the same, and below `max_moves`.
    actions: Callable[[], Mapping[int, int]] | None = None
    action_planes: int = 0  # if not 0, an action is `plane * cells + cell`

    position_key: Callable[..., int] | None = None  # compiled; by default, `hash_state`

    # For users' games; see docs/own-game.md.
    planes: tuple[str, ...] = ()  # feature sets of shape (..., rows, columns) that dense nets read
    piece_labels: tuple[str, ...] = ()  # the text drawn on each kind of piece
    may_move_twice: bool = False  # if False, random games decide
    reads_history: bool = False  # `legal_moves` and `outcome` take the earlier repetition keys
    # Conversions from and to the user's class, if it has array fields; see array_state.py.
    pack_state: Callable[[State], State] | None = None
    unpack_state: Callable[[State], State] | None = None

    def __post_init__(self) -> None:
        is_tuple = isinstance(self.start, tuple) and hasattr(self.start, "_fields")
        if not is_tuple or not all(
            type(field) is int and field == signed(field) for field in self.start
        ):
            raise InputError(
                "start must be a NamedTuple of NumPy arrays or int64 values; see bits.signed"
            )
        functions: tuple[Callable[..., Any], ...] = (
            legal_moves,
            play,
            outcome,
            occupant,
            features,
            move_features,
            repetition_key,
            reversible_plies,
            transform,
            transform_move,
            count_moves,
            position_key,
            current_player,
        )
        bodies: dict[str, Callable[..., Any]] = vars(self) | {
            "count_moves": self.count_moves or self.legal_moves,
            "position_key": self.position_key or hash_state,
            "current_player": self.side_to_move,
        }
        for function in functions:
            register_implementation(function, type(self.start), bodies[function.__name__])

    @property
    def is_alternating(self) -> bool:
        """Whether no player ever moves twice."""
        return always_alternates(self.start)

    def __repr__(self) -> str:
        return f"<Game {self.name}>"


@inline
def get_repetition_stride(state: State) -> int:
    """Return the interval, in plies, at which a position can recur."""
    return 2 if always_alternates(state) else 1


@generic
def compute_outcome(
    state: State, move_count: int, keys: Int64Array, ply: int, root_ply: int
) -> int:
    """Return the outcome under every rule. `keys[:ply + 1]` are the repetition keys up to `state`.

    The third occurrence of a position draws. So does the second, if the first came after
    `root_ply`: the player who forced one repetition in a search can force another.
    """
    result = outcome(state, move_count)
    if result != ONGOING:
        return result
    is_repeated, stride = False, get_repetition_stride(state)
    earlier, oldest = ply - stride, max(ply - reversible_plies(state), 0)
    while earlier >= oldest:
        if keys[earlier] == keys[ply]:
            if is_repeated or earlier > root_ply:
                return DRAW
            is_repeated = True
        earlier -= stride
    check_ply(state, ply)
    return ONGOING


@inline
def hash_state(state: State) -> int:
    """Return a hash of every field of `state`."""
    key = 0
    for field in state:
        key = (key ^ shift_down(key, 29)) * _HASH_MULTIPLIER + field
    return mix_bits(key)

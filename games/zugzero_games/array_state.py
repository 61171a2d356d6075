"""A user's state with NumPy arrays in it, packed into the NamedTuple of int64 that kernels use.

Each of the user's functions is wrapped to receive its own unpacked copy of the state.
"""

import collections
import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero_games.bits import signed
from zugzero_games.errors import InputError
from zugzero_games.game import RuleError, State, format_violation
from zugzero_games.jit import create_callee, register_class
from zugzero_games.jit.arrays import define_pack, define_unpack

MAX_STATE_BYTES = 1024
_WORD_BYTES = 8
_ARRAY_RULE = "an array of the state must keep its shape, and its values must fit its dtype"

_Function = Callable[..., Any]


def has_arrays(state: State) -> bool:
    """Return whether `state` is a NamedTuple with a NumPy array among its fields."""
    return hasattr(state, "_fields") and any(isinstance(field, np.ndarray) for field in state)


def _normalize_field(name: str, field: object) -> int | NDArray[Any]:
    if isinstance(field, np.ndarray) and field.dtype.kind in "biu" and field.ndim and field.size:
        return np.array(field, field.dtype.newbyteorder("="), order="C")
    if isinstance(field, int | np.integer | np.bool_) and int(field) == signed(int(field)):
        return int(field)
    description = f"an array of {field.dtype}" if isinstance(field, np.ndarray) else repr(field)
    raise InputError(
        f"start.{name} must be a 64-bit integer or a non-empty integer array, such as"
        f" np.zeros((9, 9), np.int8), not {description[:40]}"
    )


def _copy_array(source: NDArray[Any], target: NDArray[Any]) -> None:
    is_valid = source.shape == target.shape
    if is_valid:
        for index in range(target.size):
            target.flat[index] = source.flat[index]
            is_valid &= target.flat[index] == source.flat[index]
    if not is_valid:
        raise RuleError(_ARRAY_RULE)


class StateLayout:
    """The offset of each field of a user's state in its packed form."""

    def __init__(self, start: State) -> None:
        state_class = type(start)
        self.example = start._make(map(_normalize_field, start._fields, start, strict=True))
        word_counts = [
            -(-field.nbytes // _WORD_BYTES) if isinstance(field, np.ndarray) else 1
            for field in self.example
        ]
        *self._offsets, self._word_count = itertools.accumulate(word_counts, initial=0)
        if (byte_count := self._word_count * _WORD_BYTES) > MAX_STATE_BYTES:
            raise InputError(
                f"start takes {byte_count:,} bytes, over the limit of {MAX_STATE_BYTES:,}:"
                " give its arrays the dtype np.int8"
            )
        register_class(state_class)
        if "Packed" not in vars(state_class):
            state_class.Packed = self._create_packed_class()
        self._packed_class = state_class.Packed
        self._unpack = define_unpack(self.example, self._offsets, self.unpack)
        self._pack = define_pack(self.example, self._offsets, self.pack(start), _copy_array)

    def _create_packed_class(self) -> Any:
        """The user's fields are its properties. `pickle` finds it in the user's class."""
        state_class = type(self.example)
        words = [f"word_{index}" for index in range(self._word_count)]
        packed_class: Any = collections.namedtuple(f"Packed{state_class.__name__}", words)  # type: ignore[misc]
        packed_class.__module__ = state_class.__module__
        packed_class.__qualname__ = f"{state_class.__qualname__}.Packed"
        for name in state_class._fields:
            setattr(packed_class, name, property(functools.partial(self._get_field, name)))
        return packed_class

    def _get_field(self, name: str, packed: State) -> Any:
        return getattr(self.unpack(packed), name)

    def _create_views(self, words: NDArray[np.int64]) -> list[NDArray[Any]]:
        return [
            np.ndarray(
                np.shape(field), getattr(field, "dtype", np.int64), words, offset * _WORD_BYTES
            )
            for field, offset in zip(self.example, self._offsets, strict=True)
        ]

    def pack(self, state: State) -> State:
        """Return the packed form of `state`, which may be packed already."""
        if isinstance(state, self._packed_class):
            return state
        words = np.zeros(self._word_count, np.int64)
        for view, field in zip(self._create_views(words), state, strict=True):
            _copy_array(np.asarray(field), view)
        return self._packed_class._make(words.tolist())

    def unpack(self, packed: State) -> State:
        """Return an instance of the user's class, with new arrays."""
        views = self._create_views(np.array(packed, np.int64))
        return self.example._make(view if view.ndim else int(view) for view in views)

    def compute_byte_sources(self, cell_sources: NDArray[np.int64]) -> NDArray[np.int64] | None:
        """Return the permutation of bytes that copies cell `cell_sources[row, column]` to a cell.

        It applies to arrays whose shape ends with the grid's, and to vectors of all cells. Returns
        None if there is no such array.
        """
        sources, has_board = np.arange(self._word_count * _WORD_BYTES), False
        for field, offset in zip(self.example, self._offsets, strict=True):
            shape = np.shape(field)
            if shape[-2:] == cell_sources.shape or shape == (cell_sources.size,):
                boards = sources[offset * _WORD_BYTES :][: field.nbytes]
                boards = boards.reshape(-1, cell_sources.size, field.itemsize)
                boards[:], has_board = boards[:, cell_sources.ravel()], True
        return sources if has_board else None

    def wrap_python(self, function: _Function) -> _Function:
        """Return `function` for a packed state, for Python callers."""
        return lambda state, *arguments: function(self.unpack(state), *arguments)

    def wrap_compiled(
        self, game_name: str, name: str, function: _Function, *, returns_state: bool = False
    ) -> _Function:
        """Return `function` for a packed state, with bounds checks on its array indexes."""
        unpack, pack, callee = self._unpack, self._pack, create_callee(function, boundscheck=True)
        message = format_violation(
            game_name, f"{name} indexes outside an array, or raises an error"
        )

        def call(state: State, *arguments: Any) -> Any:
            unpacked_arguments = (unpack(state), *arguments)
            try:
                return callee(*unpacked_arguments)
            except Exception:  # Numba cannot raise inside a handler
                pass
            raise RuleError(message)

        def call_and_pack(state: State, *arguments: Any) -> State:
            unpacked_arguments = (unpack(state), *arguments)
            try:
                result = callee(*unpacked_arguments)
            except Exception:
                pass
            else:
                return pack(result)
            raise RuleError(message)

        wrapper: Any = call_and_pack if returns_state else call
        wrapper.user_function = function
        return wrapper  # type: ignore[no-any-return]

"""Atomic memory operations for compiled code."""

from typing import Any

from numba import types

from zugzero_games.jit import intrinsic


@intrinsic
def fetch_add(_typing: Any, pointer: Any, _amount: Any) -> Any:
    """Add to `pointer[0]` atomically, and return its previous value."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("add", args[0], args[1], "acq_rel")

    return types.int64(pointer, types.int64), build


@intrinsic
def store_release(_typing: Any, pointer: Any, _value: Any) -> Any:
    """Write `pointer[0]`, so that a thread that sees it also sees all earlier writes."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store_atomic(args[1], args[0], "release", 8)

    return types.void(pointer, types.int64), build


@intrinsic
def load_acquire(_typing: Any, pointer: Any) -> Any:
    """Read `pointer[0]`, which another thread may publish."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load_atomic(args[0], "acquire", 8)

    return types.int64(pointer), build


@intrinsic
def compare_exchange(_typing: Any, pointer: Any, _expected: Any, _value: Any) -> Any:
    """Atomically write `value` to `pointer[0]` if it holds `expected`; return whether it did."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.extract_value(builder.cmpxchg(*args, "acq_rel", "acquire"), 1)

    return types.boolean(pointer, types.int64, types.int64), build


@intrinsic
def fetch_add_float(_typing: Any, pointer: Any, _amount: Any) -> Any:
    """Add to the float32 `pointer[0]` atomically, with no ordering; return its previous value."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.atomic_rmw("fadd", args[0], args[1], "monotonic")

    return types.float32(pointer, types.float32), build

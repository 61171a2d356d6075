"""Kernel calls without type dispatch, which holds the GIL for a microsecond per tuple field."""

from collections.abc import Callable
from typing import Any, cast

import numba


def specialize[Function: Callable[..., Any]](kernel: Function) -> Function:
    """Return `kernel` bound to the argument types of its first call.

    Later calls are not checked: they must have the same classes, dtypes and memory layouts.
    """
    entry_point: Callable[..., Any] | None = None

    def call(*arguments: Any) -> Any:
        nonlocal entry_point
        if entry_point is None:
            entry_point = cast(Any, kernel).compile(tuple(map(numba.typeof, arguments)))
        return entry_point(*arguments)

    return cast(Function, call)

"""Runs the source of compiled functions in the Python interpreter, which needs no compilation.

Integers become `np.int64`, which wraps as compiled code does. Only scalar intrinsics have a Python
implementation, so this covers a game's rules and features, and not the search.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numba import extending

_is_interpreting = ContextVar("is_interpreting", default=False)


class Intrinsic(extending._Intrinsic):  # type: ignore[misc]
    """A function written as LLVM instructions, with an optional equivalent for Python callers."""

    def __init__(
        self, definition: Callable[..., Any], python_function: Callable[..., Any] | None
    ) -> None:
        super().__init__(definition.__name__, definition)
        self._python_function = python_function or super().__call__
        self._register()

    def __call__(self, *arguments: Any) -> Any:
        return self._python_function(*arguments)


def _convert_integers(value: Any, integer_type: type) -> Any:
    if isinstance(value, tuple):
        fields = (_convert_integers(field, integer_type) for field in value)
        return getattr(value, "_make", tuple)(fields)
    return integer_type(value) if isinstance(value, int | np.integer) else value


def call_interpreted(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call an inline or generic `function`, or a kernel's Python source, without compiling it."""
    with np.errstate(over="ignore"):
        return _convert_integers(function(*_convert_integers(arguments, np.int64)), int)


@contextmanager
def interpret_kernels() -> Iterator[None]:
    """On this thread, interpret any kernel that is not compiled yet."""
    with _is_interpreting.set(True):
        yield


def allow_interpretation(dispatcher: Any) -> None:
    """Make a kernel obey `interpret_kernels`, at no cost to calls of a compiled signature."""
    compile_for_arguments = getattr(dispatcher, "_compile_for_args", None)
    if compile_for_arguments is None:  # without this private hook, the kernel is always compiled
        return

    def get_entry_point(*arguments: Any) -> Any:
        if _is_interpreting.get():
            return functools.partial(call_interpreted, dispatcher.py_func)
        return compile_for_arguments(*arguments)

    dispatcher._compile_for_args = get_entry_point

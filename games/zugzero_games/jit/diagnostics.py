"""Compiling a user's function alone, and reducing Numba's errors to one line."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numba
from numba import types
from numba.core.errors import NumbaError, UnsupportedBytecodeError

from zugzero_games.jit import USER_MODULE_PREFIX

COMPILE_ERRORS = (NumbaError, UnsupportedBytecodeError)
_WRAPPER_PREFIXES = (
    "Failed in",
    "No implementation of",
    "Rejected as",
    "Overload in",
    "Internal error",
)


def _remove_colors(error: Exception) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", str(error))


def describe_compile_error(error: Exception) -> str:
    """Return the root cause: the last one, as Numba nests a callee's error in each caller's."""
    text = _remove_colors(error)
    if undefined := re.search(r"name '(\w+)' is not defined", text):
        return f"{undefined[1]} is not defined"
    if untyped := re.search(r"Untyped global name '(\w+)'", text):
        return f"compiled code cannot use {untyped[1]}: keep to numbers, tuples and NumPy arrays"
    causes = re.findall(r"pipeline \(step: .*\)\s*\n\s*(.+)", text) or text.strip().splitlines()
    cause = causes[-1].strip()
    if cause.startswith(_WRAPPER_PREFIXES) and (calls := re.findall(r">>> (.+)", text)):
        return f"compiled code cannot do {calls[-1]}"
    return re.sub(rf"_{USER_MODULE_PREFIX}\w+?\b|, defined at .*", "", cause)


def find_error_line(error: Exception, file_name: str) -> int | None:
    """Return the first line of the file `file_name` that a compile error mentions."""
    match = re.search(rf'{re.escape(file_name)}(?:", line | \()(\d+)', _remove_colors(error))
    return int(match[1]) if match else None


def infer_return_type(function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """Compile `function` for the types of `arguments`. Raises one of COMPILE_ERRORS."""
    signature = tuple(map(numba.typeof, arguments))
    return numba.njit(signature)(function).nopython_signatures[0].return_type


def is_integer_type(numba_type: Any) -> bool:
    """Return whether `numba_type` is an integer or a boolean on every path."""
    return isinstance(numba_type, types.Integer | types.Boolean)


def is_type_of(numba_type: Any, value: Any) -> bool:
    """Return whether compiled code gives `value` the type `numba_type`."""
    return bool(numba_type == numba.typeof(value))

"""LLVM's integer instructions, for compiled code."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from zugzero_games.jit import intrinsic

_ZERO_IS_DEFINED = ir.Constant(ir.IntType(1), 0)


def define_instruction(name: str, python_function: Callable[..., Any]) -> Callable[..., int]:
    """Return a compiled function that applies the LLVM instruction `name` to int64 operands.

    Interpreted code calls `python_function`.
    """
    flags = [_ZERO_IS_DEFINED] if name in ("cttz", "ctlz") else []

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return getattr(builder, name)(*args, *flags)

    def define_unary(_typing: Any, _operand: Any) -> Any:
        return types.int64(types.int64), build

    def define_binary(_typing: Any, _left: Any, _right: Any) -> Any:
        return types.int64(types.int64, types.int64), build

    is_binary = python_function.__code__.co_argcount == 2
    return intrinsic(define_binary if is_binary else define_unary, python_function)


def _define_cast(_typing: Any, value: Any) -> Any:
    if not isinstance(value, types.Number | types.Boolean):
        return None
    return types.int64(types.int64), lambda _context, _builder, _signature, args: args[0]


# Unlike `int`, it does not compile for a value that may be None.
cast_to_int: Callable[[Any], int] = intrinsic(_define_cast, int)

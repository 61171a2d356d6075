"""Arrays without reference counts, for compiled code."""

from collections.abc import Callable
from typing import Any, TypeVar

from numba import types
from numba.core import cgutils

from zugzero_games.jit import intrinsic

Bundle = TypeVar("Bundle")


def _clear_owners(context: Any, builder: Any, numba_type: Any, value: Any) -> Any:
    if isinstance(numba_type, types.Array):
        array = context.make_array(numba_type)(context, builder, value)
        array.meminfo = cgutils.get_null_value(array.meminfo.type)
        return array._getvalue()
    if isinstance(numba_type, types.BaseTuple):
        fields = zip(numba_type, cgutils.unpack_tuple(builder, value), strict=True)
        values = [_clear_owners(context, builder, *field) for field in fields]
        return context.make_tuple(builder, numba_type, values)
    return value


def _define_borrow(_typing: Any, bundle: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _clear_owners(context, builder, bundle, args[0])

    return bundle(bundle), build


# A kernel's argument, an array or a tuple of them, with the same type but no owners. Passing it on
# then costs no atomic increment and decrement for each array. The caller keeps the arrays alive.
borrow_arrays: Callable[[Bundle], Bundle] = intrinsic(_define_borrow, lambda bundle: bundle)

"""Raw pointers to arrays, for compiled code."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numba import types
from numba.core import cgutils
from numpy.typing import NDArray

from zugzero_games.jit import intrinsic

Bundle = TypeVar("Bundle")


def _get_pointer_type(numba_type: Any) -> Any:
    if isinstance(numba_type, types.Array):
        dtype = numba_type.dtype
        if isinstance(dtype, types.Record):  # a record is a pointer already
            return dtype
        # Numba loads from a boolean pointer without converting the byte, and then fails to lower.
        return types.CPointer(types.uint8 if dtype == types.boolean else dtype)
    if isinstance(numba_type, types.BaseNamedTuple):
        return types.BaseTuple.from_types(
            [_get_pointer_type(field) for field in numba_type], numba_type.instance_class
        )
    return numba_type


def _build_pointers(
    context: Any, builder: Any, numba_type: Any, value: Any, row: Any = None
) -> Any:
    if isinstance(numba_type, types.Array):
        array = context.make_array(numba_type)(context, builder, value)
        if row is None:
            return array.data
        stride = builder.extract_value(array.strides, 0)
        start = builder.gep(
            builder.bitcast(array.data, cgutils.voidptr_t), [builder.mul(row, stride)]
        )
        return builder.bitcast(start, array.data.type)
    if isinstance(numba_type, types.BaseNamedTuple):
        fields = zip(numba_type, cgutils.unpack_tuple(builder, value), strict=True)
        values = [_build_pointers(context, builder, *field, row) for field in fields]
        return context.make_tuple(builder, _get_pointer_type(numba_type), values)
    return value


def _define_as_pointers(_typing: Any, bundle: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _build_pointers(context, builder, bundle, args[0])

    return _get_pointer_type(bundle)(bundle), build


# An array, or a NamedTuple of them, as raw pointers: flat indexing only, but no reference
# counts, no negative-index fix-ups and a seventh of the arguments. The caller keeps them alive.
as_pointers: Callable[[Bundle], Bundle] = intrinsic(_define_as_pointers, lambda bundle: bundle)


def _define_row_pointers(_typing: Any, bundle: Any, _row: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _build_pointers(context, builder, bundle, *args)

    return _get_pointer_type(bundle)(bundle, types.int64), build


# `as_pointers`, to one row of each array. A row of a structured vector is a record.
get_row_pointers: Callable[[Bundle, int], Bundle] = intrinsic(_define_row_pointers)


def stack_arrays(bundle: Any, rows: int) -> Any:
    """Return `bundle` with each array and record repeated along a new first axis."""

    def repeat_array(field: NDArray[Any] | np.void) -> NDArray[Any]:
        copies = np.zeros((rows, *field.shape), field.dtype)  # no pages are committed until use
        if field.dtype.names or field.any():
            copies[:] = field
        return copies

    return bundle._make(
        repeat_array(field) if isinstance(field, np.ndarray | np.void) else field
        for field in bundle
    )


def _define_offset_pointer(_typing: Any, pointer: Any, offset: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.gep(args[0], [args[1]])

    return pointer(pointer, types.int64), build


# `pointer[offset:]`, for a raw pointer.
offset_pointer = intrinsic(_define_offset_pointer, lambda array, offset: array[offset:])


def _build_row_address(context: Any, builder: Any, state: Any, memory: Any, index: Any) -> Any:
    return builder.gep(builder.bitcast(memory, context.get_value_type(state).as_pointer()), [index])


@intrinsic
def store_state(_typing: Any, state: Any, memory: Any, _index: Any) -> Any:
    """Write `state` as row `index` of an int64 pointer with one column per field."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[0], _build_row_address(context, builder, state, args[1], args[2]))

    return types.void(state, memory, types.int64), build


@intrinsic
def load_state(_typing: Any, state_prototype: Any, memory: Any, _index: Any) -> Any:
    """Read back a row that `store_state` wrote, as the class of `state_prototype`."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_build_row_address(context, builder, state_prototype, args[1], args[2]))

    return state_prototype(state_prototype, memory, types.int64), build

"""A vector comparison that yields a bit mask."""

from typing import Any

from llvmlite import ir
from numba import types

from zugzero_games.jit import intrinsic

_MATCH_WIDTH = 64


@intrinsic
def match_elements(_typing: Any, pointer: Any, _value: Any) -> Any:
    """Return the int64 whose bit i is set if `pointer[i] == value`, for 64 integer elements."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        element_type = context.get_value_type(pointer.dtype)
        vector_type = ir.VectorType(element_type, _MATCH_WIDTH)
        elements = builder.load(builder.bitcast(args[0], vector_type.as_pointer()), align=1)
        undefined, index_type = vector_type(ir.Undefined), ir.IntType(32)
        value = builder.trunc(args[1], element_type)
        first_lane = builder.insert_element(undefined, value, index_type(0))
        zeros = ir.VectorType(index_type, _MATCH_WIDTH)(None)
        values = builder.shuffle_vector(first_lane, undefined, zeros)
        return builder.bitcast(
            builder.icmp_signed("==", elements, values), ir.IntType(_MATCH_WIDTH)
        )

    return types.int64(pointer, types.int64), build

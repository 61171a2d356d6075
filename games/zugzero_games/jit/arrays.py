"""NumPy views of raw memory, and NamedTuples with array fields packed into int64 words."""

from collections.abc import Callable
from typing import Any

import numba
from numba import types
from numba.core import cgutils

from zugzero_games.jit import intrinsic


def _build_view(context: Any, builder: Any, array_type: Any, data: Any, shape: Any) -> Any:
    """Return a C-contiguous array at `data`, which it does not own."""
    item_size = context.get_abi_sizeof(context.get_data_type(array_type.dtype))
    strides = [cgutils.intp_t(item_size)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    array = context.make_array(array_type)(context, builder)
    data = builder.bitcast(data, array.data.type)
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=item_size, meminfo=None
    )
    return array._getvalue()


@intrinsic
def create_readonly_view(_typing: Any, pointer: Any, _length: Any) -> Any:
    """Return `pointer[:length]` as a read-only NumPy array."""
    array_type = types.Array(pointer.dtype, 1, "C", readonly=True)

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _build_view(context, builder, array_type, args[0], [args[1]])

    return array_type(pointer, types.intp), build


@intrinsic
def permute_bytes(_typing: Any, state: Any, sources: Any) -> Any:
    """Return the NamedTuple of int64 whose byte `i` is byte `sources[i]` of `state`."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        original, result = (cgutils.alloca_once_value(builder, args[0]) for _ in range(2))
        source, target = (builder.bitcast(words, cgutils.voidptr_t) for words in (original, result))
        with cgutils.for_range(builder, cgutils.intp_t(8 * len(state))) as loop:
            index = builder.load(builder.gep(args[1], [loop.index]))
            byte = builder.load(builder.gep(source, [index]))
            builder.store(byte, builder.gep(target, [loop.index]))
        return builder.load(result)

    return state(state, sources), build


def _build_field_view(context: Any, builder: Any, words: Any, offset: int, example: Any) -> Any:
    data = cgutils.gep_inbounds(builder, words, 0, offset)
    shape = [cgutils.intp_t(length) for length in example.shape]
    return _build_view(context, builder, numba.typeof(example), data, shape)


def define_unpack(
    example: Any, offsets: list[int], python_function: Callable[[Any], Any]
) -> Callable[..., Any]:
    """Return a compiled `unpack(packed)`, whose result has the class and the shapes of `example`.

    Field `i` starts at word `offsets[i]`. The arrays are a copy on the calling function's stack, so
    that function must not return them.
    """

    def unpack(_typing: Any, packed: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            words = cgutils.alloca_once_value(builder, args[0])
            fields = [
                builder.extract_value(args[0], offset)
                if isinstance(field, int)
                else _build_field_view(context, builder, words, offset, field)
                for field, offset in zip(example, offsets, strict=True)
            ]
            return context.make_tuple(builder, signature.return_type, fields)

        return numba.typeof(example)(packed), build

    return intrinsic(unpack, python_function)


def is_compatible(numba_type: Any, example: Any) -> bool:
    """Return whether a value of `numba_type` can be packed in the layout of `example`."""
    if isinstance(example, tuple):
        is_same_class = getattr(numba_type, "instance_class", None) is type(example)
        return is_same_class and all(map(is_compatible, numba_type, example, strict=True))
    if isinstance(example, int):
        return isinstance(numba_type, types.Integer | types.Boolean)
    is_array = isinstance(numba_type, types.Array) and numba_type.ndim == example.ndim
    return is_array and is_compatible(numba_type.dtype, 0)


def define_pack(
    example: Any, offsets: list[int], packed_example: Any, copy_array: Callable[..., None]
) -> Callable[..., Any]:
    """Return the compiled inverse of `define_unpack`. It calls `copy_array(source, target)`."""

    def pack(_typing: Any, state: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            words_type = context.get_value_type(signature.return_type)
            words = cgutils.alloca_once_value(builder, words_type(None))
            for index, (field, offset) in enumerate(zip(example, offsets, strict=True)):
                value = builder.extract_value(args[0], index)
                if isinstance(field, int):
                    value = context.cast(builder, value, state[index], types.int64)
                    builder.store(value, cgutils.gep_inbounds(builder, words, 0, offset))
                else:
                    target = _build_field_view(context, builder, words, offset, field)
                    copy_signature = types.void(state[index], numba.typeof(field))
                    context.compile_internal(builder, copy_array, copy_signature, [value, target])
            return builder.load(words)

        return (
            (numba.typeof(packed_example)(state), build) if is_compatible(state, example) else None
        )

    return intrinsic(pack)

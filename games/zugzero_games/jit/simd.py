"""SIMD vectors for compiled code, as portable LLVM instructions.

LLVM splits a vector into whatever registers the processor has. Arithmetic and `>` work lane by
lane, and a scalar operand is broadcast. All memory access is through pointers.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from zugzero_games.jit import inline, intrinsic

LANES = 16
WIDE_LANES = 64  # for int16
Vector = Any

_INT32 = ir.IntType(32)
_FASTMATH_FLAGS = ("contract", "reassoc", "nsz", "nnan")


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"vector({dtype}, {lanes})")


@extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        lane = manager.lookup(vector_type.dtype).get_value_type()
        super().__init__(manager, vector_type, ir.VectorType(lane, vector_type.lanes))


_FLOATS, _MASK = _VectorType(types.float32, LANES), _VectorType(types.boolean, LANES)


def _broadcast(builder: Any, value: Any, vector_type: Any) -> Any:
    first = builder.insert_element(vector_type(None), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, vector_type.count)(None))


def _as_vector(
    context: Any, builder: Any, value: Any, value_type: Any, target_type: _VectorType
) -> Any:
    if isinstance(value_type, _VectorType):
        return value
    lane = context.cast(builder, value, value_type, target_type.dtype)
    return _broadcast(builder, lane, context.get_value_type(target_type))


def _convert_operands(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    pairs = zip(args, signature.args, strict=True)
    return [_as_vector(context, builder, value, value_type, _FLOATS) for value, value_type in pairs]


def _call_llvm(builder: Any, name: str, result: Any, args: list[Any], flags: Any = ()) -> Any:
    function_type = ir.FunctionType(result, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}")
    return builder.call(function, args, fastmath=flags)


def _define_operator(symbol: Any, result: _VectorType, instruction: Callable[..., Any]) -> None:
    def typer(left: Any, right: Any) -> Any:
        return result if _FLOATS in (left, right) else None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return instruction(builder, *_convert_operands(context, builder, signature, args))

    extending.type_callable(symbol)(lambda _context: typer)
    for operand_types in (
        (_VectorType,) * 2,
        (_VectorType, types.Number),
        (types.Number, _VectorType),
    ):
        extending.lower_builtin(symbol, *operand_types)(build)


_define_operator(
    operator.add, _FLOATS, lambda builder, a, b: builder.fadd(a, b, flags=["contract"])
)
_define_operator(
    operator.iadd, _FLOATS, lambda builder, a, b: builder.fadd(a, b, flags=["contract"])
)
_define_operator(operator.sub, _FLOATS, lambda builder, a, b: builder.fsub(a, b))
_define_operator(
    operator.mul, _FLOATS, lambda builder, a, b: builder.fmul(a, b, flags=["contract"])
)
_define_operator(operator.truediv, _FLOATS, lambda builder, a, b: builder.fdiv(a, b))
_define_operator(operator.gt, _MASK, lambda builder, a, b: builder.fcmp_ordered(">", a, b))
_define_operator(operator.ge, _MASK, lambda builder, a, b: builder.fcmp_ordered(">=", a, b))


def _define_lanewise(result: Any, instruction: Callable[..., Any]) -> Callable[..., Any]:
    """Define a function of float vectors."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return instruction(builder, *_convert_operands(context, builder, signature, args))

    definitions: dict[int, Callable[..., Any]] = {
        1: lambda _typing, a: (result(a), build),
        2: lambda _typing, a, b: (result(a, b), build),
        3: lambda _typing, a, b, c: (result(a, b, c), build),
    }
    return intrinsic(definitions[instruction.__code__.co_argcount - 1])


_FLOAT, _LANE_BITS = ir.FloatType(), ir.IntType(LANES)
_SUFFIX = f"v{LANES}f32"

splat = _define_lanewise(_FLOATS, lambda _builder, a: a)
where = _define_lanewise(_FLOATS, lambda builder, mask, a, b: builder.select(mask, a, b))
maximum = _define_lanewise(_FLOATS, lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
sqrt = _define_lanewise(_FLOATS, lambda b, a: _call_llvm(b, f"sqrt.{_SUFFIX}", a.type, [a]))
reduce_sum = _define_lanewise(
    types.float32,
    lambda b, a: _call_llvm(
        b, f"vector.reduce.fadd.{_SUFFIX}", _FLOAT, [_FLOAT(0), a], _FASTMATH_FLAGS
    ),
)
reduce_max = _define_lanewise(
    types.float32,
    lambda b, a: _call_llvm(b, f"vector.reduce.fmax.{_SUFFIX}", _FLOAT, [a], _FASTMATH_FLAGS),
)
mask_to_bits = _define_lanewise(
    types.int64, lambda b, mask: b.zext(b.bitcast(mask, _LANE_BITS), ir.IntType(64))
)


@intrinsic
def create_lane_mask(_typing: Any, _count: Any) -> Any:
    """Return a mask of the lanes below `count`."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        count = _as_vector(context, builder, args[0], types.int64, _VectorType(types.int32, LANES))
        return builder.icmp_signed("<", count.type(list(range(LANES))), count)

    return _MASK(types.int64), build


def _build_address(
    context: Any, builder: Any, vector_type: _VectorType, pointer: Any, offset: Any
) -> Any:
    vector_pointer = context.get_value_type(vector_type).as_pointer()
    return builder.bitcast(builder.gep(pointer, [offset]), vector_pointer)


@intrinsic
def load_floats(_typing: Any, pointer: Any, _offset: Any) -> Any:
    """Load LANES floats or signed integers, as floats."""

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        address = _build_address(context, builder, _VectorType(pointer.dtype, LANES), *args)
        lanes = builder.load(address, align=1)
        if pointer.dtype == types.float32:
            return lanes
        return builder.sitofp(lanes, context.get_value_type(_FLOATS))

    return _FLOATS(pointer, types.int64), build


@intrinsic
def store_floats(_typing: Any, pointer: Any, _offset: Any, lanes: Any, _mask: Any) -> Any:
    """Write the masked lanes of a vector, or a broadcast scalar."""
    vector_type = _VectorType(pointer.dtype, LANES)

    def build(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        vector = _as_vector(context, builder, args[2], lanes, vector_type)
        address = _build_address(context, builder, vector_type, args[0], args[1])
        name = f"masked.store.v{LANES}{vector.type.element.intrinsic_name}.p0"
        _call_llvm(builder, name, ir.VoidType(), [vector, address, _INT32(1), args[3]])

    return types.void(pointer, types.int64, lanes, _MASK), build


_SHORTS = _VectorType(types.int16, WIDE_LANES)


@intrinsic
def load_shorts(_typing: Any, pointer: Any, _offset: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.load(_build_address(context, builder, _SHORTS, *args), align=1)

    return _SHORTS(pointer, types.int64), build


@intrinsic
def store_shorts(_typing: Any, pointer: Any, _offset: Any, _lanes: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, args: Any) -> None:
        builder.store(args[2], _build_address(context, builder, _SHORTS, args[0], args[1]), align=1)

    return types.void(pointer, types.int64, _SHORTS), build


@intrinsic
def add_shorts(_typing: Any, _left: Any, _right: Any) -> Any:
    """Saturating addition."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return _call_llvm(builder, f"sadd.sat.v{WIDE_LANES}i16", args[0].type, list(args))

    return _SHORTS(_SHORTS, _SHORTS), build


@intrinsic
def clip_shorts(_typing: Any, _lanes: Any, _low: Any, _high: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        low, high = (_as_vector(context, builder, x, types.int64, _SHORTS) for x in args[1:])
        below = _call_llvm(builder, f"smin.v{WIDE_LANES}i16", high.type, [args[0], high])
        return _call_llvm(builder, f"smax.v{WIDE_LANES}i16", low.type, [below, low])

    return _SHORTS(_SHORTS, types.int64, types.int64), build


def _multiply_pairs(builder: Any, left: Any, right: Any) -> Any:
    """Return the sums of adjacent products as int32, which is one instruction on most CPUs."""
    lanes = left.type.count
    products = builder.mul(*(builder.sext(x, ir.VectorType(_INT32, lanes)) for x in (left, right)))
    halves = (ir.VectorType(_INT32, lanes // 2)(list(range(offset, lanes, 2))) for offset in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, half) for half in halves))


_SUMS = _VectorType(types.int32, LANES)


@intrinsic
def create_zero_sums(_typing: Any) -> Any:
    """Return LANES int32 zeros, the accumulator of `add_dot` and `add_weighted`."""
    return _SUMS(), lambda context, *_: context.get_value_type(_SUMS)(None)


@intrinsic
def add_dot(_typing: Any, _sums: Any, _left: Any, _right: Any) -> Any:
    """Add a dot product, spread over the lanes."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        sums, size = args[0], 2 * LANES
        for offset in range(0, WIDE_LANES, size):
            part = ir.VectorType(_INT32, size)(list(range(offset, offset + size)))
            parts = (builder.shuffle_vector(arg, arg, part) for arg in args[1:])
            sums = builder.add(sums, _multiply_pairs(builder, *parts))
        return sums

    return _SUMS(_SUMS, _SHORTS, _SHORTS), build


@intrinsic
def add_weighted(_typing: Any, _sums: Any, weights: Any, inputs: Any) -> Any:
    """To each lane, add the next two int16 `weights` times the first two `inputs`."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        vector_type = ir.VectorType(ir.IntType(16), 2 * LANES)
        row = builder.load(builder.bitcast(args[1], vector_type.as_pointer()), align=1)
        pair = builder.load(builder.bitcast(args[2], _INT32.as_pointer()), align=1)
        pairs = builder.bitcast(_broadcast(builder, pair, args[0].type), vector_type)
        return builder.add(args[0], _multiply_pairs(builder, row, pairs))

    return _SUMS(_SUMS, weights, inputs), build


@intrinsic
def as_floats(_typing: Any, _sums: Any) -> Any:
    def build(context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        return builder.sitofp(args[0], context.get_value_type(_FLOATS))

    return _FLOATS(_SUMS), build


@intrinsic
def square_shorts(_typing: Any, _lanes: Any) -> Any:
    """Return x * x / 64, rounded down, for x from 0 to 1024."""

    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> Any:
        shorts, ints = args[0].type, ir.VectorType(_INT32, WIDE_LANES)
        wide = builder.zext(builder.shl(args[0], shorts([5] * WIDE_LANES)), ints)
        return builder.trunc(builder.lshr(builder.mul(wide, wide), ints([16] * WIDE_LANES)), shorts)

    return _SHORTS(_SHORTS), build


@intrinsic
def prefetch(_typing: Any, pointer: Any, _offset: Any) -> Any:
    def build(_context: Any, builder: Any, _signature: Any, args: Any) -> None:
        address = builder.bitcast(builder.gep(args[0], [args[1]]), cgutils.voidptr_t)
        is_write, max_locality, is_data = _INT32(0), _INT32(3), _INT32(1)
        _call_llvm(
            builder, "prefetch.p0", ir.VoidType(), [address, is_write, max_locality, is_data]
        )

    return types.void(pointer, types.int64), build


@inline
def exp_negative(exponents: Vector) -> Vector:
    """Return exp of `exponents` <= 0: within 0.2% down to -10, and never 0."""
    scaled = maximum(exponents, -24.0) * (1 / 64)
    power = 1.0 + scaled * (1.0 + scaled * (0.5 + scaled * (1 / 6)))
    for _ in range(6):
        power = power * power
    return power

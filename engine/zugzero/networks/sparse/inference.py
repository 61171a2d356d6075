"""A sparse net's forward pass, inside the compiled search.

Value: sum the active features' rows, clip to [0, 1] and square, then a leaky ReLU layer and the
win, draw and loss logits. Policy: sum rows of a second table and clip to [-1, 1]; a move's logit
is the dot product of that with the sum of the move's own rows.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from zugzero.networks.network import Net, get_embedding_tables
from zugzero.search.evaluators import evaluate_state, score_moves
from zugzero_games.game import Game, State, compute_row_offsets, features, hash_state, move_features
from zugzero_games.jit import (
    Float32Array,
    Int32Array,
    Int64Array,
    MoveArray,
    inline,
    register_implementation,
)
from zugzero_games.jit.pointers import offset_pointer
from zugzero_games.jit.simd import (
    LANES,
    WIDE_LANES,
    Vector,
    add_dot,
    add_shorts,
    add_weighted,
    as_floats,
    clip_shorts,
    create_lane_mask,
    create_zero_sums,
    exp_negative,
    load_floats,
    load_shorts,
    maximum,
    reduce_max,
    reduce_sum,
    splat,
    square_shorts,
    store_floats,
    store_shorts,
)

Int16Array = NDArray[np.int16]
type ParallelMap = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

ONE = 1024  # 1.0 in the fixed point of the int16 embeddings, whose sums saturate at 32
LEAK = 0.125  # the leaky ReLU's slope; the hidden layer is too narrow to afford dead units
_SQUARED_ONE = ONE * ONE // 64
_CACHE_SLOT_COUNT = 512  # positions in a thread's feature cache
_CACHE_LINE_BYTES = 64
MASKED_LOGIT = -1e4


class SparseEvaluator(NamedTuple):
    offsets: Int32Array  # [feature set]
    move_offsets: Int32Array  # [move feature set]
    value_embedding: Int16Array  # [1 + feature, value width]; row 0 is the bias
    policy_embedding: Int16Array  # [1 + feature, policy width]
    move_embedding: Int16Array  # [move feature, policy width]; these three are padded to WIDE_LANES
    hidden_weight: Int16Array  # [hidden width / LANES, value width / 2, LANES, 2]
    hidden_scale: Float32Array  # [hidden width], from its integer sums to floats
    hidden_bias: Float32Array
    output_weight: Float32Array  # [1 + hidden width, LANES]: the bias, then rows of WDL and padding
    value_width: int
    hidden_width: int
    policy_width: int
    rows_per_move: int
    # Per-thread scratch buffers.
    cache_slot_size: int
    cache_entries: Int64Array  # [slot, 2] a position's hash, and its feature count
    cached_rows: Int32Array  # [slot, slot size]
    move_feature_rows: Int32Array
    sums: Int16Array
    units: Float32Array


def allocate_aligned(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Return zeros that start on a cache line, and share no cache line with another array."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 2 * _CACHE_LINE_BYTES, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE_BYTES
    return memory[start : start + size].view(dtype).reshape(shape)


def _quantize_embedding(parts: list[Float32Array], parallel_map: ParallelMap) -> Int16Array:
    """Return the rows of `parts`, stacked, as int16 padded to WIDE_LANES."""
    parts = [np.atleast_2d(part) for part in parts]
    width, starts = parts[0].shape[1], np.cumsum([0, *map(len, parts)])
    table = allocate_aligned((starts[-1], _pad_width(width)), np.int16)

    def quantize_part(index: int) -> None:
        quantized = parts[index] * ONE
        np.rint(quantized, out=quantized).clip(-32767, 32767, out=quantized)
        table[starts[index] : starts[index + 1], :width] = quantized

    list(parallel_map(quantize_part, range(len(parts))))
    return table


def _quantize_hidden_layer(weights: Float32Array) -> tuple[Int16Array, Float32Array]:
    """Return int16 weights and each unit's scale, the finest at which no int32 sum overflows."""
    input_count, unit_count = weights.shape
    magnitudes = np.abs(weights)
    # `_compute_hidden_sums` keeps four sums, each over every fourth pair of inputs.
    max_sums = magnitudes.reshape(-1, 4, 2, unit_count).sum((0, 2)).max(0)
    scales = np.maximum(magnitudes.max(0) / 32_000, max_sums * _SQUARED_ONE / 2e9) + np.float32(
        1e-12
    )
    table = allocate_aligned((unit_count // LANES, input_count // 2, LANES, 2), np.int16)
    table[:] = (
        np.rint(weights / scales).reshape(-1, 2, unit_count // LANES, LANES).transpose(2, 0, 3, 1)
    )
    return table, scales / _SQUARED_ONE


def _pad_output_layer(net: Net) -> Float32Array:
    weights = np.vstack([net.tensors["output_bias"], net.tensors["output_weight"]])
    if not net.architecture.draw_head:  # tanh(x) is win - loss for the logits (x, -inf, -x)
        weights = np.hstack([weights, 0 * weights, -weights])
        weights[0, 1] = MASKED_LOGIT
    table = allocate_aligned((len(weights), LANES), np.float32)
    table[:, :3] = weights
    table[0, 3:] = MASKED_LOGIT
    return table


def quantize_network(net: Net, parallel_map: ParallelMap = map) -> SparseEvaluator:
    """Return `net` in the search's int16 layout, still without `allocate_thread_buffers`."""
    game, architecture, tensors = net.rules, net.architecture, net.tensors
    feature_sets = {
        table: sets for table, (sets, _) in get_embedding_tables(game, architecture).items()
    }
    rows = {
        table: [tensors[f"{table}.{feature_set.name}"] for feature_set in sets]
        for table, sets in feature_sets.items()
    }
    hidden_weight, hidden_scale = _quantize_hidden_layer(tensors["hidden_weight"])
    return SparseEvaluator(
        offsets=compute_row_offsets(game.feature_sets, feature_sets["value"], first=1),
        move_offsets=compute_row_offsets(game.move_feature_sets, feature_sets["moves"]),
        value_embedding=_quantize_embedding([tensors["value_bias"], *rows["value"]], parallel_map),
        policy_embedding=_quantize_embedding(
            [tensors["policy_bias"], *rows["policy"]], parallel_map
        ),
        move_embedding=_quantize_embedding(rows["moves"], parallel_map),
        hidden_weight=hidden_weight,
        hidden_scale=hidden_scale,
        hidden_bias=tensors["hidden_bias"].copy(),
        output_weight=_pad_output_layer(net),
        value_width=architecture.value_width,
        hidden_width=architecture.hidden_width,
        policy_width=architecture.policy_width,
        rows_per_move=len(feature_sets["moves"]),
        cache_slot_size=(game.max_features // LANES + 1 | 1)
        * LANES,  # an odd number of cache lines
        cache_entries=np.empty(0, np.int64),
        cached_rows=np.empty(0, np.int32),
        move_feature_rows=np.empty(0, np.int32),
        sums=np.empty(0, np.int16),
        units=np.empty(0, np.float32),
    )


def allocate_thread_buffers(net: SparseEvaluator, game: Game) -> SparseEvaluator:
    """Return an evaluator for one thread, which shares the weights of `net`."""
    width = max(net.value_width, net.policy_width) + WIDE_LANES
    return net._replace(
        cache_entries=allocate_aligned((2 * _CACHE_SLOT_COUNT,), np.int64),
        cached_rows=allocate_aligned((_CACHE_SLOT_COUNT * net.cache_slot_size,), np.int32),
        move_feature_rows=allocate_aligned((game.max_moves * net.rows_per_move,), np.int32),
        sums=allocate_aligned((width,), np.int16),
        units=allocate_aligned((net.hidden_width,), np.float32),
    )


@inline
def _pad_width(width: int) -> int:
    return (width + WIDE_LANES - 1) & -WIDE_LANES


@inline
def _sum_rows(
    table: Int16Array, width: int, rows: Int32Array, count: int, sums: Int16Array
) -> None:
    stride, offset = _pad_width(width), 0
    while offset + WIDE_LANES < stride:  # two vectors at a time keep both load ports busy
        low, high = load_shorts(table, offset), load_shorts(table, offset + WIDE_LANES)
        for index in range(count):
            start = rows[index] * stride + offset
            low = add_shorts(low, load_shorts(table, start))
            high = add_shorts(high, load_shorts(table, start + WIDE_LANES))
        store_shorts(sums, offset, low)
        store_shorts(sums, offset + WIDE_LANES, high)
        offset += 2 * WIDE_LANES
    if offset < stride:
        low = load_shorts(table, offset)
        for index in range(count):
            low = add_shorts(low, load_shorts(table, rows[index] * stride + offset))
        store_shorts(sums, offset, low)


@inline
def _get_feature_rows(net: SparseEvaluator, state: State) -> tuple[Int32Array, int]:
    """Return the embedding rows of the state's features, and their count.

    They are cached, since a node's policy is computed later, at its second visit.
    """
    key = hash_state(state)
    slot = key & _CACHE_SLOT_COUNT - 1
    rows = offset_pointer(net.cached_rows, slot * net.cache_slot_size)
    if net.cache_entries[2 * slot] != key | 1:
        net.cache_entries[2 * slot] = (
            0  # `features` may raise RuleError after it overwrites the rows
        )
        net.cache_entries[2 * slot], net.cache_entries[2 * slot + 1] = (
            key | 1,
            features(state, net.offsets, rows),
        )
    return rows, net.cache_entries[2 * slot + 1]


@inline
def _compute_hidden_sums(weights: Int16Array, inputs: Int16Array, count: int) -> Vector:
    """Return LANES weighted sums. Four accumulators hide the latency of a multiply-add."""
    sum0 = sum1 = sum2 = sum3 = create_zero_sums()
    for offset in range(0, count, 8):
        block, values = offset_pointer(weights, offset * LANES), offset_pointer(inputs, offset)
        sum0 = add_weighted(sum0, block, values)
        sum1 = add_weighted(sum1, offset_pointer(block, 2 * LANES), offset_pointer(values, 2))
        sum2 = add_weighted(sum2, offset_pointer(block, 4 * LANES), offset_pointer(values, 4))
        sum3 = add_weighted(sum3, offset_pointer(block, 6 * LANES), offset_pointer(values, 6))
    return (as_floats(sum0) + as_floats(sum1)) + (as_floats(sum2) + as_floats(sum3))


def _evaluate_state(
    net: SparseEvaluator, state: State, keys: Int64Array, ply: int
) -> tuple[float, float]:
    rows, count = _get_feature_rows(net, state)
    _sum_rows(net.value_embedding, net.value_width, rows, count, net.sums)
    for offset in range(0, net.value_width, WIDE_LANES):
        store_shorts(
            net.sums, offset, square_shorts(clip_shorts(load_shorts(net.sums, offset), 0, ONE))
        )
    full_mask = create_lane_mask(LANES)
    for offset in range(0, net.hidden_width, LANES):
        sums = _compute_hidden_sums(
            offset_pointer(net.hidden_weight, offset * net.value_width), net.sums, net.value_width
        )
        units = sums * load_floats(net.hidden_scale, offset) + load_floats(net.hidden_bias, offset)
        store_floats(net.units, offset, maximum(units, units * LEAK), full_mask)
    even_sum, odd_sum = load_floats(net.output_weight, 0), splat(0.0)
    for offset in range(0, net.hidden_width, 2):
        even_sum += load_floats(net.output_weight, (offset + 1) * LANES) * net.units[offset]
        odd_sum += load_floats(net.output_weight, (offset + 2) * LANES) * net.units[offset + 1]
    logits = even_sum + odd_sum
    store_floats(net.units, 0, exp_negative(logits - reduce_max(logits)), full_mask)
    win, draw, loss = net.units[0], net.units[1], net.units[2]
    scale = 1.0 / (win + draw + loss)
    return (win - loss) * scale, draw * scale


def _score_moves(
    net: SparseEvaluator, state: State, moves: MoveArray, count: int, logits: Float32Array
) -> None:
    rows, feature_count = _get_feature_rows(net, state)
    _sum_rows(net.policy_embedding, net.policy_width, rows, feature_count, net.sums)
    stride, rows = _pad_width(net.policy_width), net.move_feature_rows
    for offset in range(0, stride, WIDE_LANES):
        store_shorts(net.sums, offset, clip_shorts(load_shorts(net.sums, offset), -ONE, ONE))
    move_features(state, moves, count, net.move_offsets, rows)
    for move_index in range(count):
        sums, offset = create_zero_sums(), 0
        while offset < stride:
            total, index = load_shorts(net.move_embedding, rows[0] * stride + offset), 1
            while index < net.rows_per_move:
                total = add_shorts(
                    total, load_shorts(net.move_embedding, rows[index] * stride + offset)
                )
                index += 1
            sums = add_dot(sums, total, load_shorts(net.sums, offset))
            offset += WIDE_LANES
        logits[move_index] = reduce_sum(as_floats(sums)) * np.float32(1 / ONE**2)
        rows = offset_pointer(rows, net.rows_per_move)


register_implementation(evaluate_state, SparseEvaluator, _evaluate_state)
register_implementation(score_moves, SparseEvaluator, _score_moves)

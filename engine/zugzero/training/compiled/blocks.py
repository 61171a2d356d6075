"""Operations on one column block. All arguments are raw pointers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.training.compiled.layout import (
    FIRST_MOMENT,
    NO_FACTOR,
    SECOND_MOMENT,
    WEIGHTS,
    Table,
)
from zugzero.training.learner import ADAM_BETAS, ADAM_EPSILON, SGD_MOMENTUM
from zugzero_games.jit import Float32Array, Int32Array, inline, noinline
from zugzero_games.jit.pointers import offset_pointer
from zugzero_games.jit.simd import (
    LANES,
    Vector,
    create_lane_mask,
    load_floats,
    splat,
    sqrt,
    store_floats,
)

ROW_TILE = 4  # `add_product` handles so many rows at a time
_BETA_1, _BETA_2 = ADAM_BETAS
_MIN_MOMENT = 1e-30  # keeps an unused row's moments from decaying into slow subnormal numbers


class UpdateRule(NamedTuple):
    """The optimizer's hyperparameters. The arrays are indexed by parameter."""

    is_adam: bool  # AdamW; otherwise SGD with momentum
    learning_rate: float
    learning_rate_scales: NDArray[np.float64]
    weight_decays: NDArray[np.float64]
    step_counts: NDArray[np.float64]  # before this step


@inline
def load_row(rows: Float32Array, index: int) -> Vector:
    return load_floats(rows, index * LANES)


@inline
def store_row(rows: Float32Array, index: int, values: Vector) -> None:
    store_floats(rows, index * LANES, values, create_lane_mask(LANES))


@inline
def add_to_row(rows: Float32Array, index: int, values: Vector) -> None:
    store_row(rows, index, load_row(rows, index) + values)


@noinline
def clear_rows(rows: Float32Array, count: int) -> None:
    for index in range(count):
        store_row(rows, index, splat(0.0))


@inline
def sum_rows(rows: Float32Array, indices: Int32Array, count: int) -> Vector:
    """Return the sum of `rows[indices[:count]]`. Two accumulators hide the latency of an add."""
    even, odd, index = splat(0.0), splat(0.0), 1
    while index < count:
        even += load_row(rows, indices[index - 1])
        odd += load_row(rows, indices[index])
        index += 2
    if index == count:
        even += load_row(rows, indices[index - 1])
    return even + odd


@inline
def scatter_add(rows: Float32Array, indices: Int32Array, count: int, values: Vector) -> None:
    index = 0
    while index < count:
        add_to_row(rows, indices[index], values)
        index += 1


@noinline
def add_product(
    left: Float32Array,
    left_strides: tuple[int, int],
    right: Float32Array,
    shape: tuple[int, int],
    result: Float32Array,
) -> None:
    """Add `left` [m, k] times `right` [k, LANES] to `result` [m, LANES], for `shape` (m, k).

    m is rounded up to a multiple of ROW_TILE.
    """
    row_stride, column_stride = left_strides
    for row in range(0, shape[0], ROW_TILE):
        a, b = load_row(result, row), load_row(result, row + 1)
        c, d = load_row(result, row + 2), load_row(result, row + 3)
        for inner in range(shape[1]):
            column = offset_pointer(left, row * row_stride + inner * column_stride)
            values = load_row(right, inner)
            a += values * column[0]
            b += values * column[row_stride]
            c += values * column[2 * row_stride]
            d += values * column[3 * row_stride]
        store_row(result, row, a)
        store_row(result, row + 1, b)
        store_row(result, row + 2, c)
        store_row(result, row + 3, d)


@inline
def get_block(table: Table, slot: int, block: int) -> Float32Array:
    offset = (slot * table.block_count + block) * table.row_count * LANES
    rows: Float32Array = offset_pointer(table.state, offset)
    return rows


@noinline
def sum_factors(table: Table, block: int, embedding: Float32Array) -> None:
    """Write each embedding row of a block: its own weights plus its shared factors."""
    weights = get_block(table, WEIGHTS, block)
    for row in range(table.embedding_row_count):
        total, index = load_row(weights, row), row * table.max_factors
        while table.factors[index] != NO_FACTOR:
            total += load_row(weights, table.factors[index])
            index += 1
        store_row(embedding, row, total)


@noinline
def update_block(table: Table, block: int, gradients: Float32Array, rule: UpdateRule) -> None:
    """Propagate the embedding rows' `gradients` to their factors, then take an optimizer step."""
    for row in range(table.embedding_row_count):
        gradient, index = load_row(gradients, row), row * table.max_factors
        while table.factors[index] != NO_FACTOR:
            add_to_row(gradients, table.factors[index], gradient)
            index += 1
    weights = get_block(table, WEIGHTS, block)
    first_moments = get_block(table, FIRST_MOMENT, block)
    second_moments = get_block(table, SECOND_MOMENT, block)
    for index in range(table.segment_count):
        segment = offset_pointer(table.segments, 3 * index)
        rate = rule.learning_rate * rule.learning_rate_scales[segment[2]]
        decay, step = rule.weight_decays[segment[2]], rule.step_counts[segment[2]] + 1
        step_size = rate / (1 - _BETA_1**step) if rule.is_adam else rate
        second_moment_scale = 1 / (1 - _BETA_2**step)
        for row in range(np.int64(segment[0]), np.int64(segment[1])):
            weight, gradient = load_row(weights, row), load_row(gradients, row)
            if rule.is_adam:
                first = load_row(first_moments, row) * _BETA_1 + _MIN_MOMENT
                first += gradient * (1 - _BETA_1)
                second = load_row(second_moments, row) * _BETA_2 + _MIN_MOMENT
                second += gradient * gradient * (1 - _BETA_2)
                store_row(second_moments, row, second)
                update = first / (sqrt(second * second_moment_scale) + ADAM_EPSILON)
                weight = weight * (1 - rate * decay)
            else:
                first = load_row(first_moments, row) * SGD_MOMENTUM + _MIN_MOMENT
                update = first = first + gradient + weight * decay
            store_row(first_moments, row, first)
            store_row(weights, row, weight - update * step_size)

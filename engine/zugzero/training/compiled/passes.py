"""The forward and backward passes of `SparseModule`. All arguments are raw pointers.

Embeddings are processed by column block, and the dense layers by range of samples.
"""

from typing import NamedTuple

from zugzero.networks.sparse.inference import LEAK
from zugzero.training.compiled.blocks import (
    UpdateRule,
    add_product,
    add_to_row,
    clear_rows,
    get_block,
    load_row,
    scatter_add,
    store_row,
    sum_factors,
    sum_rows,
    update_block,
)
from zugzero.training.compiled.layout import WEIGHTS, Tables
from zugzero_games.jit import Float32Array, Int32Array, inline, noinline
from zugzero_games.jit.pointers import offset_pointer
from zugzero_games.jit.simd import LANES, Vector, maximum, prefetch, reduce_sum, splat, sqrt, where


class Inputs(NamedTuple):
    """`SparseInputs`, with the lengths of their axes."""

    rows: Int32Array  # [sample, max_features]
    counts: Int32Array  # [sample]
    move_rows: Int32Array  # [sample, max_moves, rows_per_move]
    move_counts: Int32Array  # [sample]
    sample_count: int
    max_features: int
    max_moves: int
    rows_per_move: int


class Activations(NamedTuple):
    """What the tasks of one step pass on. The sample axes have `capacity` entries."""

    value_units: Float32Array  # [block, sample, LANES] clipped and squared
    policy_units: Float32Array  # [block, sample, LANES] clipped
    hidden_weight: Float32Array  # [hidden block, value width, LANES]
    hidden_units: Float32Array  # [hidden block, sample, LANES]
    hidden_gradients: Float32Array  # [sample, hidden width]
    value_logits: Float32Array  # [sample, output_count]
    value_gradients: Float32Array  # [sample, output_count]
    partial_move_logits: Float32Array  # [block, sample, max_moves]
    move_logits: Float32Array  # [sample, max_moves]
    move_gradients: Float32Array  # [sample, max_moves]
    capacity: int
    hidden_width: int
    output_count: int


class Scratch(NamedTuple):
    """One thread's buffers, as rows of LANES."""

    embedding: Float32Array
    gradients: Float32Array
    unit_gradients: Float32Array  # [sample, LANES]


@inline
def _get_units(units: Float32Array, activations: Activations, block: int) -> Float32Array:
    rows: Float32Array = offset_pointer(units, block * activations.capacity * LANES)
    return rows


@inline
def _get_hidden_weight(rows: Float32Array, tables: Tables, hidden_width: int) -> Float32Array:
    weight: Float32Array = offset_pointer(rows, (tables.value.row_count - hidden_width) * LANES)
    return weight


@inline
def _get_move_rows(inputs: Inputs, sample: int, move: int) -> Int32Array:
    offset = (sample * inputs.max_moves + move) * inputs.rows_per_move
    rows: Int32Array = offset_pointer(inputs.move_rows, offset)
    return rows


@inline
def _prefetch_move_rows(inputs: Inputs, sample: int) -> None:
    """The padding between samples defeats the processor's own prefetching."""
    if sample < inputs.sample_count:
        rows = _get_move_rows(inputs, sample, 0)
        for offset in range(0, inputs.move_counts[sample] * inputs.rows_per_move, LANES):
            prefetch(rows, offset)


@inline
def _embed_sample(embedding: Float32Array, inputs: Inputs, sample: int, low: float) -> Vector:
    """Return the bias plus the sample's feature rows, clipped to [low, 1]."""
    rows = offset_pointer(inputs.rows, sample * inputs.max_features)
    total = sum_rows(offset_pointer(embedding, LANES), rows, inputs.counts[sample])
    total += load_row(embedding, 0)
    return where(total > 1, 1.0, maximum(total, low))


@inline
def _scatter_sample(gradients: Float32Array, inputs: Inputs, sample: int, gradient: Vector) -> None:
    rows = offset_pointer(inputs.rows, sample * inputs.max_features)
    scatter_add(offset_pointer(gradients, LANES), rows, inputs.counts[sample], gradient)
    add_to_row(gradients, 0, gradient)


@noinline
def forward_value_block(
    tables: Tables, inputs: Inputs, activations: Activations, scratch: Scratch, block: int
) -> None:
    sum_factors(tables.value, block, scratch.embedding)
    units = _get_units(activations.value_units, activations, block)
    for sample in range(inputs.sample_count):
        clipped = _embed_sample(scratch.embedding, inputs, sample, 0.0)
        store_row(units, sample, clipped * clipped)
    weights = get_block(tables.value, WEIGHTS, block)
    transposed = _get_hidden_weight(weights, tables, activations.hidden_width)
    for unit in range(activations.hidden_width):
        first_row = (unit // LANES * tables.value.block_count + block) * LANES
        for lane in range(LANES):
            index = (first_row + lane) * LANES + unit % LANES
            activations.hidden_weight[index] = transposed[unit * LANES + lane]


@noinline
def forward_policy_block(
    tables: Tables, inputs: Inputs, activations: Activations, scratch: Scratch, block: int
) -> None:
    sum_factors(tables.policy, block, scratch.embedding)
    units = _get_units(activations.policy_units, activations, block)
    for sample in range(inputs.sample_count):
        store_row(units, sample, _embed_sample(scratch.embedding, inputs, sample, -1.0))
    sum_factors(tables.moves, block, scratch.embedding)
    for sample in range(inputs.sample_count):
        offset = (block * inputs.sample_count + sample) * inputs.max_moves
        _prefetch_move_rows(inputs, sample + 2)
        for move in range(inputs.move_counts[sample]):
            rows = _get_move_rows(inputs, sample, move)
            total = sum_rows(scratch.embedding, rows, inputs.rows_per_move)
            logit = reduce_sum(total * load_row(units, sample))
            activations.partial_move_logits[offset + move] = logit


@noinline
def forward_heads(
    tables: Tables, inputs: Inputs, activations: Activations, first: int, end: int
) -> None:
    """Write the value logits and the move logits of the samples from `first` to `end`."""
    head, hidden_blocks = tables.head.state, activations.hidden_width // LANES
    value_blocks, output_count = tables.value.block_count, activations.output_count
    output_bias = offset_pointer(head, (tables.head.row_count - 1) * LANES)
    for sample in range(first, end):
        for output in range(output_count):
            activations.value_logits[sample * output_count + output] = output_bias[output]
    for hidden_block in range(hidden_blocks):
        hidden = _get_units(activations.hidden_units, activations, hidden_block)
        sums = offset_pointer(hidden, first * LANES)
        clear_rows(sums, end - first)
        for block in range(value_blocks):
            units = _get_units(activations.value_units, activations, block)
            offset = (hidden_block * value_blocks + block) * LANES * LANES
            weight = offset_pointer(activations.hidden_weight, offset)
            left = offset_pointer(units, first * LANES)
            add_product(left, (LANES, 1), weight, (end - first, LANES), sums)
        for sample in range(first, end):
            total = load_row(hidden, sample) + load_row(head, hidden_block)
            total = maximum(total, total * LEAK)
            store_row(hidden, sample, total)
            for output in range(output_count):
                logit = reduce_sum(
                    total * load_row(head, (1 + output) * hidden_blocks + hidden_block)
                )
                activations.value_logits[sample * output_count + output] += logit
    block_size = inputs.sample_count * inputs.max_moves
    for sample in range(first, end):
        offset = sample * inputs.max_moves
        for index in range(offset, offset + inputs.move_counts[sample]):
            logit = activations.partial_move_logits[index]
            for block in range(1, tables.policy.block_count):
                logit += activations.partial_move_logits[block * block_size + index]
            activations.move_logits[index] = logit


@noinline
def backward_output_layer(tables: Tables, activations: Activations, first: int, end: int) -> None:
    """Write `hidden_gradients` from `value_gradients`, for the samples from `first` to `end`."""
    hidden_blocks, output_count = activations.hidden_width // LANES, activations.output_count
    for hidden_block in range(hidden_blocks):
        hidden = _get_units(activations.hidden_units, activations, hidden_block)
        for sample in range(first, end):
            total = splat(0.0)
            for output in range(output_count):
                weight = load_row(tables.head.state, (1 + output) * hidden_blocks + hidden_block)
                total += weight * activations.value_gradients[sample * output_count + output]
            total = where(load_row(hidden, sample) > 0, total, total * LEAK)
            store_row(activations.hidden_gradients, sample * hidden_blocks + hidden_block, total)


@noinline
def update_head(
    tables: Tables, inputs: Inputs, activations: Activations, scratch: Scratch, rule: UpdateRule
) -> None:
    hidden_blocks, output_count = activations.hidden_width // LANES, activations.output_count
    gradients = scratch.gradients
    clear_rows(gradients, tables.head.row_count)
    for sample in range(inputs.sample_count):
        for output in range(output_count):
            gradient = activations.value_gradients[sample * output_count + output]
            gradients[(tables.head.row_count - 1) * LANES + output] += gradient
            for block in range(hidden_blocks):
                hidden = load_row(_get_units(activations.hidden_units, activations, block), sample)
                add_to_row(gradients, (1 + output) * hidden_blocks + block, hidden * gradient)
        for block in range(hidden_blocks):
            row = sample * hidden_blocks + block
            add_to_row(gradients, block, load_row(activations.hidden_gradients, row))
    update_block(tables.head, 0, gradients, rule)


@noinline
def update_value_block(
    tables: Tables,
    inputs: Inputs,
    activations: Activations,
    scratch: Scratch,
    rule: UpdateRule,
    block: int,
) -> None:
    sample_count, hidden_width = inputs.sample_count, activations.hidden_width
    units = _get_units(activations.value_units, activations, block)
    weight = _get_hidden_weight(get_block(tables.value, WEIGHTS, block), tables, hidden_width)
    weight_gradient = _get_hidden_weight(scratch.gradients, tables, hidden_width)
    clear_rows(scratch.gradients, tables.value.row_count)
    clear_rows(scratch.unit_gradients, activations.capacity)
    upstream, shape = activations.hidden_gradients, (sample_count, hidden_width)
    add_product(upstream, (hidden_width, 1), weight, shape, scratch.unit_gradients)
    add_product(upstream, (1, hidden_width), units, (hidden_width, sample_count), weight_gradient)
    for sample in range(sample_count):
        squared = load_row(units, sample)
        gradient = load_row(scratch.unit_gradients, sample) * sqrt(squared) * 2.0
        _scatter_sample(scratch.gradients, inputs, sample, where(squared >= 1, 0.0, gradient))
    update_block(tables.value, block, scratch.gradients, rule)


@noinline
def update_policy_block(
    tables: Tables,
    inputs: Inputs,
    activations: Activations,
    scratch: Scratch,
    rule: UpdateRule,
    block: int,
) -> None:
    units = _get_units(activations.policy_units, activations, block)
    sum_factors(tables.moves, block, scratch.embedding)
    clear_rows(scratch.gradients, tables.moves.row_count)
    for sample in range(inputs.sample_count):
        unit, total = load_row(units, sample), splat(0.0)
        _prefetch_move_rows(inputs, sample + 2)
        for move in range(inputs.move_counts[sample]):
            gradient = activations.move_gradients[sample * inputs.max_moves + move]
            rows = _get_move_rows(inputs, sample, move)
            total += sum_rows(scratch.embedding, rows, inputs.rows_per_move) * gradient
            scatter_add(scratch.gradients, rows, inputs.rows_per_move, unit * gradient)
        store_row(scratch.unit_gradients, sample, where(unit * unit >= 1, 0.0, total))
    update_block(tables.moves, block, scratch.gradients, rule)
    clear_rows(scratch.gradients, tables.policy.row_count)
    for sample in range(inputs.sample_count):
        _scatter_sample(scratch.gradients, inputs, sample, load_row(scratch.unit_gradients, sample))
    update_block(tables.policy, block, scratch.gradients, rule)

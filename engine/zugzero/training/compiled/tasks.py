"""A training step as phases of independent tasks, which any number of threads share.

A task's result does not depend on the thread that runs it, so neither does the step's.
"""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from zugzero.training.compiled import passes
from zugzero.training.compiled.blocks import UpdateRule, load_row, store_row, sum_factors
from zugzero.training.compiled.layout import Table, Tables
from zugzero.training.compiled.losses import Targets, write_loss_gradients, write_optimism_weights
from zugzero.training.compiled.passes import Activations, Inputs, Scratch
from zugzero_games.jit import Float32Array, Int64Array, kernel
from zugzero_games.jit.atomics import compare_exchange, fetch_add, load_acquire
from zugzero_games.jit.pointers import as_pointers, offset_pointer

SAMPLES_PER_TASK = 64
_MAX_SPINS = 1 << 22  # a few milliseconds, which only a descheduled thread makes another wait


class TaskKind(IntEnum):
    FORWARD_POLICY = 0  # by column block
    FORWARD_VALUE = 1  # by column block
    FORWARD_HEADS = 2  # by range of samples, like the next two
    LOSS_AND_BACKWARD_OUTPUT = 3
    BACKWARD_OUTPUT = 4
    UPDATE_POLICY = 5  # by column block
    UPDATE_VALUE = 6  # by column block
    UPDATE_HEAD = 7


def create_schedule(phases: Sequence[dict[TaskKind, int]]) -> Int64Array:
    """Return rows of (kind, index, tasks that must be complete), given each phase's task counts."""
    rows: list[tuple[int, int, int]] = []
    for phase in phases:
        rows += [(kind, index, len(rows)) for kind in phase for index in range(phase[kind])]
    return np.array(rows, np.int64)


@kernel
def run_tasks(
    schedule: Int64Array,
    counters: Int64Array,
    arrays: tuple[Tables, Inputs, Activations, Targets, UpdateRule],
    scratch_arrays: Scratch,
    is_leader: bool,
) -> bool:
    """Claim and run tasks. `counters` holds the numbers of claimed and of completed tasks.

    Return True once all are claimed or, for the leader, completed; False after waiting too long.
    """
    tables, inputs = as_pointers(arrays[0]), as_pointers(arrays[1])
    activations, targets = as_pointers(arrays[2]), as_pointers(arrays[3])
    rule, scratch = as_pointers(arrays[4]), as_pointers(scratch_arrays)
    claimed = as_pointers(counters)
    completed = offset_pointer(claimed, 1)
    spins = 0
    while spins < _MAX_SPINS:
        task, spins = load_acquire(claimed), spins + 1
        if task == len(schedule):
            if not is_leader or load_acquire(completed) == task:
                return True
            continue
        if load_acquire(completed) < schedule[task, 2]:
            continue
        if not compare_exchange(claimed, task, task + 1):
            continue
        kind, index = schedule[task, 0], schedule[task, 1]
        first = index * SAMPLES_PER_TASK
        end = min(first + SAMPLES_PER_TASK, inputs.sample_count)
        if kind == TaskKind.FORWARD_POLICY:
            passes.forward_policy_block(tables, inputs, activations, scratch, index)
        elif kind == TaskKind.FORWARD_VALUE:
            passes.forward_value_block(tables, inputs, activations, scratch, index)
        elif kind == TaskKind.FORWARD_HEADS:
            passes.forward_heads(tables, inputs, activations, first, end)
            write_optimism_weights(activations, targets, first, end)
        elif kind == TaskKind.UPDATE_POLICY:
            passes.update_policy_block(tables, inputs, activations, scratch, rule, index)
        elif kind == TaskKind.UPDATE_VALUE:
            passes.update_value_block(tables, inputs, activations, scratch, rule, index)
        elif kind == TaskKind.UPDATE_HEAD:
            passes.update_head(tables, inputs, activations, scratch, rule)
        else:
            if kind == TaskKind.LOSS_AND_BACKWARD_OUTPUT:
                write_loss_gradients(inputs, activations, targets, first, end)
            passes.backward_output_layer(tables, activations, first, end)
        fetch_add(completed, 1)
        spins = 0
    return False


@kernel
def export_block(table: Table, block: int, scratch: Scratch, embedding: Float32Array) -> None:
    """Write one column block of `embedding` [row, width], with the factors summed."""
    sums = as_pointers(scratch.embedding)
    sum_factors(as_pointers(table), block, sums)
    for row in range(table.embedding_row_count):
        store_row(as_pointers(embedding), row * table.block_count + block, load_row(sums, row))

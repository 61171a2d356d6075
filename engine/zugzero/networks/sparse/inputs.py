"""A sparse network's training inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero.networks.inputs import PositionBatch
from zugzero.networks.network import Net, get_embedding_tables
from zugzero_games.game import State, compute_row_offsets, features, move_features
from zugzero_games.jit import Int32Array, kernel
from zugzero_games.jit.pointers import as_pointers, get_row_pointers, load_state, offset_pointer


@kernel
def _list_features(
    state_prototype: State,
    positions: PositionBatch,
    offsets: tuple[Int32Array, Int32Array],
    rows: Int32Array,
    counts: Int32Array,
    move_rows: Int32Array,
) -> int:
    """Write `rows` flat, as [sample, n] for the largest count n, and return n."""
    flat_rows, total, max_count = as_pointers(rows), 0, 1
    for sample in range(len(counts)):
        state = load_state(state_prototype, as_pointers(positions.states), sample)
        counts[sample] = features(state, as_pointers(offsets[0]), offset_pointer(flat_rows, total))
        total, max_count = total + counts[sample], max(max_count, counts[sample])
        moves, count = get_row_pointers(positions.moves, sample), positions.move_counts[sample]
        move_features(
            state, moves, count, as_pointers(offsets[1]), get_row_pointers(move_rows, sample)
        )
    for sample in range(len(counts) - 1, -1, -1):  # from the end, so that no source is overwritten
        total -= counts[sample]
        for index in range(counts[sample] - 1, -1, -1):
            flat_rows[sample * max_count + index] = flat_rows[total + index]
    return max_count


class SparseInputBuilder:
    def __init__(self, net: Net, batch_size: int) -> None:
        self._game = game = net.rules
        tables = get_embedding_tables(game, net.architecture)
        feature_sets, move_feature_sets = tables["value"][0], tables["moves"][0]
        self._offsets = (
            compute_row_offsets(game.feature_sets, feature_sets),
            compute_row_offsets(game.move_feature_sets, move_feature_sets),
        )
        self._rows = np.zeros(batch_size * game.max_features, np.int32)
        self._move_rows = np.zeros((batch_size * game.max_moves, len(move_feature_sets)), np.int32)

    def build_inputs(self, positions: PositionBatch, max_moves: int) -> tuple[NDArray[Any], ...]:
        """Return the fields of `SparseInputs`."""
        size = len(positions.states)
        counts = np.empty(size, np.int32)
        move_rows = self._move_rows[: size * max_moves].reshape(size, max_moves, -1)
        width = _list_features(
            self._game.start, positions, self._offsets, self._rows, counts, move_rows
        )
        return (
            self._rows[: size * width].reshape(size, -1),
            counts,
            move_rows,
            positions.move_counts,
        )

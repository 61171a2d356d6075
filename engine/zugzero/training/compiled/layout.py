"""A sparse network's parameters in column blocks.

A block is LANES columns of one table, stored contiguously. It fits in a core's cache, and its
forward pass, gradient and update need no other block, so one thread takes a whole block.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.networks.network import Net, get_embedding_tables
from zugzero.networks.sparse.factors import Parameter, factorize_network
from zugzero.networks.sparse.inference import allocate_aligned
from zugzero.networks.tensor_file import Tensors
from zugzero_games.jit import Float32Array, Int32Array
from zugzero_games.jit.simd import LANES

WEIGHTS, FIRST_MOMENT, SECOND_MOMENT = range(3)  # indices into the first axis of `Table.state`
NO_FACTOR = -1


class Table(NamedTuple):
    """Rows: the bias if there is one, each feature's own weights, then all other parameters."""

    state: Float32Array  # [3, block, row, LANES] weights and the optimizer's moments
    factors: Int32Array  # [embedding row, factor] rows that are added to it, then NO_FACTOR
    segments: Int32Array  # [segment, 3] first row, end row, parameter index
    block_count: int
    row_count: int
    embedding_row_count: int  # the bias and the features
    max_factors: int
    segment_count: int


class Tables(NamedTuple):
    value: Table  # its last rows are `hidden_weight`, transposed
    policy: Table
    moves: Table
    head: Table  # one block: `hidden_bias`, `output_weight` transposed, `output_bias`


class _Segment(NamedTuple):
    parameter: Parameter
    table: str
    rows: slice


class BlockLayout:
    """Owns `tables`, and converts between them and named tensors."""

    def __init__(self, weights: Net) -> None:
        self._factorized = factorize_network(weights)
        self._segments: dict[str, _Segment] = {}
        self._embedding_rows: dict[str, tuple[str, slice]] = {}
        embeddings = get_embedding_tables(weights.rules, weights.architecture)
        tables = {
            table: self._create_table(
                table,
                width // LANES,
                [f"{table}_bias"] * (table != "moves") + [f"{table}.{s.name}" for s in sets],
                ["hidden_weight"] * (table == "value"),
            )
            for table, (sets, width) in embeddings.items()
        }
        head = self._create_table("head", 1, [], ["hidden_bias", "output_weight", "output_bias"])
        self.tables = Tables(**tables, head=head)
        self.parameters = [segment.parameter for segment in self._segments.values()]
        for parameter in self.parameters:
            self.write_parameter(WEIGHTS, parameter.name, parameter.values)

    def _create_table(
        self, table: str, block_count: int, embedding_names: list[str], dense_names: list[str]
    ) -> Table:
        segments, row_count = list[tuple[int, int, int]](), 0

        def add_segment(parameter: Parameter) -> slice:
            nonlocal row_count
            first_row = row_count
            row_count += math.ceil(parameter.values.size / (block_count * LANES))
            segments.append((first_row, row_count, len(self._segments)))
            self._segments[parameter.name] = _Segment(parameter, table, slice(first_row, row_count))
            return slice(first_row, row_count)

        for name in embedding_names:
            self._embedding_rows[name] = table, add_segment(self._factorized[name][0])
        max_factors = max((len(self._factorized[name]) for name in embedding_names), default=1)
        factors = np.full((row_count, max_factors), NO_FACTOR, np.int32)
        for name in embedding_names:
            own, *shared = self._factorized[name]
            for index, factor in enumerate(shared):
                rows = np.r_[add_segment(factor)].reshape(factor.values.shape[:-1])
                column = np.broadcast_to(rows, own.values.shape[:-1]).ravel()
                factors[self._embedding_rows[name][1], index] = column
        for name in dense_names:
            add_segment(self._factorized[name][0])
        return Table(
            state=allocate_aligned((3, block_count, row_count, LANES), np.float32),
            factors=factors,
            segments=np.array(segments, np.int32),
            block_count=block_count,
            row_count=row_count,
            embedding_row_count=len(factors),
            max_factors=max_factors,
            segment_count=len(segments),
        )

    def _get_view(self, slot: int, name: str) -> NDArray[Any]:
        """Return a view of `state[slot]` that has a parameter's elements in row-major order."""
        parameter, table, rows = self._segments[name]
        view: NDArray[Any] = getattr(self.tables, table).state[slot, :, rows]
        if table == "head":
            return view.reshape(-1)[: parameter.values.size].reshape(parameter.values.T.shape).T
        return view.transpose((0, 2, 1) if name == "dense.hidden_weight" else (1, 0, 2))

    def read_parameter(self, slot: int, name: str) -> Float32Array:
        """Return a copy of a parameter's weights, or of one of its moments."""
        shape = self._segments[name].parameter.values.shape
        return self._get_view(slot, name).copy().reshape(shape)

    def write_parameter(self, slot: int, name: str, values: Float32Array) -> None:
        view = self._get_view(slot, name)
        view[:] = values.reshape(view.shape)

    def collect_tensors(self, embeddings: dict[str, Float32Array]) -> Tensors:
        """Return a network file's tensors, given each table's summed rows [row, width]."""
        tensors = {
            name: embeddings[table][rows.start if name.endswith("_bias") else rows]
            for name, (table, rows) in self._embedding_rows.items()
        }
        for name in self._factorized.keys() - tensors.keys():
            (parameter,) = self._factorized[name]
            tensors[name] = self.read_parameter(WEIGHTS, parameter.name)
        return tensors

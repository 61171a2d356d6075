"""A sparse net's forward pass in NumPy, with interpreted features. It needs no compilation."""

from collections.abc import Sequence

import numpy as np

from zugzero.networks.network import Net
from zugzero.networks.sparse.inference import LEAK, ONE, Int16Array, quantize_network
from zugzero_games.game import features, move_features
from zugzero_games.jit import Float32Array, Int32Array
from zugzero_games.jit.interpreter import call_interpreted
from zugzero_games.position import Position


def _softmax(logits: Float32Array) -> Float32Array:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(weights / weights.sum(-1, keepdims=True), np.float32)


def _sum_embeddings(table: Int16Array, row_lists: Sequence[Int32Array]) -> Float32Array:
    starts = np.cumsum([0, *map(len, row_lists[:-1])])
    sums = np.add.reduceat(table[np.concatenate(row_lists)], starts, dtype=np.float32)
    return np.asarray(sums / ONE, np.float32)


class NumpyEvaluator:
    def __init__(self, net: Net) -> None:
        self._game, self._quantized = net.rules, quantize_network(net)
        self._hidden_weight = net.tensors["hidden_weight"]

    def list_features(self, position: Position) -> Int32Array:
        """Return the embedding rows of the bias and of each active feature."""
        rows = np.zeros(1 + self._game.max_features, np.int32)
        count = call_interpreted(features, position.state, self._quantized.offsets, rows[1:])
        return rows[: 1 + count]

    def compute_values(self, row_lists: Sequence[Int32Array]) -> Float32Array:
        """Return the value for the side to move, for each result of `list_features`."""
        net = self._quantized
        inputs = (
            _sum_embeddings(net.value_embedding, row_lists)[:, : net.value_width].clip(0, 1) ** 2
        )
        units = inputs @ self._hidden_weight + net.hidden_bias
        wdl = _softmax(
            np.maximum(units, LEAK * units) @ net.output_weight[1:] + net.output_weight[0]
        )
        return wdl[:, 0] - wdl[:, 2]

    def compute_priors(self, position: Position) -> Float32Array:
        """Return the probability of each of `position.legal_moves`."""
        net, moves = self._quantized, np.array(position.legal_moves, np.uint16)
        rows = np.zeros((len(moves), net.rows_per_move), np.int32)
        call_interpreted(
            move_features, position.state, moves, len(moves), net.move_offsets, rows.reshape(-1)
        )
        units = _sum_embeddings(net.policy_embedding, [self.list_features(position)])[0].clip(-1, 1)
        return _softmax(_sum_embeddings(net.move_embedding, list(rows)) @ units)

"""The search's compiled sparse net, called on a batch of positions."""

import numpy as np

from zugzero.networks.inputs import PositionBatch
from zugzero.networks.network import Net
from zugzero.networks.sparse.inference import (
    SparseEvaluator,
    allocate_thread_buffers,
    quantize_network,
)
from zugzero.search.evaluators import evaluate_state, score_moves
from zugzero_games.bits import to_int64
from zugzero_games.game import State
from zugzero_games.jit import Float32Array, kernel
from zugzero_games.jit.pointers import as_pointers, get_row_pointers, load_state


@kernel
def _evaluate_states(
    state_prototype: State,
    evaluator: SparseEvaluator,
    positions: PositionBatch,
    values: Float32Array,
    logits: Float32Array,
) -> None:
    net, states = as_pointers(evaluator), as_pointers(positions.states)
    for sample, move_count in enumerate(positions.move_counts):
        state = load_state(state_prototype, states, sample)
        values[sample] = evaluate_state(net, state, states, 0)[0]  # a net ignores the keys
        moves = get_row_pointers(positions.moves, sample)
        score_moves(net, state, moves, to_int64(move_count), get_row_pointers(logits, sample))


def evaluate_sparse_batch(net: Net, positions: PositionBatch) -> tuple[Float32Array, Float32Array]:
    """Return the values [sample], and the logits of `positions.moves` [sample, move]."""
    evaluator = allocate_thread_buffers(quantize_network(net), net.rules)
    values = np.zeros(len(positions.moves), np.float32)
    logits = np.zeros(positions.moves.shape, np.float32)
    _evaluate_states(net.rules.start, evaluator, positions, values, logits)
    return values, logits

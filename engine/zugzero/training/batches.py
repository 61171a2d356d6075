"""AlphaZero's training batches: replay rows as inputs and targets, under random symmetries."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.networks.family import get_family
from zugzero.networks.inputs import PositionBatch
from zugzero.networks.network import Net
from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.training.replay import ReplayBuffer, ReplayRows, ReturnParameters, compute_return
from zugzero_games.bits import to_int64
from zugzero_games.game import State, legal_moves, transform, transform_move
from zugzero_games.jit import Float32Array, Int64Array, MoveArray, kernel
from zugzero_games.jit.pointers import as_pointers, get_row_pointers, load_state, store_state

UNLISTED = -1.0  # in a policy target: a move that shares the probability that listed moves leave
_SHORT_TERM_LAMBDA = 0.75
# Small batches are built several at a time, to spread the cost of the Python calls.
_MIN_SAMPLES_PER_CALL, _MAX_BATCHES_PER_CALL = 4096, 4


class AlphaZeroBatch(NamedTuple):
    inputs: tuple[NDArray[Any], ...]  # what the network's module takes
    policies: Float32Array  # [sample, legal move]; 0 past the last legal move
    is_legal: NDArray[np.bool_]  # [sample, legal move]
    values: Float32Array
    near_values: Float32Array  # returns over the next few plies, which have less variance
    drawn: Float32Array  # 1 if the game was drawn, else 0
    weights: Float32Array  # of importance sampling

    def select_samples(self, samples: slice) -> AlphaZeroBatch:
        """Return a view of some samples."""
        inputs = tuple(array[samples] for array in self.inputs)
        targets: list[Any] = [array[samples] for array in self[1:]]
        return AlphaZeroBatch(inputs, *targets)


class _Targets(NamedTuple):
    """A copy of the replay's targets, so that the slow work needs no lock."""

    policy_moves: MoveArray  # [sample, rank]
    policy_weights: NDArray[np.uint16]  # [sample, rank]
    values: Float32Array
    near_values: Float32Array
    drawn: Float32Array


@kernel
def _copy_targets(
    ring: ReplayRows, rows: Int64Array, parameters: ReturnParameters, targets: _Targets
) -> None:
    discount, td_lambda, td_steps = parameters
    short_term = ReturnParameters(discount, min(td_lambda, _SHORT_TERM_LAMBDA), td_steps)
    for sample, row in enumerate(rows):
        for rank in range(ring.policy_moves.shape[1]):
            targets.policy_moves[sample, rank] = ring.policy_moves[row, rank]
            targets.policy_weights[sample, rank] = ring.policy_weights[row, rank]
        targets.values[sample] = compute_return(ring, row, parameters)
        targets.near_values[sample] = compute_return(ring, row, short_term)
        last_row = (row + ring.remaining_plies[row]) % len(ring.moves)
        targets.drawn[sample] = ring.values[last_row] == 0


@kernel
def _transform_positions(
    state_prototype: State, positions: PositionBatch, targets: _Targets
) -> int:
    """Apply the symmetries to the states and the policies, and list the legal moves.

    Return the largest number of legal moves.
    """
    max_count = 1
    for sample, symmetry in enumerate(positions.symmetries):
        original = load_state(state_prototype, get_row_pointers(positions.frames, sample), 0)
        state = transform(original, symmetry)
        store_state(state, as_pointers(positions.states), sample)
        count = legal_moves(state, get_row_pointers(positions.moves, sample))
        positions.move_counts[sample], max_count = count, max(max_count, count)
        for rank in range(targets.policy_moves.shape[1]):
            if targets.policy_weights[sample, rank]:
                move = to_int64(targets.policy_moves[sample, rank])
                targets.policy_moves[sample, rank] = transform_move(original, move, symmetry)
    return max_count


@kernel
def _write_policies(
    positions: PositionBatch, targets: _Targets, policies: Float32Array, is_legal: NDArray[np.bool_]
) -> None:
    for sample, count in enumerate(positions.move_counts):
        moves, policy = (
            get_row_pointers(positions.moves, sample),
            get_row_pointers(policies, sample),
        )
        for index in range(policies.shape[1]):
            policy[index] = UNLISTED if index < count else 0.0
            is_legal[sample, index] = index < count
        for rank in range(min(targets.policy_moves.shape[1], count)):
            move = targets.policy_moves[sample, rank]
            weight = np.float32(targets.policy_weights[sample, rank] / POLICY_WEIGHT_SCALE)
            for index in range(count if weight else 0):
                policy[index] = weight if moves[index] == move else policy[index]


class AlphaZeroBatchBuilder:
    """One thread's buffers. A batch is valid until the builder's next call."""

    def __init__(self, replay: ReplayBuffer, net: Net, batch_size: int) -> None:
        self._replay, self._game = replay, net.rules
        self._batch_size, self._pending = batch_size, list[AlphaZeroBatch]()
        capacity = batch_size * min(
            max(_MIN_SAMPLES_PER_CALL // batch_size, 1), _MAX_BATCHES_PER_CALL
        )
        self._input_builder = get_family(net.architecture).create_input_builder(net, capacity)
        self._moves = np.zeros((capacity, net.rules.max_moves), np.uint16)
        self._policies = np.zeros(self._moves.size, np.float32)

    def sample_batch(self, rng: np.random.Generator) -> AlphaZeroBatch:
        """Return `batch_size` random positions."""
        if not self._pending:
            batch, size = self._sample_positions(rng), self._batch_size
            starts = range(0, len(self._moves), size)
            self._pending = [batch.select_samples(slice(start, start + size)) for start in starts]
        return self._pending.pop()

    def _sample_positions(self, rng: np.random.Generator) -> AlphaZeroBatch:
        symmetries = rng.integers(self._game.symmetries, size=len(self._moves))
        with self._replay.lock.acquire_shared():
            rows, weights = self._replay.sample_indices(len(self._moves), rng)
            positions, targets = self._copy_rows(rows, symmetries)
        return self._create_batch(positions, targets, weights)

    def build_batch(self, rows: Int64Array) -> AlphaZeroBatch:
        """Return at most `batch_size` given rows, with no symmetry applied."""
        positions, targets = self._copy_rows(rows, np.zeros_like(rows))
        return self._create_batch(positions, targets, np.ones(len(rows), np.float32))

    def _copy_rows(
        self, rows: Int64Array, symmetries: Int64Array
    ) -> tuple[PositionBatch, _Targets]:
        """Return what a batch needs of the replay. This is all that needs its lock."""
        replay, size = self._replay, len(rows)
        policies = np.empty((2, size, replay.ring.policy_moves.shape[1]), np.uint16)
        targets = _Targets._make([*policies, *np.empty((3, size), np.float32)])
        _copy_targets(replay.ring, rows, replay.return_parameters, targets)
        frames, ages = replay.get_history(rows)
        states, counts = np.empty_like(frames[:, 0]), np.empty(size, np.int32)
        return PositionBatch(frames, ages, symmetries, states, self._moves[:size], counts), targets

    def _create_batch(
        self, positions: PositionBatch, targets: _Targets, weights: Float32Array
    ) -> AlphaZeroBatch:
        max_moves = _transform_positions(self._game.start, positions, targets)
        policies = self._policies[: len(weights) * max_moves].reshape(-1, max_moves)
        is_legal = np.empty(policies.shape, bool)
        _write_policies(positions, targets, policies, is_legal)
        inputs = self._input_builder.build_inputs(positions, max_moves)
        return AlphaZeroBatch(inputs, policies, is_legal, *targets[2:], weights)

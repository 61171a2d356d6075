"""MuZero's training batches: sequences of replay rows, under random symmetries."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.config.schema import Config
from zugzero.networks.support import Support
from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.training.replay import ReplayBuffer, ReplayRows, ReturnParameters, compute_return
from zugzero_games.jit import Float32Array, Int32Array, Int64Array, kernel

type BoolArray = NDArray[np.bool_]


class MuZeroBatch(NamedTuple):
    """Step 0 is the observed position. Values and rewards are fractional bin indices."""

    observations: NDArray[np.uint8 | np.float32]  # [sample, ...]
    actions: Int64Array  # [step - 1, sample]
    policy_actions: Int64Array  # [step, sample, rank]
    policies: Float32Array  # [step, sample, rank]; all 0 where there is no target
    values: Float32Array  # [step, sample]
    has_value: BoolArray  # [step, sample]
    rewards: Float32Array  # [step - 1, sample]
    has_reward: BoolArray  # [step - 1, sample]
    is_extra_turn: BoolArray  # [step - 1, sample] whether the same player moves next
    is_played: BoolArray  # [step - 1, sample] False for a random action after the episode's end
    weights: Float32Array  # [sample] of importance sampling

    def select_samples(self, samples: slice) -> MuZeroBatch:
        """Return a view of `samples`."""
        sequences = [array[:, samples] for array in self[1:-1]]
        return MuZeroBatch._make([self.observations[samples], *sequences, self.weights[samples]])


@kernel
def _write_sequences(
    ring: ReplayRows,
    first_rows: Int64Array,
    symmetries: Int64Array,
    action_indices: Int32Array,
    parameters: ReturnParameters,
    batch: MuZeroBatch,
) -> None:
    """Write the fields that have a step axis. `batch.actions` holds random move codes on entry.

    A terminal state is absorbing under those moves, and a truncation has no later targets.
    """
    for sample, first_row in enumerate(first_rows):
        remaining_plies, is_terminal = ring.remaining_plies[first_row], ring.is_terminal[first_row]
        symmetry = symmetries[sample]
        for step in range(len(batch.values)):
            row = (first_row + min(step, remaining_plies)) % len(ring.moves)
            for rank in range(ring.policy_moves.shape[1]):
                action = action_indices[symmetry, ring.policy_moves[row, rank]]
                probability = ring.policy_weights[row, rank] / POLICY_WEIGHT_SCALE
                batch.policy_actions[step, sample, rank] = action
                batch.policies[step, sample, rank] = probability
            is_final = step == remaining_plies or (step > remaining_plies and is_terminal)
            batch.values[step, sample] = compute_return(ring, row, parameters)
            batch.has_value[step, sample] = is_final or ring.policy_weights[row, 0] > 0
            if step < len(batch.actions):
                is_played = step < remaining_plies
                move = ring.moves[row] if is_played else batch.actions[step, sample]
                batch.actions[step, sample] = action_indices[symmetry, move]
                batch.rewards[step, sample] = ring.rewards[row]
                batch.has_reward[step, sample] = is_played or is_terminal
                batch.is_extra_turn[step, sample] = ring.signs[row] > 0
                batch.is_played[step, sample] = is_played


class MuZeroBatchBuilder:
    """Implements `BatchBuilder`."""

    def __init__(self, replay: ReplayBuffer, config: Config) -> None:
        self._replay, self._settings = replay, config.training
        self._support = Support(config.network)

    def sample_batch(self, rng: np.random.Generator) -> MuZeroBatch:
        """Return `batch_size` random sequences."""
        replay = self._replay
        with replay.lock.acquire_shared():
            rows, weights = replay.sample_indices(self._settings.batch_size, rng)
            symmetries = rng.integers(len(replay.encoder.actions), size=len(rows))
            return self.build_batch(rows, symmetries, weights, rng)

    def build_batch(
        self,
        first_rows: Int64Array,
        symmetries: Int64Array,
        weights: Float32Array,
        rng: np.random.Generator,
    ) -> MuZeroBatch:
        """Return the sequences of `unroll` actions that start at `first_rows`."""
        replay, encoder = self._replay, self._replay.encoder
        action_shape = self._settings.unroll, len(first_rows)
        state_shape = self._settings.unroll + 1, len(first_rows)
        policy_shape = *state_shape, replay.ring.policy_moves.shape[1]
        random_moves = encoder.moves.take(rng.integers(len(encoder.moves), size=action_shape))
        batch = MuZeroBatch(
            observations=encoder.encode_frames(*replay.get_history(first_rows), symmetries),
            actions=random_moves.astype(np.int64),
            policy_actions=np.empty(policy_shape, np.int64),
            policies=np.empty(policy_shape, np.float32),
            values=np.empty(state_shape, np.float32),
            has_value=np.empty(state_shape, bool),
            rewards=np.empty(action_shape, np.float32),
            has_reward=np.empty(action_shape, bool),
            is_extra_turn=np.empty(action_shape, bool),
            is_played=np.empty(action_shape, bool),
            weights=weights,
        )
        _write_sequences(
            replay.ring, first_rows, symmetries, encoder.actions, replay.return_parameters, batch
        )
        return batch._replace(
            values=self._support.compute_bin_positions(batch.values),
            rewards=self._support.compute_bin_positions(batch.rewards),
        )

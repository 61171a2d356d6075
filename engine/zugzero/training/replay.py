"""The newest games in memory, with a row for each ply and one for each game's end."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.config.schema import Config
from zugzero.search.multi_root import PolicyOutput
from zugzero.selfplay.trajectories import Trajectories
from zugzero.training.shared_lock import SharedLock
from zugzero_games import InputError
from zugzero_games.bits import mix_bits, shift_down, to_int64
from zugzero_games.encoding import Frames, ObservationEncoder
from zugzero_games.game import Game, State, compute_value_sign, legal_moves, play
from zugzero_games.jit import Float32Array, Int64Array, MoveArray, inline, kernel
from zugzero_games.jit.pointers import as_pointers, store_state

MAX_FRAME_BYTES = 1 << 30  # of a task's observations
_MAX_DISTANCE = 65_535  # in plies, which are stored as uint16
_MIN_RETURN_WEIGHT = 1e-3  # terms of a return that weigh less are dropped
_CANDIDATES_PER_SAMPLE = 4  # in a prioritized batch
_MIN_PRIORITY = 0.01  # as a fraction of the mean


class ReplayRows(NamedTuple):
    """A ring buffer. A game's last row has its result as a value, and no move."""

    moves: MoveArray
    rewards: Float32Array  # for the player who makes the move
    values: Float32Array
    signs: NDArray[np.int8]  # -1 if the next row's value is for the other player, else 1
    ages: NDArray[np.uint16]  # plies since the game's first row
    remaining_plies: NDArray[np.uint16]  # until its last row
    is_terminal: NDArray[np.bool_]  # whether that row ends the episode, and is not a truncation
    policy_moves: MoveArray  # [row, rank]
    policy_weights: NDArray[np.uint16]  # [row, rank]


class ReturnParameters(NamedTuple):
    discount: float
    td_lambda: float
    td_steps: int


@kernel
def _replay_games(
    start: State, lengths: Int64Array, rows: ReplayRows, moves: MoveArray, states: Int64Array
) -> bool:
    """Write the state and the sign of each row. Return whether every move was legal."""
    row = 0
    for length in lengths:
        state = start
        for _ in range(length):
            is_legal = False
            for index in range(legal_moves(state, as_pointers(moves))):
                is_legal |= moves[index] == rows.moves[row]
            if not is_legal:
                return False
            store_state(state, as_pointers(states), row)
            next_state = play(state, to_int64(rows.moves[row]))
            rows.signs[row] = compute_value_sign(state, next_state)
            state, row = next_state, row + 1
        store_state(state, as_pointers(states), row)
        row += 1
    return True


@inline
def compute_return(ring: ReplayRows, row: int, parameters: ReturnParameters) -> float:
    """Return the TD(lambda) return, truncated after `td_steps`. Lambda 1 gives n-step returns."""
    discount, td_lambda, td_steps = parameters
    total, weight = 0.0, 1.0
    for _ in range(min(td_steps, ring.remaining_plies[row])):
        if ring.policy_weights[row, 0]:
            total += weight * (1 - td_lambda) * ring.values[row]
            weight *= td_lambda
        total += weight * ring.rewards[row]
        weight *= discount * ring.signs[row]
        row = row + 1 if row + 1 < len(ring.moves) else 0
        if abs(weight) < _MIN_RETURN_WEIGHT:
            break
    return total + weight * float(ring.values[row])


@kernel
def _compute_returns(
    ring: ReplayRows, rows: Int64Array, parameters: ReturnParameters, returns: Float32Array
) -> None:
    for sample in range(len(rows)):
        returns[sample] = compute_return(ring, rows[sample], parameters)


@kernel
def _sample_uniformly(
    ring: ReplayRows, end: int, span: int, has_dynamics: bool, counter: int, rows: Int64Array
) -> None:
    """Fill `rows` from the `span` rows before serial number `end`; `counter` seeds the hash.

    A dynamics model can start from any move, because it learns from where the move leads.
    """
    count = 0
    while count < len(rows):
        counter += 1
        row = (end - 1 - shift_down(mix_bits(counter), 1) % span) % len(ring.moves)
        rows[count] = row
        count += (ring.remaining_plies[row] if has_dynamics else ring.policy_weights[row, 0]) > 0


class ReplayBuffer:
    """One thread adds games. Any thread may reanalyse, or read while it shares `lock`."""

    def __init__(self, encoder: ObservationEncoder, config: Config) -> None:
        settings, task = config.training, encoder.task
        self.encoder, self._settings = encoder, settings
        self._has_dynamics = config.network.dynamics
        self._game = task if isinstance(task, Game) else None
        self.return_parameters = ReturnParameters(
            settings.discount, settings.td_lambda, settings.td_steps
        )
        self.capacity = capacity = settings.replay_capacity
        if not self._game:
            frame_bytes = math.prod(encoder.frame_shape) * encoder.frame_dtype.itemsize
            self.capacity = capacity = min(capacity, MAX_FRAME_BYTES // frame_bytes)
        top_k = min(config.selfplay.policy_top_k, task.max_moves)
        self.frames = np.zeros((capacity, *encoder.frame_shape), encoder.frame_dtype)
        scalars: Any = (np.zeros(capacity, dtype) for dtype in "HffbHH?")
        self.ring = ReplayRows._make([*scalars, *np.zeros((2, capacity, top_k), np.uint16)])
        self.row_count = self.position_count = 0  # added so far; a position has a policy target
        self.window = capacity  # the number of newest positions that are sampled
        self.lock, self._reanalysis_cursor = SharedLock(), 0

    def _create_rows(self, trajectories: Trajectories) -> ReplayRows:
        sizes = trajectories.lengths + 1
        ends = np.cumsum(sizes) - 1
        count = ends[-1] + 1
        rows = ReplayRows._make(np.zeros((count, *f.shape[1:]), f.dtype) for f in self.ring)
        remaining = np.repeat(ends, sizes) - np.arange(count)
        plies = np.flatnonzero(remaining)
        rows.signs[:] = 1
        rows.remaining_plies[:] = np.minimum(remaining, _MAX_DISTANCE)
        rows.ages[:] = np.minimum(np.repeat(trajectories.lengths, sizes) - remaining, _MAX_DISTANCE)
        rows.moves[plies], rows.values[plies] = trajectories.moves, trajectories.values
        top_k = min(rows.policy_moves.shape[1], trajectories.policy_moves.shape[1])
        rows.policy_moves[plies, :top_k] = trajectories.policy_moves[:, :top_k]
        rows.policy_weights[plies, :top_k] = trajectories.policy_weights[:, :top_k]
        rows.values[ends] = trajectories.results
        if not self._game:
            rows.rewards[plies] = trajectories.rewards
            rows.is_terminal[:] = np.repeat(trajectories.ended, sizes)
        return rows

    def _restore_frames(self, trajectories: Trajectories, rows: ReplayRows) -> Frames:
        """Return the frame of each of `rows`. In a game, also write their signs."""
        encoder, game = self.encoder, self._game
        frames = np.empty((len(rows.moves), *encoder.frame_shape), encoder.frame_dtype)
        if game:
            lengths, moves = trajectories.lengths.astype(np.int64), np.empty(game.max_moves, "H")
            is_valid = _replay_games(game.start, lengths, rows, moves, frames)
        elif is_valid := trajectories.frames.size == frames.nbytes:
            frames = trajectories.frames.view(encoder.frame_dtype).reshape(frames.shape)
        max_code = max(rows.moves.max(), trajectories.policy_moves.max(initial=0))
        if not is_valid or max_code >= encoder.actions.shape[1]:
            raise InputError("a stored game has an illegal move: delete the run's replay directory")
        return frames

    def add(self, trajectories: Trajectories) -> None:
        """Append games, overwriting the oldest rows. Raise InputError on an illegal move."""
        rows = self._create_rows(trajectories)
        frames = self._restore_frames(trajectories, rows)
        if self._game and self._has_dynamics:  # the result becomes the last move's reward
            ends = np.flatnonzero(rows.remaining_plies == 0)
            rows.rewards[ends - 1] = rows.signs[ends - 1] * trajectories.results
            rows.values[ends], rows.is_terminal[:] = 0, True
        count = min(len(frames), self.capacity)
        start = (self.row_count + len(frames) - count) % self.capacity
        split = min(count, self.capacity - start)
        with self.lock.acquire_exclusive():
            for field, values in zip([self.frames, *self.ring], [frames, *rows], strict=True):
                field[start : start + split] = values[-count:][:split]
                field[: count - split] = values[-count:][split:]
            self.row_count += len(frames)
            self.position_count += trajectories.position_count

    def _count_window_rows(self) -> int:
        """The oldest rows are excluded, since their history may have been overwritten."""
        row_count = self.window * self.row_count // max(self.position_count, 1)
        return min(row_count, self.row_count, self.capacity - self.encoder.history)

    def has_policy_target(self, rows: Int64Array) -> NDArray[np.bool_]:
        has_target: NDArray[np.bool_] = self.ring.policy_weights[rows, 0] > 0
        return has_target

    def list_positions(self) -> Int64Array:
        """Return every stored row that has a policy target."""
        return np.flatnonzero(self.ring.policy_weights[: self.row_count, 0])

    def compute_returns(self, rows: Int64Array) -> Float32Array:
        """Return the value targets of `rows`, which may have any shape."""
        returns = np.empty(rows.size, np.float32)
        _compute_returns(self.ring, rows.ravel(), self.return_parameters, returns)
        return returns.reshape(rows.shape)

    def get_history(self, rows: Int64Array) -> tuple[Frames, Int64Array]:
        """Return the frames and ages of `rows`, as an `ObservationEncoder` takes them."""
        ages = self.ring.ages.take(rows).astype(np.int64)
        steps = np.minimum(np.arange(self.encoder.history), ages[:, None])
        return self.frames.take(rows[:, None] - steps, 0), ages

    def _sample_uniformly(self, count: int, rng: np.random.Generator) -> Int64Array:
        rows, span, seed = np.empty(count, np.int64), self._count_window_rows(), rng.integers(2**62)
        _sample_uniformly(self.ring, self.row_count, span, self._has_dynamics, int(seed), rows)
        return rows

    def sample_indices(
        self, count: int, rng: np.random.Generator
    ) -> tuple[Int64Array, Float32Array]:
        """Return `count` rows and their importance-sampling weights.

        A priority is the distance from a search's value to its target. It is computed for a
        uniform sample of candidates, so none is stored or becomes stale.
        """
        settings = self._settings
        if not settings.priority_alpha:
            return self._sample_uniformly(count, rng), np.ones(count, np.float32)
        rows = self._sample_uniformly(_CANDIDATES_PER_SAMPLE * count, rng)
        errors = np.abs(self.compute_returns(rows) - self.ring.values[rows])
        errors *= self.has_policy_target(rows)
        priorities = (errors + (_MIN_PRIORITY * errors.mean() + 1e-9)) ** settings.priority_alpha
        indices = rng.choice(len(rows), count, p=priorities / priorities.sum())
        weights = priorities[indices] ** -settings.priority_beta
        return rows[indices], (weights / weights.mean()).astype(np.float32)

    def select_reanalysis_positions(self, count: int) -> tuple[Int64Array, Frames, Int64Array]:
        """Return the serial numbers, frames and ages of up to `count` positions to search again.

        The window is scanned from new to old, so a target is updated after those it depends on.
        """
        with self.lock.acquire_exclusive():
            window_start = self.row_count - self._count_window_rows()
            if self._reanalysis_cursor <= window_start:
                self._reanalysis_cursor = self.row_count
            oldest = max(self._reanalysis_cursor - 2 * count, window_start)
            serials = np.arange(self._reanalysis_cursor - 1, oldest - 1, -1)
            rows = serials % self.capacity
            is_truncated = (self.ring.remaining_plies[rows] == 0) & ~self.ring.is_terminal[rows]
            selected = serials[self.has_policy_target(rows) | is_truncated][:count]
            self._reanalysis_cursor = int(selected[-1]) if len(selected) == count else oldest
            return selected, *self.get_history(selected % self.capacity)

    def update_targets(self, serials: Int64Array, policy_output: PolicyOutput) -> None:
        """Store new search results for those of `serials` that have not been overwritten."""
        with self.lock.acquire_exclusive():
            is_stored = serials >= self.row_count - self.capacity
            self.ring.values[serials[is_stored] % self.capacity] = policy_output.values[is_stored]
            is_stored &= self.has_policy_target(serials % self.capacity)
            rows = serials[is_stored] % self.capacity
            self.ring.policy_moves[rows] = policy_output.policy_moves[is_stored]
            self.ring.policy_weights[rows] = policy_output.policy_weights[is_stored]

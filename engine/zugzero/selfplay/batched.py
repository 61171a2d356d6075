"""Self-play with batched inference: many episodes at once, and MuZero Reanalyze beside them."""

import time
from collections.abc import Iterator, Sequence

import numpy as np

from zugzero.config.schema import SelfPlaySettings
from zugzero.search.batch_evaluator import BatchEvaluator
from zugzero.search.multi_root import PolicyOutput
from zugzero.selfplay.batched_games import BatchedGames
from zugzero.selfplay.batched_tasks import BatchedTasks
from zugzero.selfplay.episode_plan import NO_OPPONENT, create_episode_rules
from zugzero.selfplay.reanalysis import ReanalysisSource
from zugzero.selfplay.trajectories import SelfPlayResult, concatenate_results
from zugzero_games.encoding import Task
from zugzero_games.game import Game
from zugzero_games.jit import Int64Array

_MAX_CALL_SECONDS = 0.2  # a slow network's round takes several calls, so that a worker can stop
_MIN_REANALYSIS_POSITIONS = 256  # in the replay buffer
_GPU_LEAVES = 4096  # in one batch from each of the threads together
_MIN_GPU_BATCH_SIZE = 256
_MAX_GPU_BATCH_MOVES = 1 << 19  # batch size x `max_moves`; it limits the memory of the trees


def compute_gpu_batch_size(task: Task, settings: SelfPlaySettings, thread_count: int) -> int:
    """Return the size of each worker's batches when `thread_count` workers share a GPU.

    It is a power of two, because the backend pads a batch to one.
    """
    size = min(_GPU_LEAVES // thread_count, _MAX_GPU_BATCH_MOVES // task.max_moves)
    return 1 << (max(size, settings.batch, _MIN_GPU_BATCH_SIZE) - 1).bit_length()


class BatchedSelfPlayWorker:
    """A round is one move in each episode. On a GPU, two groups of episodes alternate."""

    def __init__(
        self,
        net: BatchEvaluator,
        settings: SelfPlaySettings,
        seed: np.random.SeedSequence,
        replay: ReanalysisSource | None = None,
        game_count: int | None = None,
        thread_count: int = 1,
    ) -> None:
        """The parameters are those of `create_worker`."""
        self._rng, self._simulation_count = np.random.default_rng(seed), settings.simulations
        task, has_dynamics = net.encoder.task, net.latent_size > 0
        rules = create_episode_rules(
            settings, has_dynamics, int(self._rng.integers(2**62)), game_count
        )
        group_count, slot_count = 1, settings.batch
        if net.is_on_gpu:
            group_count, slot_count = 2, 2 * compute_gpu_batch_size(task, settings, thread_count)
        slot_count = max(min(slot_count, rules.game_count), 1)
        self._replay = replay if has_dynamics else None
        reanalysis_fraction = settings.reanalyse if self._replay else 0.0
        self._episode_count = max(round(slot_count * (1 - reanalysis_fraction)), 1)
        sizes = self._episode_count, slot_count, group_count
        self._search = (
            BatchedGames(net, task, settings, rules, *sizes)
            if isinstance(task, Game)
            else BatchedTasks(net, task, settings, rules, *sizes)
        )
        self._round: Iterator[int] | None = None  # the one in flight
        self._reanalysed_count = 0

    def _load_stored_positions(self) -> Int64Array:
        """Fill the slots after the episodes' from the replay buffer; return the serial numbers."""
        search, first_slot, replay = self._search, self._episode_count, self._replay
        count = len(search.frames) - first_slot
        if not (replay and count and replay.position_count >= _MIN_REANALYSIS_POSITIONS):
            return np.zeros(0, np.int64)
        serials, frames, ages = replay.select_reanalysis_positions(count)
        slots = slice(first_slot, first_slot + len(serials))
        search.frames[slots], search.roots.ages[slots] = frames, ages
        search.slots.is_sampled[slots] = True
        return serials

    def _run_round(self, net: BatchEvaluator, past: Sequence[BatchEvaluator]) -> Iterator[int]:
        search, serials = self._search, self._load_stored_positions()
        movers = np.append(search.begin_round(len(past)), np.full(len(serials), NO_OPPONENT))
        for mover in range(NO_OPPONENT, movers.max() + 1):
            if len(slots := np.flatnonzero(movers == mover)):
                evaluator = past[mover] if 0 <= mover < len(past) else net
                yield from search.search_roots(evaluator, slots, self._rng)
        self._reanalysed_count = len(serials)
        if self._replay and len(serials):
            stored = slice(self._episode_count, len(movers))
            policy_output = PolicyOutput._make(field[stored] for field in search.policy_output)
            self._replay.update_targets(serials, policy_output)

    def play(
        self, net: BatchEvaluator, past: Sequence[BatchEvaluator], simulation_count: int = 0
    ) -> SelfPlayResult:
        """Play one round, or part of one. Games are returned only at the end of a round, so the
        clock does not affect a run. A round keeps the arguments of the call that began it.
        """
        if self._round is None:
            self._search.set_simulation_count(simulation_count or self._simulation_count)
            self._round = self._run_round(net, past)
        total, deadline = 0, time.monotonic() + _MAX_CALL_SECONDS
        for count in self._round:
            total += count
            if time.monotonic() > deadline:
                return SelfPlayResult(None, total)
        self._round, result = None, concatenate_results(self._search.end_round())
        return result._replace(simulation_count=total, reanalysed_count=self._reanalysed_count)

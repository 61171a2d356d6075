"""What accompanies the training loop without affecting it: snapshots and rating matches."""

import functools
import threading
from collections.abc import Callable

from zugzero.networks.evaluators import InferenceNetwork
from zugzero.networks.network import Net
from zugzero.training.checkpoint import RunDirectory, RunState
from zugzero.training.rating import RatingResult, RatingWorker
from zugzero.training.snapshot_matches import SnapshotTournament
from zugzero.training.snapshots import add_snapshot, is_snapshot_due
from zugzero_games.game import Game

type BackgroundJob = Callable[[threading.Event], None]  # runs until the event is set


class StrengthMonitor:
    """Keeps snapshots of the net that `get_network` returns and, in a board game, rates it."""

    def __init__(
        self, run: RunDirectory, state: RunState, get_network: Callable[[], Net], thread_count: int
    ) -> None:
        self._run, self._state, self._get_network = run, state, get_network
        self._thread_count = thread_count
        self._rating_worker: RatingWorker | None = None

    def create_jobs(self, latest: InferenceNetwork, device: str | None) -> list[BackgroundJob]:
        """Return the jobs that play the rating matches, compiled: none if there are no matches."""
        net = self._get_network()
        if not (self._state.config.training.rating_matches and isinstance(net.game, Game)):
            return []
        self._rating_worker = self._rating_worker or RatingWorker(net)
        tournament = SnapshotTournament(self._run, self._state, net, self._thread_count, device)
        return [
            functools.partial(self._rating_worker.run, self._get_network),
            functools.partial(tournament.run, latest=latest),
        ]

    def take_snapshot_if_due(self) -> None:
        if is_snapshot_due(self._state):
            add_snapshot(self._run, self._state, self._get_network())

    def take_rating_results(self) -> list[RatingResult]:
        """Return the results against fixed opponents that have arrived since the last call."""
        worker = self._rating_worker
        return [worker.results.get() for _ in range(worker.results.qsize())] if worker else []

"""The games behind the Elo curve: snapshots play each other in the self-play kernels."""

import functools
import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from msgspec.structs import replace

from zugzero.config.loader import get_default_config
from zugzero.config.schema import SelfPlaySettings
from zugzero.networks.evaluators import InferenceNetwork
from zugzero.networks.family import get_family
from zugzero.networks.loader import load_net
from zugzero.networks.network import Net, get_snapshot_path
from zugzero.search.batch_evaluator import BatchEvaluator
from zugzero.selfplay.worker import create_worker
from zugzero.training.checkpoint import RunDirectory, RunState
from zugzero.training.elo_curve import EloModel, merge_match
from zugzero.training.history import SnapshotMatch
from zugzero.training.throttle import Throttle
from zugzero_games import InputError

SNAPSHOT_SIMULATIONS = 32  # per move
_CORE_FRACTION = 0.04  # of the run's core time
_MAX_RANDOM_PLIES = 8
# A match is long enough that loading its nets and fitting the model are a small part of it.
_MIN_MATCH_SECONDS, _MIN_GAMES, _MAX_GAMES = 0.1, 16, 1024
_CACHED_NETWORKS = 6
_POLL_SECONDS = 0.5


def _create_match_settings(net: Net) -> SelfPlaySettings:
    """Derive them from the defaults, so that they are the same in every phase and resume."""
    architecture = net.architecture
    return replace(
        get_default_config(net.game.name, architecture.kind, architecture.dynamics).selfplay,
        simulations=SNAPSHOT_SIMULATIONS,
        random_plies=min(net.rules.max_plies // 2, _MAX_RANDOM_PLIES),
        sampled_plies=0,
        dirichlet_fraction=0.0,
        adjudication_fraction=0.0,
        past_opponent_fraction=1.0,
    )


class SnapshotTournament:
    """Adds games between the run's snapshots to `state.matches`."""

    def __init__(
        self, run: RunDirectory, state: RunState, net: Net, thread_count: int, device: str | None
    ) -> None:
        """`net` is any net of the run, and `thread_count` is the run's."""
        self._run, self._state, self._net, self._device = run, state, net, device
        self._thread_count, self._settings = thread_count, _create_match_settings(net)
        self._load_network = functools.lru_cache(_CACHED_NETWORKS)(self._read_network)
        self._unreadable_steps = set[int]()
        self._game_count, self._lock = _MIN_GAMES, threading.Lock()
        self._seeds = np.random.SeedSequence([state.steps, state.games])

    def _read_network(self, step: int) -> InferenceNetwork | None:
        try:
            net = load_net(self._net.game, get_snapshot_path(self._run.path, step), self._net.model)
        except InputError, FileNotFoundError:  # snapshots may be deleted at any time
            self._unreadable_steps.add(step)
            return None
        return get_family(net.architecture).create_inference_network(net, device=self._device)

    def play_match(self, throttle: Throttle) -> bool:
        """Play and record the most informative match. Return False if there was none to finish."""
        state, game_count = self._state, self._game_count
        with self._lock:
            snapshots, (seed,) = state.snapshots, self._seeds.spawn(1)
            steps = sorted({snapshot.step for snapshot in snapshots} - self._unreadable_steps)
            if len(steps) < 2:
                return False
            pairing = EloModel(snapshots, state.matches).select_pairing(steps, game_count)
            network, opponent = map(self._load_network, pairing)
        if network is None or opponent is None or throttle.pause():
            return False
        worker = create_worker(self._net, network, self._settings, seed, game_count=game_count)
        results, start_seconds = np.full(game_count, np.nan), throttle.busy_seconds
        while np.isnan(results).any():
            if summaries := worker.play(network, [opponent]).summaries:
                results[summaries.numbers] = summaries.results
            if np.isnan(results).any() and throttle.pause():
                return False  # its finished games are the short ones, a biased sample
        half_points = (np.sign(results).astype(int) + 1).reshape(-1, 2).sum(1)
        match = SnapshotMatch(*pairing, np.bincount(half_points, minlength=5).tolist())
        with self._lock:
            state.matches = merge_match(state.matches, match)
        throttle.pause()
        if throttle.busy_seconds - start_seconds < _MIN_MATCH_SECONDS:
            self._game_count = min(2 * game_count, _MAX_GAMES)
        return True

    def run(self, stop: threading.Event, latest: InferenceNetwork) -> None:
        """Play until `stop` is set, on the device of the run's `latest` network."""
        # A GPU is shared by all threads, and waiting for it need not take CPU time.
        is_on_gpu = isinstance(latest, BatchEvaluator) and latest.is_on_gpu
        thread_count = 1 if is_on_gpu else math.ceil(_CORE_FRACTION * self._thread_count)

        def keep_playing(_: int) -> None:
            if is_on_gpu:
                throttle = Throttle(stop, 1.0, _CORE_FRACTION, time.monotonic)
            else:
                throttle = Throttle(stop, _CORE_FRACTION / thread_count)
            try:
                while not throttle.pause(_POLL_SECONDS):
                    while self.play_match(throttle):
                        pass
            finally:
                stop.set()

        with ThreadPoolExecutor(thread_count) as executor:
            list(executor.map(keep_playing, range(thread_count)))

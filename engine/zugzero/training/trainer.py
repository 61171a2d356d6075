"""The training loop, for every algorithm and network.

The calling thread takes learner steps while the replay ratio allows, and otherwise plays. The
other threads play, and join the learner while it has a backlog, so no core is idle.
"""

import math
import queue
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from zugzero.config.loader import apply_overrides
from zugzero.files import is_sharing_violation
from zugzero.networks.model import ModelFactory
from zugzero.networks.network import Net
from zugzero.networks.tensor_file import Tensors
from zugzero.selfplay.pool import LocalWorkerPool, ResultQueue, WorkerPool, WorkerPoolFactory
from zugzero.selfplay.trajectories import (
    SelfPlayResult,
    Trajectories,
    concatenate_results,
    concatenate_trajectories,
)
from zugzero.training.averaging import DivergenceError, check_weight_range, update_average
from zugzero.training.checkpoint import Checkpoint, RunDirectory
from zugzero.training.interrupt import defer_interrupt
from zugzero.training.learner import Learner
from zugzero.training.learner_factory import create_learner
from zugzero.training.limit import TrainingLimit
from zugzero.training.metrics import MetricsTracker, Progress
from zugzero.training.monitor import BackgroundJob, StrengthMonitor
from zugzero.training.pacing import REMOTE_LATENCY_SECONDS, ReplayPacer
from zugzero.training.phases import enter_due_phases, is_phase_due
from zugzero.training.prefetch import BatchPrefetcher
from zugzero.training.replay import ReplayBuffer
from zugzero.training.stages import Stage
from zugzero.training.team import ThreadTeam
from zugzero.training.warmup import warm_up_kernels
from zugzero_games.encoding import Task

type ProgressCallback = Callable[[Progress], None] | None

SAVE_SECONDS = 25.0
_POINT_SECONDS, _REPORT_SECONDS = 2.0, 0.5


class Trainer:
    """Call `begin_stage`, then `train` and `save` any number of times."""

    def __init__(
        self,
        task: Task,
        run: RunDirectory,
        checkpoint: Checkpoint,
        thread_count: int,
        seed: int,
        create_remote_pool: WorkerPoolFactory | None = None,
        *,
        device: str | None = None,
        model: ModelFactory | None = None,
    ) -> None:
        """`device` is a torch device name; None selects the fastest. `model` is a user's."""
        self._task, self._run, self.state = task, run, checkpoint.state
        self._thread_count, self._seed = thread_count, seed
        self._create_remote_pool, self._device, self._model = create_remote_pool, device, model
        self._checkpoint, self.average = checkpoint, checkpoint.average
        # A resumed run must not play its first games again.
        self._seeds = np.random.SeedSequence([seed, self.state.games, self.state.steps])
        self._results: ResultQueue = queue.SimpleQueue()
        self._unsaved_games: list[Trajectories] = []
        self.metrics = MetricsTracker(self.state, run.log_directory)
        self._stage, self._team = Stage(), ThreadTeam()
        self._monitor = StrengthMonitor(run, self.state, self.get_network, thread_count)
        self._last_save_seconds = self.state.seconds

    def get_network(self) -> Net:
        """Return the network that plays: a moving average of the learner's weights."""
        config, provenance = self.state.config, self.state.get_provenance()
        architecture, discount = config.network, config.training.discount
        net = Net(self._task, architecture, self.average, provenance, discount, model=self._model)
        return self._stage.export_network(net)

    def begin_stage(self, stage: Stage) -> None:
        """Continue from the last save under `stage`. The time that this takes is not counted."""
        _, weights, self.average, optimizer_state = self._checkpoint
        self._stage = stage
        self._config = config = apply_overrides(self.state.config, stage.overrides)
        net = self.get_network()
        self._learner = self._create_learner(weights, optimizer_state)
        self._replay = stage.dataset or ReplayBuffer(net.encoder, config)
        if stage.stores_games:
            for trajectories in self._run.read_trajectories(self.state, net.encoder):
                self._replay.add(trajectories)
        self._replay.window = self._get_replay_window()
        self._prefetcher = BatchPrefetcher(self._replay, net, config, self._seeds.spawn(1)[0])
        max_team_size = min(self._thread_count, self._learner.max_threads)
        latency = REMOTE_LATENCY_SECONDS if self._create_remote_pool else 0.0
        self._pacer = ReplayPacer(config, max_team_size, math.inf if stage.dataset else 0, latency)
        self._create_pools(net)
        warm_up_kernels(net, self._local_pool.networks.latest, config, self._device)
        self._jobs: list[BackgroundJob] = [pool.run for pool in self._pools]
        if stage.is_rated:
            self._jobs += self._monitor.create_jobs(self._local_pool.networks.latest, self._device)
        # A resumed run keeps its checkpoint until the new settings have worked.
        if not self._run.exists():
            self.save()
        self.metrics.start_clock()

    def restore_weights(self, weights: Tensors) -> None:
        """Set the learner and the average to `weights`, and reset the optimizer."""
        self.average, self._learner = weights, self._create_learner(weights, {})

    def _create_learner(self, weights: Tensors, optimizer_state: Tensors) -> Learner:
        net, settings = replace(self.get_network(), tensors=weights), self._config.training
        return create_learner(net, settings, optimizer_state, self._stage.objective, self._device)

    def _create_pools(self, net: Net) -> None:
        settings, (local_seeds, remote_seeds) = self._config.selfplay, self._seeds.spawn(2)
        self._local_pool = LocalWorkerPool(
            net,
            settings,
            local_seeds,
            self._results,
            thread_count=self._pacer.max_team_size if self._stage.dataset else self._thread_count,
            device=self._device,
            replay=self._replay,
            between_turns=self._assist_learner,
        )
        if self._stage.first_opponent:
            self._local_pool.networks.add_opponent(self._stage.first_opponent)
        self._pools: list[WorkerPool] = [self._local_pool]
        if self._create_remote_pool:
            self._pools.append(self._create_remote_pool(net, settings, remote_seeds, self._results))

    def _assist_learner(self, stop: threading.Event) -> None:
        self._team.assist(
            lambda: 1 if stop.is_set() else self._pacer.get_team_size(),
            lambda: self._prefetcher.prefetch_batch(self._team.size),
        )

    def _get_replay_window(self) -> int:
        window = self._stage.get_replay_window(self.state, self._config.training)
        return min(window, self._replay.capacity)

    def _add_result(self, result: SelfPlayResult) -> None:
        self._pacer.add_positions(result.reanalysed_count)
        self.metrics.add_selfplay_result(result)
        if result.trajectories:
            games = self._stage.relabel_games(result.trajectories)
            self._replay.add(games)
            self._replay.window = self._get_replay_window()
            self._pacer.add_positions(games.position_count)
            self._unsaved_games += [games] * self._stage.stores_games

    def _collect_results(self) -> None:
        if count := self._results.qsize():
            self._add_result(concatenate_results([self._results.get() for _ in range(count)]))
        for pool in self._pools:
            pool.simulation_count = self._pacer.get_simulation_count()
        for rating_result in self._monitor.take_rating_results():
            self.metrics.add_rating_result(rating_result)

    def _take_step(self) -> None:
        settings, state, stage = self._config.training, self.state, self._stage
        losses = self._learner.step(
            self._prefetcher.take_batch(),
            stage.get_learning_rate(state, settings, self._replay.row_count / self._replay.window),
            stage.get_policy_learning_rate_scale(state),
            self._team,
        )
        if not all(map(math.isfinite, losses)):
            raise DivergenceError
        self.metrics.add_losses(losses)
        self._pacer.record_step(state.seconds)
        state.steps += 1
        if state.steps % settings.network_update_interval == 0:
            self.publish_network()

    def publish_network(self) -> None:
        """Update the moving average, which is far less noisy than the learner, and play with it."""
        settings, state, team = self._config.training, self.state, self._team
        span = settings.weight_average_fraction * (state.parent_provenance.steps + state.steps)
        fraction = settings.network_update_interval / max(span, settings.network_update_interval)
        weights = self._learner.export_weights(team)
        self.average = update_average(self.average, weights, fraction, team)
        for pool in self._pools:
            pool.publish_network(self.get_network(), team.map)
        self._monitor.take_snapshot_if_due()

    def save(self) -> None:
        """Write a checkpoint, unless the weights have diverged."""
        weights = self._learner.export_weights(self._team)
        for name, tensor in weights.items():
            check_weight_range(name, tensor)
        optimizer_state = self._learner.export_optimizer_state()
        self._checkpoint = Checkpoint(self.state, weights, self.average, optimizer_state)
        self._last_save_seconds = self.state.seconds
        if self._unsaved_games:
            games = concatenate_trajectories(self._unsaved_games)
            self._run.add_trajectories(self.state, games, self._get_replay_window())
            self._unsaved_games.clear()
        self._run.save(self._checkpoint, self.get_network())
        self.metrics.write_log()

    def _save_if_due(self) -> None:
        """If a reader blocks this save, the next one stores its data."""
        try:
            if self.state.seconds - self._last_save_seconds >= SAVE_SECONDS:
                self.save()
        except OSError as error:
            if not is_sharing_violation(error):
                raise

    def get_progress(self, completed: float) -> Progress:
        """Return the current progress. `completed` is the fraction of the limit that is used."""
        remote_worker_count = sum(pool.worker_count for pool in self._pools[1:])
        return self.metrics.get_progress(
            completed, remote_worker_count, self._pacer.get_simulation_count(), self._learner.device
        )

    def train(self, limit: TrainingLimit, on_progress: ProgressCallback = None) -> None:
        """Train until `limit`, through any phases. Save periodically, and on an interrupt."""
        state, first_step, start_seconds = self.state, self.state.steps, self.metrics.update_clock()

        def get_fraction() -> float:
            return limit.compute_fraction(
                self.metrics.update_clock() - start_seconds, state.steps - first_step
            )

        while get_fraction() < 1:
            if is_phase_due(state):
                self.save()
                self._checkpoint = enter_due_phases(self._task, self._checkpoint, self._seed)
                self.begin_stage(self._stage)
            self._run_phase(get_fraction, on_progress)
        self.metrics.add_point(_POINT_SECONDS / 4 if state.history else 0)

    def _run_phase(self, get_fraction: Callable[[], float], on_progress: ProgressCallback) -> None:
        state, stop, last_report_seconds = self.state, threading.Event(), self.state.seconds
        self._monitor.take_snapshot_if_due()
        with ThreadPoolExecutor(len(self._jobs)) as executor:
            try:
                jobs = [executor.submit(job, stop) for job in self._jobs]
                with defer_interrupt() as received_signals:
                    while get_fraction() < 1 and not (is_phase_due(state) or received_signals):
                        if self._pacer.backlog >= 1:
                            self._take_step()
                        else:
                            self._local_pool.play_turn()
                        self._collect_results()
                        self.metrics.add_point(_POINT_SECONDS)
                        self._save_if_due()
                        if state.seconds - last_report_seconds >= _REPORT_SECONDS:
                            last_report_seconds = state.seconds
                            for job in filter(lambda future: future.done(), jobs):
                                job.result()  # raises the error that ended it
                            if on_progress:
                                on_progress(self.get_progress(get_fraction()))
            except KeyboardInterrupt:
                stop.set()
                self.save()
                raise
            finally:
                stop.set()
        for job in jobs:
            job.result()
        self._collect_results()

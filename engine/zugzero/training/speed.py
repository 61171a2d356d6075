"""How fast the parts of a default training run are, and how much of it is serial."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from zugzero.selfplay.pool import LocalWorkerPool
from zugzero.selfplay.speed import ConstantBackendBenchmark, ConstantBackendSpeed
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.gil_sampler import GilSampler
from zugzero.training.limit import TrainingLimit
from zugzero.training.prefetch import BatchPrefetcher
from zugzero.training.replay import ReplayBuffer
from zugzero.training.run_setup import RunRequest
from zugzero.training.stages import Stage
from zugzero.training.team import ThreadTeam
from zugzero.training.trainer import Trainer
from zugzero_games.game import Game

# Any number of threads run these at once.
_PARALLEL_FUNCTIONS = (
    LocalWorkerPool.play_turn,
    BatchPrefetcher.prefetch_batch,
    ThreadTeam.run,
    ThreadTeam.map,
)


class TrainingBenchmark:
    """Measures one temporary run. Call `measure_serial_fraction` first, which plays its games."""

    def __init__(self, request: RunRequest, run: RunDirectory) -> None:
        self._request, self._run = request, run

    def _create_trainer(self, thread_count: int) -> Trainer:
        request, checkpoint = self._request, self._run.load() or self._request.create_checkpoint()
        return Trainer(request.task, self._run, checkpoint, thread_count, request.seed)

    def measure_serial_fraction(self, seconds: float) -> float | None:
        """Return the fraction of a one-thread run that holds the GIL or cannot be parallel."""
        trainer = self._create_trainer(1)
        trainer.begin_stage(Stage())
        with GilSampler({function.__code__ for function in _PARALLEL_FUNCTIONS}) as sampler:
            trainer.train(TrainingLimit(seconds))
        trainer.train(TrainingLimit(steps=1))  # in case it has no game yet
        trainer.save()
        return sampler.serial_fraction

    def measure_learner_speed(self, seconds: float, thread_count: int) -> float:
        """Return the samples per second with no self-play, from batches to the quantized net."""
        trainer = self._create_trainer(thread_count)
        state, encoder = trainer.state, trainer.get_network().encoder
        dataset = ReplayBuffer(encoder, state.config)
        for trajectories in self._run.read_trajectories(state, encoder):
            dataset.add(trajectories)
        trainer.begin_stage(Stage(dataset=dataset, is_rated=False, stores_games=False))
        trainer.train(TrainingLimit(steps=state.config.training.network_update_interval))
        first_step, start_time = state.steps, time.perf_counter()
        trainer.train(TrainingLimit(seconds))
        sample_count = (state.steps - first_step) * state.config.training.batch_size
        return sample_count / (time.perf_counter() - start_time)

    def measure_selfplay_speed(self, seconds: float, thread_count: int) -> float:
        """Return the positions per second in finished games, with almost no learner steps."""
        trainer = self._create_trainer(thread_count)
        overrides = {"training": {"replay_ratio": 0.01}}
        trainer.begin_stage(Stage(overrides=overrides, is_rated=False, stores_games=False))
        trainer.train(TrainingLimit(seconds / 2))  # so that the games in flight are of all ages
        first_position, start_time = trainer.state.positions, time.perf_counter()
        trainer.train(TrainingLimit(seconds))
        return (trainer.state.positions - first_position) / (time.perf_counter() - start_time)


def measure_constant_backend(
    game: Game, seconds: float
) -> tuple[ConstantBackendSpeed, float | None]:
    """Return one thread's supply of leaves to a GPU, and its fraction of time with the GIL."""
    benchmark = ConstantBackendBenchmark(game)
    with GilSampler() as sampler:
        speed = benchmark.measure_speed(seconds)
    return speed, sampler.gil_fraction


@contextmanager
def open_training_benchmark(request: RunRequest) -> Iterator[TrainingBenchmark]:
    with tempfile.TemporaryDirectory() as directory:
        yield TrainingBenchmark(request, RunDirectory(Path(directory)))

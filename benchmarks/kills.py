"""Kill training at random moments, check that it resumes, and measure what it loses. POSIX only.

python benchmarks/kills.py ALGORITHM DIRECTORY [KILLS] [RUNS]

Connect-four runs execute concurrently. After a random delay, half of the kills are immediate, and
half wait until a file is being written.
"""

import multiprocessing
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from zugzero import train
from zugzero.cli import run as run_command
from zugzero.training.checkpoint import RunDirectory

MAX_DELAY_SECONDS = 35


def train_and_report(directory, options, reported_seconds):
    def report_seconds(progress):
        reported_seconds.value = progress.seconds

    train("connect4", directory, minutes=2, threads=1, on_progress=report_seconds, **options)


def measure_kill_losses(directory, options, kill_count, context):
    rng, losses = random.Random(directory.name), []
    for _ in range(kill_count):
        reported_seconds = context.RawValue("d")
        child = context.Process(
            target=train_and_report, args=(directory, options, reported_seconds)
        )
        child.start()
        child.join(rng.uniform(0, MAX_DELAY_SECONDS))
        awaits_write = rng.random() < 0.5
        while awaits_write and child.is_alive() and not any(directory.glob(".*.partial")):
            time.sleep(0.002)
        assert child.is_alive(), f"{directory} did not resume"
        child.kill()
        child.join()
        saved = RunDirectory(directory).load()
        losses.append(max(reported_seconds.value - (saved.state.seconds if saved else 0), 0))
    return losses


if __name__ == "__main__":
    algorithm, root = sys.argv[1], Path(sys.argv[2])
    kill_count, run_count = map(int, [*sys.argv[3:], *("50", "5")[len(sys.argv) - 3 :]])
    root.mkdir(parents=True)
    options = {"algorithm": algorithm}
    if algorithm == "alphago":
        options["expert_games"] = games = root / "games.txt"
        players = ["rollout,nodes=300"] * 2
        run_command(["match", "connect4", *players, "--games", "200", "--pgn", str(games)])
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["zugzero.training.alphago", "torch._dynamo"])
    directories = [root / f"{algorithm}-{number}" for number in range(run_count)]
    with ThreadPoolExecutor(run_count) as pool:
        losses_by_run = pool.map(
            lambda directory: measure_kill_losses(
                directory, options, kill_count // run_count, context
            ),
            directories,
        )
        losses = [loss for run_losses in losses_by_run for loss in run_losses]
    for directory in directories:
        train("connect4", directory, steps=20, **options)
    print(f"{algorithm}: {len(losses)} kills, all resumed; at most {max(losses):.1f} s was lost")

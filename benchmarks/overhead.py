"""The fractions of a run's CPU time that saving, rating and logging take.

python benchmarks/overhead.py GAME DIRECTORY MINUTES [ALGORITHM]

DIRECTORY may hold a run already.
"""

import sys
import time
from collections import Counter

from zugzero import train
from zugzero.cli.panel import format_summary
from zugzero.training.metrics import MetricsTracker
from zugzero.training.monitor import StrengthMonitor
from zugzero.training.rating import RatingWorker
from zugzero.training.snapshot_matches import SnapshotTournament
from zugzero.training.trainer import Trainer

cpu_seconds = Counter()


def instrument_method(category, cls, name, clock=time.thread_time):
    method = getattr(cls, name)

    def call_timed(*arguments):
        start = clock()
        result = method(*arguments)
        cpu_seconds[category] += clock() - start
        return result

    setattr(cls, name, call_timed)


instrument_method("total", Trainer, "train", time.process_time)
instrument_method("saving", Trainer, "save")
instrument_method("snapshots", StrengthMonitor, "take_snapshot_if_due")
instrument_method("snapshot matches", SnapshotTournament, "play_match")
instrument_method("baseline matches", RatingWorker, "run")
for method_name in "add_selfplay_result", "add_point", "get_progress":
    instrument_method("metrics", MetricsTracker, method_name)

game, directory, minutes, algorithm = [*sys.argv[1:], None][:4]
progress = train(
    game, directory, minutes=float(minutes), algorithm=algorithm, on_progress=format_summary
)
total = cpu_seconds.pop("total")
print(format_summary(progress), *progress.elo_curve, sep="\n")
print(", ".join(f"{name} {seconds / total:.2%}" for name, seconds in cpu_seconds.items()))
print(f"overhead {cpu_seconds.total() / total:.1%} of {total:.0f} CPU seconds")

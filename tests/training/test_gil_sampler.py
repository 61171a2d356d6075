import sys
import threading

import pytest

from zugzero.training.gil_sampler import GilSampler
from zugzero.training.shared_lock import SharedLock

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the sampler needs Linux")


def wait_without_gil():
    threading.Event().wait(0.2)


def run_python():
    sum(index for index in range(5_000_000))


@pytest.mark.parametrize(
    ("function", "is_listed", "expected"),
    [
        (wait_without_gil, True, [0, 0]),
        (wait_without_gil, False, [0, 1]),
        (run_python, True, [1, 1]),
    ],
)
def test_time_is_classified_by_the_gil_and_the_stack(function, is_listed, expected):
    with GilSampler([function.__code__] * is_listed) as sampler:
        for _ in range(50):  # one long pause, such as a garbage collection, can outweigh a call
            function()
            fractions = sampler.gil_fraction, sampler.serial_fraction
            actual = [None if fraction is None else round(fraction) for fraction in fractions]
            if actual == expected:
                break
    assert actual == expected


def test_readers_share_a_lock_that_excludes_a_writer():
    lock, events = SharedLock(), []

    def write():
        with lock.acquire_exclusive():
            events.append("write")

    with lock.acquire_shared(), lock.acquire_shared():
        writer = threading.Thread(target=write)
        writer.start()
        writer.join(0.05)
        events.append("read")
    writer.join()
    assert events == ["read", "write"]


def test_bench_reports_every_training_field(cli):
    (fields,) = cli("bench", "tictactoe", "--training", "--seconds", 0.3)
    assert fields.pop("game") == "tictactoe"
    assert 0 <= fields.pop("serial_fraction") <= 1
    assert 0 <= fields.pop("gil_fraction") <= 1
    assert fields.pop("selfplay_positions_per_second") >= 0
    assert set(fields) > {"learner_samples_per_second", "constant_backend_per_second"}
    assert min(fields.values()) > 0

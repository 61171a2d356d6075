"""A run's history as a TensorBoard event file. It is only appended to, as a live reader needs."""

import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from zugzero.training.elo_curve import EloPoint
from zugzero.training.history import Point

_FILE_NAME = "events.out.tfevents.{}.zugzero"
_LENGTH_BYTES, _CHECKSUM_BYTES = 8, 8  # of a TFRecord, beside its data


def _serialize_events(events: Iterable[Event]) -> bytes:
    """TensorBoard's writer can only create files, so it writes to a temporary one."""
    with tempfile.TemporaryDirectory() as directory:
        with closing(EventFileWriter(directory)) as writer:
            for event in events:
                writer.add_event(event)
        return b"".join(path.read_bytes() for path in Path(directory).iterdir())


def _is_truncated(path: Path) -> bool:
    """Return whether the file ends inside a record, after which a reader would find no more."""
    offset, size = 0, path.stat().st_size
    with path.open("rb") as file:
        while offset < size:
            file.seek(offset)
            length = int.from_bytes(file.read(_LENGTH_BYTES), "little")
            offset += _LENGTH_BYTES + _CHECKSUM_BYTES + length
    return offset != size


def _create_event(point: Point, start_time: float) -> Event:
    event = Event(wall_time=start_time + point.seconds, step=point.steps)
    ratings = point.ratings.items()
    scores = {f"score/{name}": rating.score for name, rating in ratings}
    elos = {f"elo/{name}": rating.elo for name, rating in ratings if not rating.is_sweep}
    for tag, value in (point.metrics | scores | elos).items():
        event.summary.value.add(tag=tag, simple_value=value)
    return event


class TensorBoardLog:
    """A resumed run continues the newest event file, unless a crash has truncated it."""

    def __init__(self, directory: Path, last_elo_step: int) -> None:
        """The directory already holds the Elo points before `last_elo_step`."""
        self._directory, self._pending_points = directory, list[Point]()
        self._path: Path | None = None
        self._last_elo_step = last_elo_step

    def add_point(self, point: Point) -> None:
        self._pending_points.append(point)

    def write_events(self, history: Sequence[Point], elo_curve: Sequence[EloPoint]) -> None:
        """Append what is new since the last call, or everything if there is no event file.

        Events cannot be revised, so an Elo point keeps its last value from when it was the newest.
        """
        newest_path = max(self._directory.glob(_FILE_NAME.format("*")), default=None)
        points = self._pending_points if newest_path else list(history)
        first_step = self._last_elo_step if newest_path else 0
        if newest_path and not self._path and not _is_truncated(newest_path):
            self._path = newest_path
        if not (newest_path and self._path):
            self._path = self._directory / _FILE_NAME.format(time.time_ns())
        for elo_point in elo_curve:
            if elo_point.step >= first_step:
                metrics = {"elo_curve/elo": elo_point.elo, "elo_curve/error": elo_point.elo_error}
                points.append(Point(elo_point.seconds, elo_point.step, metrics))
                self._last_elo_step = elo_point.step
        start_time = time.time() - (history[-1].seconds if history else 0)
        data = _serialize_events(_create_event(point, start_time) for point in points)
        self._directory.mkdir(exist_ok=True)
        with self._path.open("ab") as file:
            file.write(data)
        self._pending_points = []

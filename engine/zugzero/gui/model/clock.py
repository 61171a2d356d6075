"""The game clock, time controls and the bot's move time."""

import math
import random
import re
import time

from zugzero.gui.model.preferences import TimeControl
from zugzero.search.results import Result
from zugzero_games import InputError

LOW_TIME_SECONDS = 10
MIN_MOVE_SECONDS = 0.45  # without a clock; an instant reply is hard to follow
_MAX_MOVE_SECONDS = 15.0
_MAX_MINUTES, _MAX_INCREMENT_SECONDS = 600, 600
_EXPECTED_MOVE_COUNT = 45
_OPENING_PLIES = 16
_TIME_CONTROL = re.compile(r"(\d*\.?\d+)(?:\s*[+| ]\s*(\d*\.?\d+))?")


class Clock:
    """A Fischer clock, which starts with the first call of `finish_move`."""

    def __init__(self, time_control: TimeControl) -> None:
        self.remaining = [float(time_control[0])] * 2
        self.increment = time_control[1]
        self.running_side: int | None = None
        self._update_time = 0.0

    def update_remaining(self) -> None:
        """Subtract the time since the last update from the running side."""
        now, side = time.monotonic(), self.running_side
        if side is not None:
            self.remaining[side] = max(self.remaining[side] - (now - self._update_time), 0)
        self._update_time = now

    def finish_move(self, next_side: int) -> None:
        """Add the running side's increment, and run the clock of `next_side`."""
        if self.running_side is not None:
            self.remaining[self.running_side] += self.increment
        self.running_side, self._update_time = next_side, time.monotonic()


def format_clock(seconds: float) -> str:
    if seconds < LOW_TIME_SECONDS:
        return f"0:{math.floor(10 * seconds) / 10:04.1f}"
    minutes, seconds = divmod(int(seconds), 60)
    hours = f"{minutes // 60}:{minutes % 60:02}" if minutes >= 60 else minutes
    return f"{hours}:{seconds:02}"


def format_time_control(time_control: TimeControl) -> str:
    return f"{time_control[0] / 60:g}+{time_control[1]:g}"


def parse_time_control(text: str) -> TimeControl:
    """Parse `MINUTES` or `MINUTES+INCREMENT`, with the increment in seconds."""
    if not (match := _TIME_CONTROL.fullmatch(text.strip().replace(",", "."))):
        raise InputError(f"Expected MINUTES+INCREMENT, such as 15+10, got {text[:20]!r}.")
    minutes, increment = float(match[1]), float(match[2] or 0)
    if not (0 < minutes <= _MAX_MINUTES and increment <= _MAX_INCREMENT_SECONDS):
        raise InputError(
            f"Minutes must be over 0 and at most {_MAX_MINUTES},"
            f" and the increment at most {_MAX_INCREMENT_SECONDS} seconds."
        )
    return 60 * minutes, increment


def sample_move_seconds(
    result: Result, remaining: float, increment: float, rng: random.Random
) -> float:
    """Return a human-like duration for the first move of `result`, at most `remaining` / 10.

    It is log-normal, and shorter in the opening and for a forced, proven or high-prior move.
    """
    best = result.moves[0]
    opening_factor = min((best.position.ply + 2) / _OPENING_PLIES, 1)
    is_forced = len(result.moves) == 1 or best.proven
    difficulty = 0.1 if is_forced else 1.2 - max(move.prior for move in result.moves)
    mean = min(remaining / _EXPECTED_MOVE_COUNT + 0.7 * increment, _MAX_MOVE_SECONDS / 2)
    seconds = mean * opening_factor * difficulty * rng.lognormvariate(0, 0.5)
    return min(max(seconds, MIN_MOVE_SECONDS), _MAX_MOVE_SECONDS, remaining / 10)

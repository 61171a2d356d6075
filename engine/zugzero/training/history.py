"""The records of a run's progress that its checkpoint stores."""

from typing import Annotated

import msgspec

MAX_POINTS = 1000
BASELINE_NODES = 100  # per move, in the matches behind a `Rating`

type Count = Annotated[int, msgspec.Meta(ge=0, le=2**62)]


class Rating(msgspec.Struct, frozen=True):
    """The net's result against one opponent, at `BASELINE_NODES` for both."""

    elo: float
    error: float  # half the width of the 95% interval
    games: int
    score: float

    @property
    def is_sweep(self) -> bool:
        """Whether one side won every game, so that `elo` depends only on `games`."""
        return self.score in (0, 1)

    def __str__(self) -> str:
        if self.is_sweep:
            return f"{'won' if self.score else 'lost'} all {self.games}"
        return f"{self.elo:+.0f}±{self.error:.0f}"


class SampleGame(msgspec.Struct, frozen=True):
    """A game as text, so that a report does not need the game's code."""

    title: str
    moves: list[str]
    diagrams: list[str]  # the start position, and the position after each move


class Snapshot(msgspec.Struct, frozen=True):
    """An earlier net that the run directory keeps."""

    step: Count
    seconds: float  # of training


class SnapshotMatch(msgspec.Struct, frozen=True):
    """All games between two snapshots. A pair is one opening, played from both sides."""

    step: Count
    opponent_step: Count
    # The numbers of pairs in which `step` scored 0, 0.5, 1, 1.5 and 2 points.
    pair_counts: Annotated[list[Count], msgspec.Meta(min_length=5, max_length=5)]


class Point(msgspec.Struct, frozen=True, omit_defaults=True):
    """The measurements at one time: either `metrics` or `ratings`."""

    seconds: float
    steps: int
    # By TensorBoard tag, such as "loss/value".
    metrics: dict[str, float] = msgspec.field(default_factory=dict, name="figures")
    ratings: dict[str, Rating] = {}  # by opponent


def add_point(history: list[Point], point: Point) -> None:
    """Append `point`. Above `MAX_POINTS`, thin each kind of point to even intervals."""
    history.append(point)
    if len(history) <= MAX_POINTS:
        return
    min_interval, kept, last_seconds = 4 * point.seconds / MAX_POINTS, [], dict[bool, float]()
    for candidate in history:
        is_rating = bool(candidate.ratings)
        previous_seconds = last_seconds.get(is_rating, -min_interval)
        if candidate is point or candidate.seconds > previous_seconds + min_interval:
            last_seconds[is_rating] = candidate.seconds
            kept.append(candidate)
    history[:] = kept

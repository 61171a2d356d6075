"""When a stretch of training ends."""

import math
from typing import NamedTuple


class TrainingLimit(NamedTuple):
    """Training ends at whichever of the two is reached first."""

    seconds: float = math.inf
    steps: float = math.inf

    def compute_fraction(self, seconds: float, steps: float) -> float:
        """Return the fraction of this limit that `seconds` and `steps` use up."""
        return max(seconds / self.seconds, steps / self.steps) if min(self) > 0 else 1.0

    def subtract(self, seconds: float, steps: float) -> TrainingLimit:
        return TrainingLimit(max(self.seconds - seconds, 0), max(self.steps - steps, 0))

    def scale(self, factor: float) -> TrainingLimit:
        return TrainingLimit(factor * self.seconds, factor * self.steps)

"""The cross-entropy method: fit a diagonal Gaussian to the best of its own samples."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]


class Gaussian(NamedTuple):
    """Both arrays are [..., dimension]; the leading axes index independent problems."""

    mean: FloatArray
    deviation: FloatArray


def iterate_cem(
    compute_scores: Callable[[FloatArray], FloatArray],
    initial: Gaussian,
    rng: np.random.Generator,
    *,
    samples: int,
    elite_fraction: float = 0.2,
    min_deviation_ratio: float = 0.05,
) -> Iterator[Gaussian]:
    """Yield the distribution after each iteration, endlessly. Its mean estimates the optimum.

    `compute_scores` takes [sample, ..., dimension], and may be noisy; higher is better. No
    deviation falls below `min_deviation_ratio` times its initial value, or noise would collapse it.
    """
    distribution, elite_count = initial, max(round(elite_fraction * samples), 1)
    while True:
        points = rng.normal(*distribution, (samples, *initial.mean.shape))
        order = np.argsort(-compute_scores(points), axis=0, kind="stable")
        elites = np.take_along_axis(points, order[:elite_count, ..., None], axis=0)
        deviation = np.maximum(elites.std(0), min_deviation_ratio * initial.deviation)
        distribution = Gaussian(elites.mean(0), deviation)
        yield distribution

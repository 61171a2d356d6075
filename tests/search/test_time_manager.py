import itertools
import math

import numpy as np
import pytest

from zugzero import Limits
from zugzero.search.limits import compute_nominal_depth
from zugzero.search.time_manager import (
    TimeLimits,
    compute_time_limits,
    is_hard_limit_reached,
    is_soft_limit_reached,
)


@pytest.mark.parametrize("clock", [-math.inf, -50, 0, 1, 30, 1000, 10**7])
def test_a_move_never_takes_the_whole_clock(clock):
    for moves_to_go, increment in itertools.product([None, 0, 1, 40, math.inf], [5000, math.inf]):
        limits = Limits(clock=clock, increment=increment, moves_to_go=moves_to_go)
        soft, hard = compute_time_limits(limits)
        assert math.isfinite(soft)
        assert 0 <= hard <= 0.8 * max(clock, 0) / 1000


def test_a_depth_limit_reaches_that_depth():
    for depth in range(1, 40):
        assert compute_nominal_depth(Limits(depth=depth).get_max_nodes()) == depth


def test_no_hard_limit_applies_while_pondering():
    reached = [
        is_hard_limit_reached(TimeLimits(1, 3), 100, elapsed, node_count)
        for elapsed, node_count in [(2, 99), (3, 99), (2, 100), (None, 100)]
    ]
    assert reached == [False, True, True, False]


@pytest.mark.parametrize(
    ("elapsed", "visits", "values", "expected"),
    [
        (0.1, [100], [0], True),  # a forced move
        (0.1, [90, 10], [0.2, 0], False),
        (0.7, [690, 10], [0.2, 0], True),  # a clear move takes less than the soft limit
        (1.1, [560, 540], [0.2, 0], False),  # an unclear one takes more
        (1.3, [660, 640], [0.2, 0], True),
        (1.3, [660, 640], [0, 0.2], False),  # and more again if the second has a better value
    ],
)
def test_the_soft_limit_depends_on_the_root_visits(elapsed, visits, values, expected):
    statistics = np.array(visits, np.float32), np.array(values, np.float32)
    assert (
        is_soft_limit_reached(TimeLimits(1, 3), elapsed, sum(visits), 1000, *statistics) == expected
    )

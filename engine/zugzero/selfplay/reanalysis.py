"""The source of the stored positions that MuZero Reanalyze searches again."""

from typing import Protocol

from zugzero.search.multi_root import PolicyOutput
from zugzero_games.encoding import Frames
from zugzero_games.jit import Int64Array


class ReanalysisSource(Protocol):
    """Any thread may call it."""

    position_count: int  # stored so far

    def select_reanalysis_positions(self, count: int) -> tuple[Int64Array, Frames, Int64Array]:
        """Return the serial numbers, frames and ages of up to `count` positions."""

    def update_targets(self, serials: Int64Array, policy_output: PolicyOutput) -> None:
        """Store the search results of the positions with these serial numbers."""

"""One search from start to end: its root strategy, the mate search, stopping and reporting."""

import math
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import nullcontext

import numpy as np

from zugzero.search.limits import Limits, Signal
from zugzero.search.mate_search import (
    MATE_SLICE_STEPS,
    MATE_STEPS_PER_NODE,
    SHORT_MATE_MOVES,
    MateSearch,
)
from zugzero.search.multipv import get_root_moves, get_root_slice, mask_root_moves, select_variation
from zugzero.search.parameters import SearchParameters
from zugzero.search.proofs import EXCLUDED, UNPROVEN, compute_root_proof, get_plies_to_end
from zugzero.search.results import Result, read_candidates, read_root_value
from zugzero.search.scheduler import FIXED_ROUND_NODES, INITIAL_ROUND_NODES, RoundScheduler
from zugzero.search.stack import DRAW_SCALE
from zugzero.search.time_manager import (
    compute_time_limits,
    is_hard_limit_reached,
    is_soft_limit_reached,
)
from zugzero.search.tree import ROOT_SIGN
from zugzero.search.workers import SearchWorker
from zugzero_games.position import Position

MAX_GUMBEL_NODES = 20_000  # halving cannot be interrupted, and gains nothing on large budgets
REPORT_SECONDS = 0.1
_VARIATION_ROUNDS = 4  # the duration of one variation's time slice, in rounds
_MAX_MATE_STEPS = 10**8
_BACKGROUND_MATE_STEPS = 2.0  # for each simulation, which is about 5% of the time
_NO_MATE_NODES = 100_000  # enough for a sound move when `Limits.mate` finds no mate


class SearchController:
    """Searches `position`, which is already the root of the workers' tree, once."""

    def __init__(
        self,
        workers: Sequence[SearchWorker],
        parameters: SearchParameters,
        position: Position,
        limits: Limits,
        multipv: int,
        signal: Signal,
        on_progress: Callable[[Result], None] | None,
    ) -> None:
        self._workers, self._tree, self._parameters = workers, workers[0].tree, parameters
        self._position, self._limits, self._multipv = position, limits, multipv
        self._signal, self._on_progress = signal, on_progress
        self._max_nodes, self._time_limits = limits.get_max_nodes(), compute_time_limits(limits)
        self._scheduler = RoundScheduler(
            workers, parameters, signal, self._max_nodes, self._time_limits.hard
        )
        self._start_time = self._report_time = time.perf_counter()
        self._mate_search: MateSearch | None = None  # interleaved with the rounds of thread 0
        self._mate_line: list[int] = []
        self._halving_move: int | None = None

    def run_search(self, allowed_moves: Collection[int]) -> Result:
        """Search the root moves in `allowed_moves`, or all of them if it is empty."""
        tree, scheduler, limits = self._tree, self._scheduler, self._limits
        scheduler.run_round(0, 1)  # expands the root, so that there is always a move
        if allowed_moves:
            is_excluded = ~np.isin(get_root_moves(tree), list(allowed_moves))
            tree.proof[get_root_slice(tree)][is_excluded] = EXCLUDED
        # A node-limited search gets no background mate search, so that it is a fair node count.
        needs_mate_search = limits.mate or (self._parameters.solver and self._max_nodes == math.inf)
        if needs_mate_search and self._workers[0].uses_rules and not allowed_moves:
            max_moves = limits.mate or SHORT_MATE_MOVES
            self._mate_search = MateSearch(self._position, max_attacker_moves=max_moves)
        if self._multipv > 1:
            self._run_multipv()
        elif self._parameters.gumbel_moves and self._max_nodes <= MAX_GUMBEL_NODES:
            self._run_halving()
        else:
            with scheduler.start_helpers():
                scheduler.run_rounds(0, self._should_stop_search)
        if scheduler.node_count == 1:  # stopped at once; evaluate one move, if `_max_nodes` allows
            scheduler.run_round(0, 1)
        plies_to_win = ROOT_SIGN * (get_plies_to_end(compute_root_proof(tree)) or 0) - 1
        if plies_to_win > 1 and not self._get_chosen_indices() and not allowed_moves:
            self._find_shorter_win(plies_to_win - 1)
        return self._read_result()

    def _run_halving(self) -> None:
        budget = int(self._max_nodes) - self._scheduler.node_count
        edge, simulation_count = self._workers[0].run_halving(self._parameters, budget)
        self._scheduler.node_count += simulation_count
        self._halving_move = int(self._tree.move[edge])

    def _run_multipv(self) -> None:
        """Search each variation in turn for `slice_nodes`, with the better ones excluded."""
        scheduler, slice_nodes = self._scheduler, 1
        slice_seconds = min(
            _VARIATION_ROUNDS * self._workers[0].round_seconds, self._time_limits.hard / 64
        )
        while True:
            start_time, initial_nodes = time.perf_counter(), scheduler.node_count
            selected, is_proven = self._get_chosen_indices(), True
            while len(selected) < self._multipv:
                if self._should_stop_multipv():
                    return
                is_proven &= self._search_variation(selected, slice_nodes)
                selected.append(select_variation(self._tree, selected))
            if is_proven:
                return
            if scheduler.is_timed:
                seconds = time.perf_counter() - start_time + 1e-9
                max_nodes = (scheduler.node_count - initial_nodes) / seconds * slice_seconds
            else:
                max_nodes = FIXED_ROUND_NODES * len(self._workers)
            if self._signal.clock_start is not None:
                max_nodes = min(max_nodes, (self._max_nodes - scheduler.node_count) / self._multipv)
            slice_nodes = max(int(min(2 * slice_nodes, max_nodes)), 1)

    def _search_variation(self, excluded: list[int], node_count: int) -> bool:
        """Search the root moves not at the indices `excluded`. Return whether that proved them."""
        tree, scheduler = self._tree, self._scheduler
        scheduler.slice_end = scheduler.node_count + node_count

        def is_slice_done() -> bool:
            is_proven = bool(tree.proof[tree.root] != UNPROVEN)
            return is_proven or scheduler.node_count >= scheduler.slice_end or self._must_stop()

        with mask_root_moves(tree, excluded):
            with scheduler.start_helpers() if node_count >= INITIAL_ROUND_NODES else nullcontext():
                scheduler.run_rounds(0, is_slice_done)
            return compute_root_proof(tree) != UNPROVEN

    def _must_stop(self) -> bool:
        """Return whether the search is stopped, has failed, or has reached a hard limit."""
        if self._signal.stopped.is_set() or self._scheduler.helper_errors:
            return True
        elapsed, node_count = self._signal.get_elapsed_seconds(), self._scheduler.node_count
        return is_hard_limit_reached(self._time_limits, self._max_nodes, elapsed, node_count)

    def _should_stop_search(self) -> bool:
        """Also reports progress and advances the mate search."""
        tree, elapsed = self._tree, self._signal.get_elapsed_seconds()
        if self._signal.stopped.is_set() or tree.proof[tree.root] != UNPROVEN:
            return True
        self._report_progress()
        self._advance_mate_search()
        if self._mate_line or self._is_mate_request_over() or self._must_stop():
            return True
        if elapsed is None or self._time_limits.soft == math.inf:
            return False
        edges, node_count = get_root_slice(tree), self._scheduler.node_count
        is_playable = tree.proof[edges] >= UNPROVEN
        speed = node_count / (time.perf_counter() - self._start_time)
        visits, values = tree.visits[edges][is_playable], tree.value[edges][is_playable]
        return is_soft_limit_reached(self._time_limits, elapsed, node_count, speed, visits, values)

    def _should_stop_multipv(self) -> bool:
        """Also reports progress and advances the mate search. A proof does not stop it."""
        elapsed = self._signal.get_elapsed_seconds()
        if self._must_stop() or (elapsed is not None and elapsed >= self._time_limits.soft):
            return True
        self._report_progress()
        self._advance_mate_search()
        return self._is_mate_request_over()

    def _advance_mate_search(self) -> None:
        search = self._mate_search
        if search is None:
            return
        step_budget = _BACKGROUND_MATE_STEPS * self._scheduler.node_count - search.step_count
        if self._limits.mate or step_budget >= MATE_SLICE_STEPS:
            search.run_steps(MATE_SLICE_STEPS)
        self._mate_line = search.line

    def _is_mate_request_over(self) -> bool:
        """Return whether `Limits.mate` is decided, and the tree is large enough for a move."""
        if not self._limits.mate or self._scheduler.node_count < _NO_MATE_NODES:
            return False
        search = self._mate_search
        return not search or search.is_finished or compute_root_proof(self._tree) != UNPROVEN

    def _find_shorter_win(self, max_plies: int) -> None:
        """Use the rest of the limits to search for a win within `max_plies`."""
        search = MateSearch(self._position, max_plies)
        max_steps = min(self._max_nodes * MATE_STEPS_PER_NODE, _MAX_MATE_STEPS)
        self._report_progress(force=True)
        while not search.is_finished and search.step_count < max_steps:
            elapsed = self._signal.get_elapsed_seconds() or 0
            if self._signal.stopped.is_set() or elapsed >= min(self._time_limits):
                break
            search.run_steps(int(min(MATE_SLICE_STEPS, max_steps)))
        self._mate_line = search.line

    def _report_progress(self, *, force: bool = False) -> None:
        is_due = force or time.perf_counter() - self._report_time >= REPORT_SECONDS
        if self._on_progress and is_due:
            self._on_progress(self._read_result())
            self._report_time = time.perf_counter()

    def _get_chosen_indices(self) -> list[int]:
        """Return the root index of the move that overrides the greedy choice, if there is one."""
        move = self._mate_line[0] if self._mate_line else self._halving_move
        return [] if move is None else [get_root_moves(self._tree).tolist().index(move)]

    def _read_result(self) -> Result:
        tree, node_count = self._tree, self._scheduler.node_count
        variations = self._get_chosen_indices()
        while self._multipv > 1 and len(variations) < self._multipv:
            variations.append(select_variation(tree, variations))
        candidates = read_candidates(
            tree,
            self._position,
            variations,
            self._mate_line,
            lcb_weight=self._parameters.lcb_weight,
            in_flight=self._scheduler.has_helpers,
        )
        counters = np.hstack([worker.counters for worker in self._workers])
        return Result(
            candidates,
            read_root_value(tree) if candidates[0].value is None else candidates[0].value,
            nodes=node_count,
            seconds=time.perf_counter() - self._start_time,
            max_depth=int(counters["max_depth"].max()),
            draw_probability=float(counters["draw_sum"].sum()) / DRAW_SCALE / max(node_count, 1),
            tree_usage=min(float(tree.head[0]) / tree.capacity - 1, 1.0),
        )

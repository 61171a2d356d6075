"""A search tree and its workers, reused from one move to the next."""

import gc
import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from zugzero.config.schema import SearchSettings
from zugzero.search.batch_evaluator import BatchEvaluator
from zugzero.search.controller import SearchController
from zugzero.search.evaluators import Evaluator
from zugzero.search.limits import Limits, Signal, format_number
from zugzero.search.mate_search import MateSearch
from zugzero.search.nodes import SearchNode, copy_search_tree
from zugzero.search.parameters import create_search_parameters
from zugzero.search.results import Result
from zugzero.search.tree import MAX_THREADS, advance_root, clear_tree
from zugzero.search.workers import create_search_workers
from zugzero_games import InputError
from zugzero_games.game import Game
from zugzero_games.position import Position

MAX_HASH_MB = 1 << 17
_MAX_REUSE_PLIES = 16


def resolve_thread_count(threads: int | None) -> int:
    """Return `threads` after validation or, for None, the number of cores available."""
    if threads is None:
        return min(os.process_cpu_count() or 1, MAX_THREADS)
    if not 1 <= threads <= MAX_THREADS:
        raise InputError(f"threads must be from 1 to {MAX_THREADS}, not {format_number(threads)}")
    return threads


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """The collector would take a tenth of the compiler's time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _find_moves_between(ancestor: Position, position: Position) -> list[int] | None:
    """Return the moves from `ancestor` to `position`, or None if it is not a recent ancestor."""
    moves = list[int]()
    while position.state != ancestor.state or not np.array_equal(position.keys, ancestor.keys):
        if not position.previous or position.last_move is None or len(moves) == _MAX_REUSE_PLIES:
            return None
        moves.append(position.last_move)
        position = position.previous
    return moves[::-1]


class Searcher:
    """Runs one search at a time, with one thread for each of `evaluators`.

    They are distinct inline evaluators, or repetitions of one `BatchEvaluator`.
    """

    def __init__(
        self,
        game: Game,
        evaluators: Sequence[Evaluator | BatchEvaluator],
        settings: SearchSettings,
        hash_mb: float,
    ) -> None:
        if not 1 <= hash_mb <= MAX_HASH_MB:
            raise InputError(
                f"hash_mb must be from 1 to {MAX_HASH_MB}, not {format_number(hash_mb)}"
            )
        try:
            self._workers = create_search_workers(game, evaluators, int(hash_mb * 2**20))
        except MemoryError:
            raise InputError(f"there is not enough memory for a tree of {hash_mb} MB") from None
        self.game, self.settings, self.tree = game, settings, self._workers[0].tree
        self._root: Position | None = None  # of the last finished search
        self._root_node: SearchNode | None = None  # a copy of its tree, made on request
        self._is_reusable = False
        self._multipv = 1  # of the last search

    def reset_tree(self) -> None:
        """Make the next search start with an empty tree."""
        self._root = self._root_node = None

    def compile(self) -> None:
        """Load or compile every kernel that a search may call, so that none delays a search."""
        start = Position.start(self.game)
        with _disable_garbage_collection():
            self.search(start, Limits(nodes=2))
            self.search(start, Limits(movetime=0))
            if self._workers[0].uses_rules:
                MateSearch(start).run_steps(1)
        self.reset_tree()

    def get_root_node(self) -> SearchNode:
        """Return the root of a copy of the last search's tree, which later searches preserve."""
        if self._root is None:
            raise InputError("there is no search tree: no search has finished in this game")
        self._root_node = self._root_node or copy_search_tree(self.tree, self._root)
        return self._root_node

    def _move_root(self, position: Position, can_reuse: bool) -> None:
        moves = _find_moves_between(self._root, position) if self._root and can_reuse else None
        self.reset_tree()  # a search that raises leaves in-flight visits in the tree
        if moves is None:
            clear_tree(self.tree)
        for move in moves or ():
            advance_root(self.tree, move)
        for worker in self._workers:
            worker.set_root(position)

    def search(
        self,
        position: Position,
        limits: Limits,
        *,
        signal: Signal | None = None,
        only: Collection[int] = (),
        multipv: int = 1,
        on_progress: Callable[[Result], None] | None = None,
    ) -> Result:
        """Search a position that has legal moves: those in `only`, unless it is empty."""
        # The root's statistics depend on `only` and `multipv`, and latent states are not real.
        is_reusable = not only and self._workers[0].uses_rules
        self._move_root(position, is_reusable and self._is_reusable and multipv == self._multipv)
        controller = SearchController(
            self._workers,
            create_search_parameters(self.settings),
            position,
            limits,
            min(multipv, len(only or position.legal_moves)),
            signal or Signal(),
            on_progress,
        )
        result = controller.run_search(only)
        self._root, self._is_reusable, self._multipv = position, is_reusable, multipv
        return result

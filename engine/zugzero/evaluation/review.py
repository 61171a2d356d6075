"""A game review: every position is searched on all cores, and every move is judged."""

import itertools
import threading
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import NamedTuple

from zugzero.evaluation.accuracy import Judgment, compute_accuracy, compute_loss, judge_move
from zugzero.evaluation.pool import ResourcePool
from zugzero.evaluation.scores import create_evaluation, evaluate_candidate, evaluate_outcome
from zugzero.player import Player
from zugzero.search.limits import Limits, Signal
from zugzero.search.mate_search import MATE_SLICE_STEPS, MateSearch
from zugzero.search.results import Candidate
from zugzero.search.searcher import resolve_thread_count
from zugzero_games.game_tree import Evaluation
from zugzero_games.position import Position

REVIEW_HASH_MB = 32
_FIRST_PASS_LIMITS, _VERIFICATION_LIMITS = Limits(nodes=4000), Limits(nodes=20_000)
_MIN_VERIFIED_LOSS = 0.13
_MIN_MATE_SEARCH_VALUE, _MATE_STEPS_PER_NODE, _MAX_MATE_STEPS = 0.5, 50, 200_000
_SERIOUS_JUDGMENTS = Judgment.MISTAKE, Judgment.BLUNDER
_FIRST_PASS_PROGRESS = 0.5
_MAX_LINE_PLIES = 10
_STOP_POLL_SECONDS = 0.01


class PositionAnalysis(NamedTuple):
    evaluation: Evaluation
    best_line: tuple[int, ...]  # empty if the game is over
    is_final: bool  # no deeper search will replace it
    runner_up: PositionAnalysis | None = None  # of the second-best move


class MoveReview(NamedTuple):
    position: Position  # before the move
    move: int
    best_line: tuple[int, ...]  # from `position`
    evaluation: Evaluation  # after the move
    loss: float  # of the mover's win chance, from 0 to 2
    judgment: Judgment | None


class GameReview:
    """The results for the history of `end`. Any thread may read them while a Reviewer runs."""

    def __init__(self, end: Position) -> None:
        self.positions = end.history()
        self.progress = 0.0  # from 0 to 1
        self.is_complete = False
        self.revision = 0  # incremented by each result
        self.analyses: list[PositionAnalysis | None] = [None] * len(self.positions)
        if end.outcome is not None:  # an earlier draw by rule was not claimed, so it is searched
            self.analyses[-1] = PositionAnalysis(evaluate_outcome(end), (), True)

    def get_evaluation(self, ply: int) -> Evaluation | None:
        """Return the evaluation of `positions[ply]`, or None until it has been searched."""
        analysis = self.analyses[ply]
        return analysis.evaluation if analysis else None

    def get_move(self, ply: int) -> MoveReview | None:
        """Return the review of the move from `positions[ply]`, once both ends are searched."""
        if not 0 <= ply < len(self.positions) - 1:
            return None
        before, after = self.analyses[ply : ply + 2]
        return _review_move(self.positions[ply + 1], before, after) if before and after else None

    def compute_accuracy(self) -> tuple[float | None, float | None]:
        """Return each side's accuracy, from 0 to 100, up to the first unsearched position."""
        evaluations = [
            analysis.evaluation
            for analysis in itertools.takewhile(bool, self.analyses.copy())
            if analysis
        ]
        movers = [position.side_to_move for position in self.positions[: len(evaluations)]]
        return compute_accuracy(evaluations, movers[:-1])

    def list_pending_plies(self) -> list[int]:
        """Return the unsearched plies; if there are none, those around unverified losses."""
        analyses = list(filter(None, self.analyses))
        if len(analyses) < len(self.analyses):
            return [ply for ply, analysis in enumerate(self.analyses) if not analysis]
        suspect_plies = set[int]()
        for ply, (before, after) in enumerate(itertools.pairwise(analyses)):
            # This includes a loss after the best move, which shows that it was not the best.
            change = before.evaluation, after.evaluation, self.positions[ply].side_to_move
            is_serious = judge_move(*change) in _SERIOUS_JUDGMENTS
            if is_serious or compute_loss(*change) >= _MIN_VERIFIED_LOSS:
                suspect_plies |= {ply, ply + 1}
        return sorted(ply for ply in suspect_plies if not analyses[ply].is_final)


def _review_move(end: Position, before: PositionAnalysis, after: PositionAnalysis) -> MoveReview:
    """Review the last move of `end`, from the analyses of its previous position and of `end`."""
    position, move, evaluation = end.previous, end.last_move, after.evaluation
    assert position is not None
    assert move is not None
    side = position.side_to_move
    if before.best_line[0] == move:
        # The best move loses nothing, unless the next position's search refutes it.
        runner_up = before.runner_up
        if (
            not runner_up
            or judge_move(runner_up.evaluation, evaluation, side) not in _SERIOUS_JUDGMENTS
        ):
            return MoveReview(position, move, before.best_line, evaluation, 0.0, None)
        before = runner_up
    loss = compute_loss(before.evaluation, evaluation, side)
    judgment = judge_move(before.evaluation, evaluation, side)
    return MoveReview(position, move, before.best_line, evaluation, loss, judgment)


def _get_line(move: Candidate) -> tuple[int, ...]:
    return tuple(code for _, code in itertools.islice(move.iterate_line(), _MAX_LINE_PLIES))


def _find_mate(position: Position, max_steps: int, signal: Signal) -> list[int]:
    """Return a shortest forced win, or no moves. MCTS misses those that start with a low prior."""
    # Each depth uses up at least one slice.
    search, slice_steps = MateSearch(position), min(MATE_SLICE_STEPS, max_steps // 10)
    while not (search.is_finished or search.step_count >= max_steps or signal.stopped.is_set()):
        search.run_steps(slice_steps)
    return search.line


def _analyse_position(
    player: Player, position: Position, limits: Limits, is_final: bool, signal: Signal
) -> PositionAnalysis:
    player.new_game()  # so that the result does not depend on which thread searched what
    signal.ponder_hit()  # starts the clock
    result = player.search(position, limits, signal=signal)
    best, runner_up = result.moves[0], None
    # A search without a node limit includes a mate search.
    if limits.nodes and not best.proven and result.value > _MIN_MATE_SEARCH_VALUE:
        max_steps = min(_MATE_STEPS_PER_NODE * limits.nodes, _MAX_MATE_STEPS)
        if mate_line := _find_mate(position, max_steps, signal):
            best = best.with_mate(mate_line)
    if (
        not best.proven
        and len(result.moves) > 1
        and (second := evaluate_candidate(result.moves[1]))
    ):
        runner_up = PositionAnalysis(second, _get_line(result.moves[1]), is_final)
    evaluation = evaluate_candidate(best) or create_evaluation(position, result.value)
    return PositionAnalysis(evaluation, _get_line(best), is_final or best.proven, runner_up)


class Reviewer:
    """One player for each of `threads`, all cores by default. It runs one review at a time.

    With `limits`, each position is searched once under them. Without, a short search of each
    position is followed by a longer one before and after each move that seems to lose something.
    """

    def __init__(
        self,
        create_player: Callable[[], Player],
        threads: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._players = [create_player() for _ in range(resolve_thread_count(threads))]
        self._limits = limits

    def run(self, review: GameReview, stop: threading.Event | None = None) -> Generator[int]:
        """Fill in `review`, and yield each ply as its result arrives.

        Setting `stop` or closing the generator ends the searches. A later run resumes the review.
        """
        stop = stop or threading.Event()
        while not stop.is_set():
            if not (plies := review.list_pending_plies()):
                review.progress, review.is_complete = 1.0, True
                review.revision += 1
                return
            is_first_pass = review.analyses[plies[0]] is None
            target = _FIRST_PASS_PROGRESS if is_first_pass else 0.8 + 0.2 * review.progress
            step = ((1.0 if self._limits else target) - review.progress) / len(plies)
            for ply in self._search_plies(review, plies, is_first_pass, stop):
                review.progress = min(review.progress + step, 1.0)
                review.revision += 1
                yield ply

    def _search_plies(
        self, review: GameReview, plies: list[int], is_first_pass: bool, stop: threading.Event
    ) -> Iterator[int]:
        limits = self._limits or (_FIRST_PASS_LIMITS if is_first_pass else _VERIFICATION_LIMITS)
        is_final, remaining = bool(self._limits) or not is_first_pass, iter(plies)
        in_flight: dict[Future[PositionAnalysis], tuple[int, Signal]] = {}
        with ResourcePool(self._players) as pool:
            try:
                while not stop.is_set():
                    for ply in itertools.islice(remaining, 2 * len(self._players) - len(in_flight)):
                        signal, position = Signal(pondering=True), review.positions[ply]
                        future = pool.submit(_analyse_position, position, limits, is_final, signal)
                        in_flight[future] = ply, signal
                    if not in_flight:
                        return
                    for future in wait(in_flight, _STOP_POLL_SECONDS, FIRST_COMPLETED).done:
                        ply, _ = in_flight.pop(future)
                        review.analyses[ply] = future.result()
                        yield ply
            finally:
                for _, signal in in_flight.values():
                    signal.stop()

    def judge_move(self, position: Position, move: int) -> MoveReview:
        """Return the review of `move` in `position`, searched as a suspected mistake would be."""
        review = GameReview(position.play(move))
        plies = [ply for ply in (position.ply, position.ply + 1) if not review.analyses[ply]]
        list(self._search_plies(review, plies, False, threading.Event()))
        move_review = review.get_move(position.ply)
        assert move_review is not None
        return move_review

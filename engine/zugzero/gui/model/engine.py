"""Schedules the searches of one session: the bot's moves, hints, the review and the analysis."""

import functools
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from zugzero.evaluation.annotation import annotate_tree
from zugzero.evaluation.review import REVIEW_HASH_MB, Reviewer
from zugzero.evaluation.scores import evaluate_outcome
from zugzero.formats.polyglot import OpeningBook
from zugzero.gui.model.analysis import Analysis, create_analysis
from zugzero.gui.model.clock import MIN_MOVE_SECONDS, sample_move_seconds
from zugzero.gui.model.executor import BackgroundExecutor
from zugzero.gui.model.preferences import Mode
from zugzero.gui.model.review import LineReview, RetryExercise, RetryState
from zugzero.gui.model.session import Session
from zugzero.levels import Level
from zugzero.player import Player
from zugzero.search.limits import Limits, Signal
from zugzero.search.results import Result
from zugzero_games.game_tree import Evaluation
from zugzero_games.position import Position

_HINT_LIMITS, _ANALYSIS_LIMITS = Limits(movetime=400), Limits(movetime=60_000)
_MAX_AUTO_REVIEW_PLIES = 1000
_MOVE_OVERHEAD_MS = 60  # a few frames
_DRAW_THRESHOLD, _LONG_GAME_DRAW_THRESHOLD, _LONG_GAME_PLIES = -0.2, 0.05, 60


class TaskKind(Enum):
    BOT_MOVE = auto()
    HINT = auto()
    RETRY = auto()
    REVIEW = auto()
    ANALYSIS = auto()


class TaskRequest(NamedTuple):
    kind: TaskKind
    position: Position
    line_count: int = 1


@dataclass(eq=False)
class SearchTask:
    """A request in progress. The background thread writes the fields below `future`."""

    request: TaskRequest
    signal: Signal = field(default_factory=Signal)
    start_time: float = field(default_factory=time.monotonic)
    is_finished: bool = False  # its outcome has been applied
    future: Future[None] = field(default_factory=Future)
    analysis: Analysis | None = None
    move: int | None = None  # the move that was chosen, or the retried move if it was accepted
    min_seconds: float = 0.0  # before the outcome is applied

    def record_result(self, result: Result) -> None:
        self.analysis, self.move = create_analysis(result), result.moves[0].code


class EngineController:
    """Runs the one task that matters most. Call its methods on the frame thread only."""

    def __init__(
        self,
        session: Session,
        create_player: Callable[..., Player],
        executor: BackgroundExecutor,
        book: OpeningBook | None,
    ) -> None:
        """Build a player, which is slow. `create_player` accepts the keyword `hash_mb`."""
        self._session, self._executor, self._book = session, executor, book
        self._create_player, self._player, self._rng = (
            create_player,
            create_player(),
            random.Random(),
        )
        self._evaluations: dict[Position, Evaluation] = {}
        self._hint_position: Position | None = None
        self._was_live = True  # so that an opened game is reviewed like one that has just ended
        self._is_annotation_pending = False
        self.task: SearchTask | None = None
        self.analysis: Analysis | None = None  # of the latest search
        self.hint: int | None = None
        self.review: LineReview | None = None
        self.exercise: RetryExercise | None = None

    @functools.cached_property
    def _reviewer(self) -> Reviewer:
        """Used on the background thread only."""
        return Reviewer(functools.partial(self._create_player, hash_mb=REVIEW_HASH_MB))

    def get_evaluation(self) -> Evaluation | None:
        """Return the best known evaluation of the current node."""
        node = self._session.node
        if node.position.outcome is not None:
            return evaluate_outcome(node.position)
        reviewed = self.review.snapshot.evaluations.get(node) if self.review else None
        return self._evaluations.get(node.position) or reviewed or node.evaluation

    def is_draw_acceptable(self) -> bool:
        """Return whether the bot stands worse, or is no better in a long game."""
        position = self._session.end.position
        evaluation = self._evaluations.get(position)
        threshold = (
            _LONG_GAME_DRAW_THRESHOLD if position.ply >= _LONG_GAME_PLIES else _DRAW_THRESHOLD
        )
        bot_sign = 1 if self._session.setup.side else -1
        return evaluation is not None and bot_sign * evaluation.value < threshold

    def request_hint(self) -> None:
        self._hint_position = self._session.node.position
        self._session.mark_assisted()

    def start_review(self) -> None:
        """Review the main line, replacing any earlier review."""
        self.stop_task()
        self.review, self._is_annotation_pending = LineReview(self._session.end), False

    def annotate_game(self) -> None:
        """Write the review's evaluations, judgments and better lines into the tree."""
        if self.review:
            with self._session.edit_tree(by_user=self._session.setup.mode != Mode.TWO_BOTS):
                annotate_tree(self.review.nodes, self.review.results)

    def stop_task(self) -> None:
        if self.task:
            self.task.signal.stop()
        self.task = None

    def update_tasks(self, analysis_line_count: int) -> None:
        """Apply new results and start the next task. A line count of 0 disables the analysis."""
        self._update_review()
        if self._hint_position is not self._session.node.position:
            self._hint_position = self.hint = None
        request = self._choose_request(analysis_line_count)
        if self.task and self.task.request != request:
            self.stop_task()
        if self.task:
            self._poll_task(self.task)
        elif request:
            self.task = SearchTask(request)
            self.task.future = self._executor.submit(self._create_job(self.task))

    def _update_review(self) -> None:
        session = self._session
        ply_count = session.end.position.ply
        if self._was_live and not session.is_live and 0 < ply_count <= _MAX_AUTO_REVIEW_PLIES:
            self.start_review()
            is_played = session.setup.mode != Mode.ANALYSIS
            self._is_annotation_pending = is_played and session.end.evaluation is None
        self._was_live = session.is_live
        if self.review and not self.review.is_in_tree:
            self.review = self.exercise = None
        if self.review:
            self.review.update_snapshot()
            if self._is_annotation_pending and self.review.is_complete:
                self._is_annotation_pending = False
                self.annotate_game()

    def _choose_request(self, line_count: int) -> TaskRequest | None:
        session, position = self._session, self._session.node.position
        if session.is_bot_turn:
            return TaskRequest(TaskKind.BOT_MOVE, session.end.position)
        if self.exercise:
            is_pending = self.exercise.state == RetryState.EVALUATING
            return TaskRequest(TaskKind.RETRY, self.exercise.position) if is_pending else None
        if self._hint_position and self.hint is None:
            return TaskRequest(TaskKind.HINT, position)
        if self.review and not self.review.is_complete:
            return TaskRequest(TaskKind.REVIEW, self.review.nodes[-1].position)
        if line_count and position.outcome is None:
            return TaskRequest(TaskKind.ANALYSIS, position, line_count)
        return None

    def _create_job(self, task: SearchTask) -> Callable[[], None]:
        """Return the work of `task`, bound to the session's current state."""
        match task.request.kind:
            case TaskKind.BOT_MOVE:
                clock, side = self._session.clock, task.request.position.side_to_move
                times = (clock.remaining[side], clock.increment) if clock else None
                return functools.partial(self._choose_bot_move, task, times)
            case TaskKind.REVIEW:
                assert self.review
                return functools.partial(self._run_review, self.review, task.signal.stopped)
            case TaskKind.RETRY:
                return functools.partial(self._judge_attempt, task)
            case _:
                return functools.partial(self._analyze_position, task)

    def _choose_bot_move(self, task: SearchTask, times: tuple[float, float] | None) -> None:
        setup, position, limits = self._session.setup, task.request.position, None
        task.min_seconds = min(MIN_MOVE_SECONDS, times[0] / 100) if times else MIN_MOVE_SECONDS
        task.move = self._book.choose_move(position, self._rng) if self._book else None
        if task.move is not None:
            return
        if times:
            limits = Limits(
                clock=1000 * times[0], increment=1000 * times[1], overhead=_MOVE_OVERHEAD_MS
            )
        result = Level(setup.level, setup.vary_openings).play(
            self._player, position, limits, signal=task.signal, on_progress=task.record_result
        )
        task.record_result(result)
        if times:
            task.min_seconds = sample_move_seconds(result, *times, self._rng)

    def _analyze_position(self, task: SearchTask) -> None:
        kind, position, line_count = task.request
        result = self._player.search(
            position,
            _HINT_LIMITS if kind == TaskKind.HINT else _ANALYSIS_LIMITS,
            signal=task.signal,
            multipv=line_count,
            on_progress=task.record_result,
        )
        task.record_result(result)

    def _run_review(self, review: LineReview, stop: threading.Event) -> None:
        for _ in self._reviewer.run(review.results, stop):
            pass

    def _judge_attempt(self, task: SearchTask) -> None:
        before, move = task.request.position.previous, task.request.position.last_move
        assert before
        assert move is not None
        task.move = None if self._reviewer.judge_move(before, move).judgment else move

    def _poll_task(self, task: SearchTask) -> None:
        is_done = task.future.done()
        if analysis := task.analysis:
            self.analysis, self._evaluations[analysis.position] = analysis, analysis.evaluation
        if task.is_finished or not is_done or time.monotonic() < task.start_time + task.min_seconds:
            return
        task.is_finished = True
        task.future.result()  # raises the job's error, once
        if task.request.kind == TaskKind.HINT:
            self.hint = task.move
        elif task.request.kind == TaskKind.RETRY and self.exercise:
            self.exercise.finish_attempt(is_correct=task.move is not None)
        elif task.request.kind == TaskKind.BOT_MOVE and task.move is not None:
            self._session.append_move(task.move)
            if analysis:
                self._evaluations[self._session.end.position] = analysis.evaluation

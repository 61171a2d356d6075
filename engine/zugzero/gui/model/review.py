"""The review of one line of a game tree, and the exercise of retrying its mistakes."""

import itertools
from enum import Enum, auto
from typing import NamedTuple

from zugzero.evaluation.review import GameReview, MoveReview
from zugzero_games.game_tree import Evaluation, GameNode
from zugzero_games.position import Position


class ReviewSnapshot(NamedTuple):
    """The results so far, by the node that each move leads to, in the order of play."""

    evaluations: dict[GameNode, Evaluation]
    errors: dict[GameNode, MoveReview]  # the inaccuracies, mistakes and blunders
    accuracies: tuple[float | None, float | None]


class LineReview:
    """Maps a GameReview, which a background thread fills in, to the nodes up to `end`."""

    def __init__(self, end: GameNode) -> None:
        self.nodes, self.results = end.get_path(), GameReview(end.position)
        self._plies = {node: ply for ply, node in enumerate(self.nodes)}
        self.revision = -1  # of `results`, when `snapshot` was taken
        self.update_snapshot()

    @property
    def is_in_tree(self) -> bool:
        """Whether none of the reviewed nodes has been deleted."""
        return all(child in parent.variations for parent, child in itertools.pairwise(self.nodes))

    def update_snapshot(self) -> None:
        results = self.results
        if results.revision == self.revision:
            return
        self.revision, self.is_complete = results.revision, results.is_complete
        evaluations, errors = dict[GameNode, Evaluation](), dict[GameNode, MoveReview]()
        for ply, node in enumerate(self.nodes):
            if evaluation := results.get_evaluation(ply):
                evaluations[node] = evaluation
            if (move := results.get_move(ply - 1)) and move.judgment:
                errors[node] = move
        self.snapshot = ReviewSnapshot(evaluations, errors, results.compute_accuracy())

    def find_ply(self, node: GameNode) -> int:
        """Return the ply of `node`, or of its last ancestor in the reviewed line."""
        while node not in self._plies and node.parent:
            node = node.parent
        return self._plies[node]

    def find_error(self, node: GameNode, direction: int) -> GameNode | None:
        """Return the nearest error after (1) or before (-1) `node`."""
        ply, errors = self.find_ply(node), list(self.snapshot.errors)[::direction]
        return next((error for error in errors if (self._plies[error] - ply) * direction > 0), None)

    def list_errors(self, side: int) -> list[tuple[GameNode, MoveReview]]:
        errors = self.snapshot.errors.items()
        return [(node, move) for node, move in errors if move.position.side_to_move == side]


class RetryState(Enum):
    AWAITING_MOVE = auto()
    EVALUATING = auto()
    REJECTED = auto()
    SOLVED = auto()
    SOLUTION_SHOWN = auto()
    FINISHED = auto()


class RetryExercise:
    """Asks for a better move at each error. The attempts do not change the game tree."""

    def __init__(self, errors: list[tuple[GameNode, MoveReview]]) -> None:
        self.errors, self.index, self.solved_count = errors, 0, 0
        self.state = RetryState.AWAITING_MOVE
        self.attempt: Position | None = None  # after the move that was tried last

    @property
    def node(self) -> GameNode:
        """The node that the current error led to."""
        return self.errors[self.index][0]

    @property
    def error(self) -> MoveReview:
        return self.errors[self.index][1]

    @property
    def can_move(self) -> bool:
        return self.state in (RetryState.AWAITING_MOVE, RetryState.REJECTED)

    @property
    def position(self) -> Position:
        """The position to show."""
        return self.attempt if self.attempt and not self.can_move else self.error.position

    def try_move(self, move: int) -> None:
        """Judge `move` at once if the review already did; otherwise await `finish_attempt`."""
        self.attempt, self.state = self.error.position.play(move), RetryState.EVALUATING
        if move in (self.error.best_line[0], self.error.move):
            self.finish_attempt(is_correct=move != self.error.move)

    def finish_attempt(self, *, is_correct: bool) -> None:
        self.state = RetryState.SOLVED if is_correct else RetryState.REJECTED
        self.solved_count += is_correct

    def show_solution(self) -> None:
        self.attempt, self.state = None, RetryState.SOLUTION_SHOWN

    def select_next_error(self) -> None:
        is_last = self.index + 1 == len(self.errors)
        self.index += not is_last
        self.attempt = None
        self.state = RetryState.FINISHED if is_last else RetryState.AWAITING_MOVE

"""The result of a search: the root moves with their statistics and principal variations."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from zugzero.search.dynamics import get_node_value
from zugzero.search.limits import compute_nominal_depth
from zugzero.search.proofs import (
    EXCLUDED,
    MATE,
    UNPROVEN,
    compute_sort_key,
    get_plies_to_end,
    get_proven_value,
    select_best_edge,
)
from zugzero.search.stack import MAX_DEPTH
from zugzero.search.tree import Tree, get_child_range
from zugzero_games.jit import Int64Array, MoveArray, kernel
from zugzero_games.jit.pointers import as_pointers, offset_pointer
from zugzero_games.position import Position

_CENTIPAWN_SCALE = 800 / math.log(10)  # 400 centipawns are odds of 10 to 1


def convert_to_centipawns(value: float) -> int:
    """Return the centipawn score of an expected outcome `value` in [-1, 1]."""
    return round(_CENTIPAWN_SCALE * math.atanh(0.9999 * value))


@dataclass(frozen=True)
class Candidate:
    """One move at the root. Values are for the side that makes it."""

    position: Position
    line: tuple[int, ...]  # move codes: this move, then its principal variation
    visits: int
    prior: float
    value: float | None  # -1 to 1; None if the move was not searched
    proof: int

    @property
    def code(self) -> int:
        return self.line[0]

    @property
    def move(self) -> str:
        return self.position.move_name(self.code)

    @property
    def proven(self) -> bool:
        return self.proof != UNPROVEN

    @property
    def plies_to_end(self) -> int | None:
        """Counting this move: positive for a proven win, negative for a proven loss."""
        return get_plies_to_end(self.proof)

    @property
    def moves_to_end(self) -> int | None:
        """As `plies_to_end`, but only the mover's moves. Past `line`, the sides alternate."""
        if not (plies := self.plies_to_end):
            return None
        is_own = [True]
        if not self.position.game.is_alternating:
            side = self.position.side_to_move
            is_own = [position.side_to_move == side for position, _ in self.iterate_line()][
                : abs(plies)
            ]
        move_count = sum(is_own) + (abs(plies) - len(is_own) + (not is_own[-1])) // 2
        return move_count if plies > 0 else -move_count

    @property
    def score(self) -> tuple[int, float]:
        """A sort key: wins by length, values, unsearched moves, then losses by length."""
        return self.proof if self.plies_to_end else 0, -np.inf if self.value is None else self.value

    def with_mate(self, line: Sequence[int]) -> Candidate:
        """Return this move as a proven win along `line`."""
        return replace(self, line=tuple(line), value=1.0, proof=MATE - len(line))

    @property
    def value_text(self) -> str:
        """The value as text: "+0.25", "win in 3", "draw", or "-" if there is none."""
        if self.value is None:
            return "-"
        if moves := self.moves_to_end:
            return f"{'win' if moves > 0 else 'loss'} in {abs(moves)}"
        return "draw" if self.proven else f"{self.value:+.2f}"

    def iterate_line(self) -> Iterator[tuple[Position, int]]:
        """Yield each move of the line with the position before it, up to the end of the game."""
        position = self.position
        for code in self.line:
            if code not in position.legal_moves:  # a learned model does not know the rules
                return
            yield position, code
            position = position.play(code)
            if position.outcome is not None:
                return

    @property
    def pv(self) -> list[str]:
        return [position.move_name(code) for position, code in self.iterate_line()]


@dataclass(frozen=True)
class Result:
    """The outcome of one search, or a progress report."""

    moves: tuple[Candidate, ...]  # best first; empty if there is no legal move
    value: float  # the expected outcome for the side to move, -1 to 1
    nodes: int = 0  # simulations in this search, without reused ones
    seconds: float = 0.0
    max_depth: int = 0  # plies in the longest path
    draw_probability: float = 0.0  # the mean over the leaves
    tree_usage: float = 0.0  # the fraction of the tree's memory that has been used

    @property
    def best(self) -> str | None:
        return self.moves[0].move if self.moves else None

    @property
    def pv(self) -> list[str]:
        return self.moves[0].pv if self.moves else []

    @property
    def depth(self) -> int:
        return compute_nominal_depth(self.nodes)

    def compute_wdl(self, candidate: Candidate) -> tuple[float, float, float]:
        """Return win, draw and loss probabilities after `candidate`; if unsearched, before it."""
        value = self.value if candidate.value is None else candidate.value
        draw = min(1.0 if candidate.proven else self.draw_probability, 1 - abs(value))
        return (1 - draw + value) / 2, draw, (1 - draw - value) / 2


@kernel
def _read_lines(
    arrays: Tree,
    lines: MoveArray,
    lengths: Int64Array,
    sort_keys: NDArray[np.float64],
    lcb_weight: float,
) -> tuple[int, int]:
    """Write a line and a sort key for each root move. Return the first root edge and the best.

    Each children pointer is read once, because another thread may move its block at any time.
    """
    tree = as_pointers(arrays)
    first, count = get_child_range(tree, tree.root)
    for index in range(count):
        line, edge, length = offset_pointer(as_pointers(lines), index * MAX_DEPTH), first + index, 0
        sort_keys[index] = compute_sort_key(tree, edge)
        while True:
            line[length] = tree.move[edge]
            length += 1
            first_child, child_count = get_child_range(tree, edge)
            if length == MAX_DEPTH or child_count == 0:
                break
            edge = select_best_edge(tree, first_child, child_count, lcb_weight)
        lengths[index] = length
    return first, select_best_edge(tree, first, count, lcb_weight)


def _clip_value(value: float) -> float:
    return min(max(value, -1.0), 1.0)


def read_root_value(tree: Tree) -> float:
    """Return the mean value of the root, for its side to move."""
    return _clip_value(get_node_value(tree, None, tree.root))


def get_reported_value(value: float, proof: int, is_evaluated: bool) -> float | None:
    """Return an edge's proven value, its mean `value` within [-1, 1], or None if it has neither."""
    if proof != UNPROVEN:
        return get_proven_value(proof)
    return _clip_value(value) if is_evaluated else None


def read_candidates(
    tree: Tree,
    position: Position,
    variations: list[int],
    mate_line: list[int],
    *,
    lcb_weight: float,
    in_flight: bool,
) -> tuple[Candidate, ...]:
    """Return the root moves that are not excluded, best first.

    Those at the indices `variations`, or else the greedy choice, come first, sorted by score.
    `mate_line`, unless empty, is a win that the tree may not have proven. `in_flight` means that
    other threads are searching, so a first visit may still hold a placeholder value.
    """
    count = len(position.legal_moves)
    lines = np.empty((count, MAX_DEPTH), np.uint16)
    lengths, sort_keys = np.zeros(count, np.int64), np.zeros(count)
    first, best_edge = _read_lines(tree, lines, lengths, sort_keys, lcb_weight)
    variations = variations or [best_edge - first]
    sort_keys[variations] = np.inf
    fields = (tree.visits, tree.prior, tree.value, tree.proof)
    edges = list(zip(*(field[first : first + count].tolist() for field in fields), strict=True))
    candidates = []
    for index in np.argsort(-sort_keys, kind="stable").tolist():
        visits, prior, value, proof = edges[index]
        line = lines[index, : lengths[index]].tolist()
        if proof == EXCLUDED:
            continue
        value = get_reported_value(value, proof, visits and not (in_flight and len(line) == 1))
        candidate = Candidate(position, tuple(line), int(visits), prior, value, proof)
        is_mating = line[:1] == mate_line[:1]
        candidates.append(candidate.with_mate(mate_line) if is_mating else candidate)
    top_k = len(variations)
    candidates[:top_k] = sorted(candidates[:top_k], key=lambda move: move.score, reverse=True)
    return tuple(candidates)

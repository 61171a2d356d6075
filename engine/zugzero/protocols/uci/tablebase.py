"""Syzygy tables at the root: which moves to search, and the outcome of each.

DTZ is the distance in plies to a zeroing move: a capture, a pawn move or a mate. Minimizing it
always wins a won position, but it counts the loss of a spare piece as progress and does not prefer
a mate. So short mates rank first, and with spare material the search chooses among the safe wins.
"""

import contextlib
import os
import traceback
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import chess.syzygy

from zugzero.search.limits import Limits
from zugzero.search.mate_search import find_short_mate
from zugzero.search.results import Candidate, Result
from zugzero_games.chess.notation import to_board
from zugzero_games.chess.rules import FIFTY_MOVES
from zugzero_games.position import Position

_CLOCK_MARGIN = 4  # plies; a table may round DTZ down
_ZEROING_CLOCK = 20  # from this halfmove clock on, a winning zeroing move is preferred
_MAX_DTZ_AFTER_REPETITION = 8  # above this, a repetition in the history forces the minimum DTZ
_REPETITION_DEPTH = 2  # the winner's moves that are checked for a threefold repetition
_WDL_WIN = 2


class _MoveProbe(NamedTuple):
    outcome: int  # for the mover, under the fifty-move and repetition rules
    dtz: int  # of the next position: positive if the mover wins without those rules
    child: Position


@dataclass(frozen=True)
class RootRanking:
    """The tables' results for the root moves, by move code."""

    outcomes: Mapping[int, int]
    ranks: Mapping[int, tuple[int, ...]]  # higher is better; the search breaks ties
    mate_line: tuple[int, ...]  # a shortest mate, or empty

    def select_moves(self, multipv: int) -> tuple[list[int], int]:
        """Return the moves to search, and a `multipv` that covers the `multipv` best of them."""
        best_ranks = sorted(self.ranks.values(), reverse=True)[:multipv]
        moves = [move for move, rank in self.ranks.items() if rank >= best_ranks[-1]]
        return moves, multipv if best_ranks[0] == best_ranks[-1] else len(moves)

    def sort_result(self, result: Result) -> Result:
        """Return `result` with `mate_line` applied, ordered by mate score and then by rank."""

        def compute_sort_key(move: Candidate) -> tuple[int, ...]:
            return move.score[0], *self.ranks[move.code]

        moves = [
            move.with_mate(self.mate_line) if move.line[:1] == self.mate_line[:1] else move
            for move in result.moves
        ]
        moves.sort(key=compute_sort_key, reverse=True)
        return replace(result, moves=tuple(moves))


def _find_damaged_file(error: Exception) -> Path | None:
    """Return the table whose decoder raised `error`; most of python-chess's errors name none."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if path := getattr(frame.f_locals.get("self"), "path", None):
            return Path(path)
    return None


def _count_occurrences(position: Position) -> int:
    return int((position.keys[::-2] == position.keys[-1]).sum())


def _find_repeated_occupancies(position: Position) -> list[int]:
    """Return the occupancy bitboard of each position that one more occurrence would draw."""
    history = position.history()[-len(position.keys) :]
    return [to_board(step.state).occupied for step in history if _count_occurrences(step) > 1]


def _is_piece_hanging(child: Position) -> bool:
    """Return whether the side to move has a capture that cannot be answered by a recapture."""
    board = to_board(child.state)
    for capture in list(board.generate_legal_captures()):
        board.push(capture)
        can_recapture = any(board.generate_legal_captures(to_mask=1 << capture.to_square))
        board.pop()
        if not can_recapture:
            return True
    return False


class Tablebase:
    """The Syzygy tables in `directories`, which are separated as in PATH."""

    def __init__(self, directories: str, report_error: Callable[[str], None]) -> None:
        """A missing directory or a damaged table is passed to `report_error`, and skipped."""
        self._report_error, files = report_error, list[Path]()
        for path in (Path(name).expanduser() for name in directories.split(os.pathsep) if name):
            if path.is_dir():
                files += path.glob("*.rtb[wz]")
            else:
                report_error(f"no Syzygy directory at {path}")
        self._open_files(files)

    def _open_files(self, files: list[Path]) -> None:
        self._tables = chess.syzygy.Tablebase()
        self._files = [file for file in files if self._tables.add_file(file)]
        self._max_pieces = max((len(file.stem) - 1 for file in self._files), default=0)  # KQvKR

    def _query_table[Value](
        self, probe: Callable[[chess.Board], Value], board: chess.Board
    ) -> Value:
        """Return `probe(board)`. A damaged table is reported and closed, and raises KeyError."""
        try:
            return probe(board)
        except Exception as error:  # python-chess decodes without validation, so any type occurs
            path = _find_damaged_file(error)
            if path is None:
                raise
            self._report_error(f"ignoring the damaged Syzygy table {path}: {error}")
            self._tables.close()
            self._open_files([file for file in self._files if file != path])
            raise KeyError(path) from error

    def _probe_move(self, child: Position, repeated: list[int], depth: int) -> _MoveProbe:
        """Probe the move that led to `child`. `repeated` is from `_find_repeated_occupancies`."""
        if child.outcome is not None:
            return _MoveProbe(-child.outcome, 0, child)
        board = to_board(child.state)
        dtz = -self._query_table(self._tables.probe_dtz, board)
        if dtz == 0 or abs(dtz) + board.halfmove_clock > FIFTY_MOVES:
            return _MoveProbe(0, dtz, child)
        if dtz < 0:
            return _MoveProbe(-1, dtz, child)
        is_drawn = repeated and board.halfmove_clock and self._can_repeat(child, repeated, depth)
        return _MoveProbe(0 if is_drawn else 1, dtz, child)

    def _can_repeat(self, child: Position, repeated: list[int], depth: int) -> bool:
        """Return whether the loser, to move in `child`, draws within `depth` of its moves."""
        for reply in map(child.play, child.legal_moves):
            if reply.outcome == 0:
                return True
            if depth == 1:
                continue
            occupied = to_board(reply.state).occupied
            # Two plies change at most four squares, so any other reply is too far from a draw.
            if any((occupied ^ other).bit_count() <= 4 for other in repeated) and not any(
                self._probe_move(reply.play(move), repeated, depth - 1).outcome > 0
                for move in reply.legal_moves
            ):
                return True
        return False

    def _has_spare_material(self, position: Position) -> bool:
        """Return whether the side to move still wins without one of its pieces."""
        board = to_board(position.state)
        board.ep_square = None
        for square in chess.scan_forward(board.occupied_co[board.turn] & ~board.kings):
            reduced = board.copy()
            reduced.remove_piece_at(square)
            if reduced.was_into_check():
                continue
            with contextlib.suppress(KeyError):
                if self._query_table(self._tables.probe_wdl, reduced) == _WDL_WIN:
                    return True
        return False

    def _rank_wins(
        self, position: Position, wins: Mapping[int, _MoveProbe], has_repeated: bool
    ) -> dict[int, tuple[int, ...]]:
        distances = {
            move: win.dtz if win.child.state.halfmove_clock else 0 for move, win in wins.items()
        }
        can_deviate = self._has_spare_material(position) and (
            not has_repeated or min(distances.values()) <= _MAX_DTZ_AFTER_REPETITION
        )
        ranks: dict[int, tuple[int, ...]] = {}
        for move, (_, dtz, child) in wins.items():
            keeps_material = not _is_piece_hanging(child)
            if can_deviate and dtz + child.state.halfmove_clock <= FIFTY_MOVES - _CLOCK_MARGIN:
                is_zeroing_due = (
                    position.state.halfmove_clock >= _ZEROING_CLOCK
                    and not child.state.halfmove_clock
                )
                ranks[move] = 1, 1, keeps_material, -_count_occurrences(child), is_zeroing_due
            else:
                ranks[move] = 1, 0, -distances[move], keeps_material
        return ranks

    def rank_root_moves(
        self, position: Position, moves: Collection[int], limits: Limits
    ) -> RootRanking | None:
        """Rank `moves` (all legal moves, if empty). Return None if a table is unavailable."""
        if to_board(position.state).occupied.bit_count() > self._max_pieces:
            return None
        repeated = _find_repeated_occupancies(position)
        try:
            probes = {
                move: self._probe_move(position.play(move), repeated, _REPETITION_DEPTH)
                for move in moves or position.legal_moves
            }
        except KeyError:  # a missing or damaged table, or castling rights
            return None
        outcomes = {move: probe.outcome for move, probe in probes.items()}
        ranks = {move: _rank_non_winning_move(probe) for move, probe in probes.items()}
        if wins := {move: probe for move, probe in probes.items() if probe.outcome > 0}:
            ranks |= self._rank_wins(position, wins, bool(repeated))
        can_mate = wins or any(probe.dtz > 0 for probe in probes.values())
        mate_line = tuple(find_short_mate(position, limits)) if can_mate else ()
        if mate_line and mate_line[0] in probes:
            outcomes[mate_line[0]], ranks[mate_line[0]] = 1, (2,)
        return RootRanking(outcomes, ranks, mate_line)


def _rank_non_winning_move(probe: _MoveProbe) -> tuple[int, ...]:
    """A loss is ranked by DTZ only if the winner's errors could reach the fifty-move limit."""
    outcome, dtz, child = probe
    if outcome == 0:
        return 0, (dtz > 0) - (dtz < 0), -dtz
    is_near_limit = child.state.halfmove_clock - 2 * dtz >= FIFTY_MOVES
    return -1, child.state.halfmove_clock - dtz if is_near_limit else 0

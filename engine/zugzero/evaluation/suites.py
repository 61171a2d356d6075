"""Test suites: files of positions with known solutions."""

import csv
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from zugzero.formats.games import Entry, ErrorLog, parse_entries, split_entries
from zugzero.formats.positions import parse_position, parse_record
from zugzero.formats.registry import get_format
from zugzero.formats.text import PADDING, is_content, preview_lines, read_lines
from zugzero.player import Player
from zugzero.search.limits import Limits
from zugzero.search.results import Candidate
from zugzero_games import InputError
from zugzero_games.game import Game
from zugzero_games.position import Position

_OUTCOMES = "-LDW"  # worst to best


@dataclass(frozen=True)
class Problem:
    position: Position
    solution_moves: frozenset[int]  # the accepted first moves
    continuation: tuple[int, ...] = ()  # a puzzle's replies and later moves

    def check_solution(self, select_move: Callable[[Position], Candidate]) -> tuple[bool, str]:
        """Return whether `select_move` solves the problem, and its last move.

        If the solution ends in a win, any proven win that is at most as long also solves it.
        """
        position, accepted, continuation = self.position, self.solution_moves, self.continuation
        while True:
            choice, end = select_move(position), position.play(min(accepted))
            for move in continuation:
                end = end.play(move)
            is_win = end.outcome == (1 if end.side_to_move == position.side_to_move else -1)
            if is_win and 0 < (choice.plies_to_end or 0) <= len(continuation) + 1:
                return True, choice.move
            if choice.code not in accepted or len(continuation) < 2:
                return choice.code in accepted, choice.move
            position = position.play(choice.code).play(continuation[0])
            accepted, continuation = frozenset(continuation[1:2]), continuation[2:]


def _create_line_problem(start: Position, moves: list[int]) -> Problem:
    if not moves:
        raise InputError("the puzzle has no solution moves")
    return Problem(start, frozenset(moves[:1]), tuple(moves[1:]))


def _parse_epd(game: Game, line: str) -> Problem:
    position, operations = parse_record(game, line)
    accepted = set(position.legal_moves)
    operations = [operation for operation in operations if operation[0] in ("bm", "am")]
    if not operations:
        raise InputError("expected EPD with bm or am, or puzzle CSV with columns FEN and Moves")
    for opcode, text in operations:
        names = (word.strip("+#!?") for word in text.replace(",", " ").split())
        moves = {position.parse_move(name) for name in names if name}
        accepted = accepted & moves if opcode == "bm" else accepted - moves
    if not accepted:
        raise InputError("bm and am exclude every legal move")
    return Problem(position, frozenset(accepted))


def _parse_labeled_position(game: Game, line: str) -> Problem:
    """Parse the moves played, then an outcome letter for each move code."""
    *moves, labels = line.replace(",", " ").replace(";", " ").upper().split() or [""]
    if len(labels) != game.max_moves or set(labels) - set(_OUTCOMES):
        raise InputError(f"expected the moves played, then {game.max_moves} of W, D, L or -")
    position = parse_position(game, " ".join(moves) or "startpos")
    if {code for code, label in enumerate(labels) if label != "-"} != set(position.legal_moves):
        raise InputError("the labels do not match the legal moves")
    if not position.legal_moves:
        raise InputError("the game is over")
    best_label = max(labels, key=_OUTCOMES.index)
    return Problem(
        position, frozenset(code for code, label in enumerate(labels) if label == best_label)
    )


def _parse_problem(entry: Entry) -> Problem:
    if entry.is_pgn:
        tags, end = entry.read()
        if "FEN" not in tags or not end.ply:
            raise InputError("a problem needs a FEN tag and a solution")
        return _create_line_problem(end.history()[0], end.moves_played())
    entry.check_game_name()
    parse_line = (
        _parse_epd if get_format(entry.game).has_chess_notation else _parse_labeled_position
    )
    return parse_line(entry.game, entry.text)


class _CsvLayout(NamedTuple):
    line_index: int  # of the header, or of the first row if there is no header
    delimiter: str
    fen_column: int
    moves_column: int


def _find_csv_layout(preview: list[str]) -> _CsvLayout | None:
    """Return the layout of Lichess's puzzle CSV, or None if `preview` is not the start of one."""
    for index, line in enumerate(preview):
        delimiter = max(",;\t|", key=line.count)
        names = [name.strip(PADDING + '"').lower() for name in line.split(delimiter)]
        if {"fen", "moves"} <= set(names):
            return _CsvLayout(index, delimiter, names.index("fen"), names.index("moves"))
        if is_content(line) and names[0].count("/") == 7:
            break  # EPD
        if is_content(line) and len(names) >= 3 and names[1].count("/") == 7:
            return _CsvLayout(index, delimiter, 1, 2)
    return None


def _read_puzzles(
    game: Game, path: Path, lines: Iterator[str], layout: _CsvLayout
) -> Iterator[Problem]:
    line_index, delimiter, fen_column, moves_column = layout
    lines = itertools.islice(lines, line_index, None)
    rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line_number, is_empty = line_index + 1, True
    try:
        for row in rows:
            fields = [field.strip(PADDING) for field in row]
            if any(fields) and not fields[0].startswith("#"):
                fields += [""] * (max(fen_column, moves_column) + 1 - len(fields))
                fen, moves = fields[fen_column], fields[moves_column]
                if "/" in fen:
                    end, is_empty = Position.parse(game, f"{fen} moves {moves}"), False
                    # The first move is the opponent's.
                    yield _create_line_problem(end.history()[:2][-1], end.moves_played()[1:])
                elif fen.lower() != "fen":
                    raise InputError("expected a FEN and its moves")
            line_number = line_index + rows.line_num + 1
    except (InputError, csv.Error) as error:
        raise InputError(f"{path}, line {line_number}: {error}") from None
    if is_empty:
        raise InputError(f"{path} holds no positions")


def read_suite(game: Game, path: Path, errors: ErrorLog | None = None) -> Iterator[Problem]:
    """Yield each problem in `path`. See `parse_entries` for `errors`."""
    preview, lines = preview_lines(read_lines(path))
    if get_format(game).has_chess_notation and (layout := _find_csv_layout(preview)):
        return _read_puzzles(game, path, lines, layout)
    if get_format(game).has_chess_notation and path.suffix.lower() == ".csv":
        raise InputError(f"{path}: expected a header with FEN and Moves")
    return parse_entries(split_entries(game, lines), _parse_problem, path, errors)


def solve_problem(player: Player, problem: Problem, limits: Limits) -> tuple[bool, str]:
    """Return `problem.check_solution` of the best moves that `player` finds in a fresh tree."""
    player.new_game()
    return problem.check_solution(lambda position: player.search(position, limits).moves[0])

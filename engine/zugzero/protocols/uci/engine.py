"""The state behind the UCI commands. It is used only on the worker thread."""

import contextlib
import random
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from zugzero.evaluation.bench import BENCH_NODES, run_search_benchmark
from zugzero.formats.polyglot import OpeningBook
from zugzero.levels import Level, find_chess_level
from zugzero.networks.model import MissingModelError
from zugzero.networks.network import SHIPPED
from zugzero.player import Player
from zugzero.protocols.uci.go_command import GoCommand
from zugzero.protocols.uci.info import format_info_lines, format_move_statistics, iterate_move_names
from zugzero.protocols.uci.options import OPTIONS, Option
from zugzero.protocols.uci.tablebase import Tablebase
from zugzero.search.results import Result
from zugzero_games import InputError
from zugzero_games.chess import GAME
from zugzero_games.chess.notation import read_state, to_move
from zugzero_games.perft import perft
from zugzero_games.position import Position

_PLAYER_OPTIONS = ("Hash", "Threads", "WeightsFile", "ModelFile", "SettingsFile")
_PROVEN_MATE_NODES = 64  # the node limit once the only move to search is a proven mate
_THROTTLE_SECONDS = 2.0  # after this, progress is sent once a second


def parse_search_moves(position: Position, command: GoCommand) -> list[int]:
    """Return the codes of the legal moves among `searchmoves`."""
    moves = []
    for name in command.search_moves:
        with contextlib.suppress(InputError):
            moves.append(position.parse_move(name))
    return moves


class Engine:
    """Each `answer_` method returns the last line of its response, and sends the earlier ones."""

    def __init__(self, send: Callable[[str], None], send_error: Callable[[str], None]) -> None:
        self._send, self._send_error = send, send_error
        self._options: dict[str, Any] = {option.name: option.default for option in OPTIONS}
        self._player: Player | None = None
        self._load_error = "no net is loaded: set WeightsFile"  # why there is no `_player`
        self._is_prefaulted = False
        self._tablebase = Tablebase("", self._send_error)
        self._book: OpeningBook | None = None
        self._position: Position | None = None
        self._position_tokens: list[str] = []  # the `position` command that set it

    def load_player(self) -> None:
        """Set the start position, and load the shipped net."""
        self.set_position(["startpos"])
        self._player = self._create_player(self._options)

    def _create_player(self, options: dict[str, Any]) -> Player:
        """A search option at its default takes its value from SettingsFile, or else the net."""
        search = {
            option.setting: options[option.name]
            for option in OPTIONS
            if option.setting and options[option.name] != option.default
        }
        return Player(
            GAME,
            options["WeightsFile"] or SHIPPED,
            model=options["ModelFile"] or None,
            threads=options["Threads"],
            hash_mb=options["Hash"],
            config=[options["SettingsFile"] or None, {"search": search}],
        )

    def _replace_player(self, options: dict[str, Any], changed_name: str) -> None:
        """WeightsFile and ModelFile are set one at a time, so an error in the pair is deferred."""
        try:
            self._player, self._is_prefaulted = self._create_player(options), False
        except InputError as error:
            has_model = options["ModelFile"] or isinstance(error, MissingModelError)
            if self._player and not (has_model and changed_name in ("WeightsFile", "ModelFile")):
                raise
            self._player, self._load_error = None, str(error)

    def _get_player(self) -> Player:
        if self._player is None:
            raise InputError(self._load_error)
        return self._player

    def set_option(self, option: Option, value: Any) -> None:
        """Apply an option. If that raises, nothing has changed."""
        options = self._options | {option.name: value}
        if options == self._options and self._player:
            return
        if option.setting or option.name in _PLAYER_OPTIONS:
            self._replace_player(options, option.name)
        elif option.name == "SyzygyPath":
            self._tablebase = Tablebase(value, self._send_error)
        elif option.name == "BookFile":
            self._book = OpeningBook(value) if value else None
        self._options, self._position_tokens = options, []

    def answer_isready(self) -> str:
        """Prefault the tree for several threads, whose page faults would delay `stop`."""
        if self._player is None:
            self._send_error(self._load_error)
        elif self._options["Threads"] > 1 and not self._is_prefaulted:
            self._player.prefault_pages()
            self._is_prefaulted = True
        return "readyok"

    def start_new_game(self) -> None:
        """Discard the search tree."""
        if self._player:
            self._player.new_game()

    def set_position(self, tokens: list[str]) -> None:
        """Apply the tokens after `position`. A prefix equal to the last command is not replayed."""
        position, prefix_length = self._position, len(self._position_tokens)
        self._position = None
        if (
            position is None
            or "moves" not in self._position_tokens
            or tokens[:prefix_length] != self._position_tokens
        ):
            prefix_length = tokens.index("moves") + 1 if "moves" in tokens else len(tokens)
            position = self._parse_base_position(
                [token for token in tokens[:prefix_length] if token != "moves"]
            )
        for name in tokens[prefix_length:]:
            position = position.play(name)
        self._position, self._position_tokens = position, tokens

    def _parse_base_position(self, tokens: list[str]) -> Position:
        if "startpos" in tokens:
            return Position.start(GAME)
        fen = " ".join(tokens[tokens.index("fen") + 1 :]) if "fen" in tokens else ""
        if "/" not in fen.partition(" ")[0]:
            raise InputError("expected: position startpos or position fen FEN, then moves")
        return Position.start(GAME, read_state(fen, x_fen=self._options["UCI_Chess960"])[0])

    def answer_go(self, command: GoCommand) -> str:
        """Search the current position, and return `bestmove`; or run a perft."""
        position = self._position
        if position is None:
            raise InputError("there is no valid position")
        if command.is_perft:
            return self._run_perft(position, command)
        if not position.legal_moves:
            self._send(f"info depth 0 score {'mate' if position.outcome else 'cp'} 0")
            return "bestmove (none)"
        if "ponder" not in command.keywords:
            command.signal.ponder_hit()  # only now, so that loading is never on the clock
        if (move := self._choose_book_move(position, command)) is not None:
            self._send("info string book move")
            return f"bestmove {self._format_move(position, move)}"
        result = self._run_search(position, command)
        names = iterate_move_names(result.moves[0], self._options["UCI_Chess960"])
        best_move, ponder_move = next(names), next(names, None)
        return f"bestmove {best_move}" + (f" ponder {ponder_move}" if ponder_move else "")

    def _format_move(self, position: Position, move: int) -> str:
        return to_move(position.state, move, chess960=self._options["UCI_Chess960"]).uci()

    def _choose_book_move(self, position: Position, command: GoCommand) -> int | None:
        """Return None for analysis. A book that has become unreadable is reported and dropped."""
        is_analysis = command.keywords & {"infinite", "mate", "searchmoves"}
        if not (self._book and self._options["OwnBook"]) or is_analysis:
            return None
        try:
            return self._book.choose_move(position, random.Random())
        except InputError as error:
            self._send_error(str(error))
            self._book, self._options["BookFile"] = None, ""
            return None

    def _run_search(self, position: Position, command: GoCommand) -> Result:
        options, level = self._options, Level()
        only = parse_search_moves(position, command)
        limits = command.get_limits(position.side_to_move, options["Move Overhead"])
        multipv, ranking = options["MultiPV"], None
        if options["UCI_LimitStrength"]:
            level = find_chess_level(options["UCI_Elo"])
        else:
            ranking = self._tablebase.rank_root_moves(position, only, limits)
        if ranking and not limits.mate:  # `only` would disable the exhaustive search of `go mate`
            only, multipv = ranking.select_moves(multipv)
            if ranking.mate_line[:1] == tuple(only):
                limits = replace(
                    limits, nodes=min(limits.nodes or _PROVEN_MATE_NODES, _PROVEN_MATE_NODES)
                )
        outcomes = ranking.outcomes if ranking else {}
        next_report_seconds = 0.0

        def send_progress(result: Result) -> None:
            nonlocal next_report_seconds
            if result.seconds >= next_report_seconds:
                result = ranking.sort_result(result) if ranking else result
                self._send("\n".join(format_info_lines(result, options, outcomes)))
                next_report_seconds = result.seconds + (result.seconds > _THROTTLE_SECONDS)

        result = level.play(
            self._get_player(),
            position,
            limits,
            multipv=multipv,
            signal=command.signal,
            only=only,
            on_progress=send_progress,
        )
        result = ranking.sort_result(result) if ranking else result
        if options["VerboseMoveStats"]:
            self._send("\n".join(format_move_statistics(result, options["UCI_Chess960"])))
        summary = "\n".join(format_info_lines(result, options, outcomes))
        if not command.may_respond.is_set():  # a client may ignore lines before `ponderhit`
            self._send(summary)
            command.may_respond.wait()
        self._send(summary)
        return result

    def _run_perft(self, position: Position, command: GoCommand) -> str:
        node_count, depth = 0, max(command.values.get("perft", 1), 1)
        for move in position.legal_moves:
            count = perft(position.play(move), depth - 1, command.signal.stopped)
            self._send(f"info string {self._format_move(position, move)}: {count}")
            node_count += count
        return f"info nodes {node_count} string perft {depth}"

    def answer_bench(self) -> str:
        """Run the search benchmark, and return its speed and signature."""
        nodes, seconds, signature = run_search_benchmark(self._get_player(), BENCH_NODES)
        return f"info nodes {nodes} nps {round(nodes / seconds)} string signature {signature}"

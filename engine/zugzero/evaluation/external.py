"""An external UCI engine as an agent, through python-chess."""

import contextlib
import logging
import shutil
import threading
from concurrent.futures import CancelledError
from dataclasses import replace
from pathlib import Path

import chess.engine

from zugzero.evaluation.agents import AgentMove, Clocks, ForfeitError
from zugzero.search.limits import Limits
from zugzero_games import InputError
from zugzero_games.chess import notation, pgn
from zugzero_games.game_tree import Evaluation
from zugzero_games.position import Position

GRACE_SECONDS = 5.0  # added to a move's time limit to give its timeout
_NODE_LIMIT_SECONDS = 60.0  # the time limit under a node limit, plus a millisecond per node
_START_TIMEOUT_SECONDS = 120.0  # an engine written in Python may compile for a minute

# UCI says to ignore unknown lines. With no handler, python-chess would print a warning for each.
chess.engine.LOGGER.addHandler(logging.NullHandler())


def _convert_score(score: chess.engine.PovScore | None) -> Evaluation | None:
    if score is None:
        return None
    if mate := score.white().mate():
        return Evaluation.from_mate(mate < 0, abs(mate))
    centipawns = score.white().score()
    return None if centipawns is None else Evaluation(centipawns)


class UciEngineAgent:
    """Runs the engine at `path`. After a forfeit, it is restarted for the next game."""

    def __init__(self, path: str, options: dict[str, str], limits: Limits) -> None:
        self._path, self._options = path, options
        seconds = None if limits.movetime is None else limits.movetime / 1000
        self._limit = chess.engine.Limit(time=seconds, nodes=limits.nodes)
        self._engine: chess.engine.SimpleEngine | None = None
        self._start_engine()

    def start_game(self, seed: int) -> None:
        self._game_id = object()  # python-chess sends `ucinewgame` when it changes
        if not self._engine:
            with contextlib.suppress(InputError):  # `select_move` will forfeit
                self._start_engine()

    def _start_engine(self) -> None:
        program = shutil.which(Path(self._path).expanduser()) or shutil.which(f"./{self._path}")
        if program is None:
            raise InputError(f"there is no program at {self._path}")
        try:
            self._engine = chess.engine.SimpleEngine.popen_uci(
                program, timeout=_START_TIMEOUT_SECONDS
            )
            declared = self._engine.options
            self._engine.configure(
                {
                    name: value.lower()
                    if name in declared and declared[name].type == "check"
                    else value
                    for name, value in self._options.items()
                }
            )
            self._engine.ping()
        except (chess.engine.EngineError, OSError) as error:
            self.close()
            cause = str(error).partition(" (available")[0] or "it did not answer"
            raise InputError(f"cannot use {self._path} as a UCI engine: {cause}") from None

    def select_move(self, position: Position, clocks: Clocks | None) -> AgentMove:
        if not self._engine:
            raise ForfeitError("it did not start")
        limit = self._limit
        if clocks:
            (white_clock, black_clock), increment = clocks
            limit = replace(limit, white_clock=white_clock, black_clock=black_clock)
            limit = replace(limit, white_inc=increment, black_inc=increment)
            max_seconds = clocks.remaining[position.side_to_move]
        elif limit.time is None:
            max_seconds = _NODE_LIMIT_SECONDS + (limit.nodes or 0) / 1000
        else:
            max_seconds = limit.time
        watchdog = threading.Timer(max_seconds + GRACE_SECONDS, self._engine.close)
        watchdog.start()
        try:
            result = self._engine.play(
                pgn.to_game_board(position), limit, game=self._game_id, info=chess.engine.INFO_SCORE
            )
        except (chess.engine.EngineError, TimeoutError, CancelledError) as error:
            self.close()
            cause = "" if watchdog.finished.is_set() else str(error)
            raise ForfeitError(cause[:200] or "it did not answer") from None
        finally:
            watchdog.cancel()
        if not result.move:
            raise ForfeitError("it gave no move")
        code = notation.from_move(position.state, result.move)
        return AgentMove(code, _convert_score(result.info.get("score")))

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None

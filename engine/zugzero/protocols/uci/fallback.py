"""The first tier: a one-ply search with the shipped net, which runs without compiled code."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from zugzero.networks.loader import load_net
from zugzero.networks.network import SHIPPED, find_net
from zugzero.networks.sparse.interpreted import NumpyEvaluator
from zugzero.protocols.uci.engine import Engine, parse_search_moves
from zugzero.protocols.uci.go_command import GoCommand
from zugzero.protocols.uci.options import Option
from zugzero.search.time_manager import compute_time_limits
from zugzero_games.chess import GAME
from zugzero_games.jit.interpreter import interpret_kernels
from zugzero_games.position import Position

FALLBACK_NOTICE = (
    "info string the search is still being compiled: this move is from a one-ply search"
)
_EXTRA_OVERHEAD = 200  # milliseconds a move, because the compiler competes for the CPU
_PRIOR_WEIGHT = 0.1  # of a move's log prior, which is added to its value


@functools.cache
def load_evaluator() -> NumpyEvaluator:
    """Return the shipped chess net as a NumPy evaluator, loaded once."""
    return NumpyEvaluator(load_net(GAME, find_net(GAME, SHIPPED)))


def choose_move(position: Position, moves: list[int], should_stop: Callable[[], bool]) -> int:
    """Evaluate `moves` in order of decreasing prior until `should_stop`, and return the best."""
    evaluator = load_evaluator()
    priors = dict(zip(position.legal_moves, evaluator.compute_priors(position), strict=True))
    values, feature_rows = dict[int, float](), {}
    for move in sorted(moves, key=lambda move: -priors[move]):
        child = position.play(move)
        if child.outcome == -1:
            return move
        if child.outcome is None:
            feature_rows[move] = evaluator.list_features(child)
        else:
            values[move] = -child.outcome
        if should_stop():
            break
    if feature_rows:
        values.update(
            zip(feature_rows, -evaluator.compute_values([*feature_rows.values()]), strict=True)
        )
    return max(values, key=lambda move: values[move] + _PRIOR_WEIGHT * np.log(priors[move] + 1e-9))


class FallbackEngine(Engine):
    """Records the options and the position, and has no player."""

    def set_option(self, option: Option, value: Any) -> None:
        """Record `value` without loading anything."""
        self._options[option.name], self._position_tokens = value, []

    def answer_go_or_defer(
        self, command: GoCommand, position_tokens: list[str], wait_for_search: Callable[[], bool]
    ) -> str | None:
        """Return a `bestmove` line, or None if the compiled search is ready within the move's time.

        `wait_for_search` blocks briefly, and returns whether the compiled search is ready.
        """
        with interpret_kernels():
            self.set_position(position_tokens)
            position = self._position
            if position is None or not position.legal_moves:
                return self.answer_go(command)
            if "ponder" not in command.keywords:
                command.signal.clock_start = command.arrival_time
            overhead = self._options["Move Overhead"] + _EXTRA_OVERHEAD
            seconds = min(compute_time_limits(command.get_limits(position.side_to_move, overhead)))

            def should_stop() -> bool:
                elapsed = command.signal.get_elapsed_seconds()
                return (
                    elapsed is not None and elapsed >= seconds
                ) or command.signal.stopped.is_set()

            moves = parse_search_moves(position, command) or list(position.legal_moves)
            move = choose_move(position, moves, should_stop)
        while not should_stop():
            if wait_for_search():
                return None
        self._send(FALLBACK_NOTICE)
        return f"bestmove {self._format_move(position, move)}"

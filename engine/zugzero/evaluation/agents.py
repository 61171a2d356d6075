"""The interface of a match's players, and the built-in ones."""

import random
from dataclasses import replace
from typing import NamedTuple, Protocol

from zugzero.evaluation.scores import evaluate_candidate
from zugzero.levels import Level
from zugzero.player import Player
from zugzero.search.limits import Limits
from zugzero_games.game_tree import Evaluation
from zugzero_games.position import Position


class ForfeitError(Exception):
    """An agent did not give a legal move in time."""


class Clocks(NamedTuple):
    """Both sides' clocks, in seconds."""

    remaining: tuple[float, float]  # by side
    increment: float


class AgentMove(NamedTuple):
    code: int
    evaluation: Evaluation | None = None


class Agent(Protocol):
    def start_game(self, seed: int) -> None:
        """Discard the previous game's state, and seed this game's random choices."""

    def select_move(self, position: Position, clocks: Clocks | None) -> AgentMove:
        """Return a legal move in `position`, or raise ForfeitError."""

    def close(self) -> None:
        """Release any process that the agent owns."""


class RandomAgent:
    """Plays uniformly random moves."""

    def start_game(self, seed: int) -> None:
        self._rng = random.Random(seed)

    def select_move(self, position: Position, clocks: Clocks | None) -> AgentMove:
        return AgentMove(self._rng.choice(position.legal_moves))

    def close(self) -> None:
        pass


class SearchAgent:
    """Plays the moves of `player` at `level`, the top one by default."""

    def __init__(self, player: Player, limits: Limits | None, level: Level | None = None) -> None:
        self._player, self._limits, self._level = player, limits, level or Level()

    def start_game(self, seed: int) -> None:
        self._player.new_game()
        self._rng = random.Random(seed)

    def select_move(self, position: Position, clocks: Clocks | None) -> AgentMove:
        limits = self._limits
        if clocks:
            limits = replace(
                limits or Limits(),
                clock=1000 * clocks.remaining[position.side_to_move],
                increment=1000 * clocks.increment,
            )
        move = self._level.play(self._player, position, limits, self._rng).moves[0]
        return AgentMove(move.code, evaluate_candidate(move, calibrated=False))

    def close(self) -> None:
        pass

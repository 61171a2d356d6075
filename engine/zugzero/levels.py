"""Ten levels of strength, shared by the window, the terminal, matches and UCI_Elo.

A weak level searches few nodes and samples its move from the visit counts, so its mistakes are
plausible moves. This module imports nothing heavy, because the UCI options need the ratings.
"""

import bisect
import math
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from zugzero.search.limits import DEFAULT_LIMITS, Limits, Signal, format_number
from zugzero_games import InputError

if TYPE_CHECKING:
    from zugzero.player import Player
    from zugzero.search.results import Candidate, Result
    from zugzero_games.position import Position

TOP_LEVEL = 10
# Each level's rating on Stockfish 15.1's UCI_Elo scale; docs/benchmarks.md gives the method.
CHESS_RATINGS = (500, 1250, 1410, 1690, 1790, 1910, 2050, 2160, 2300, 2330)
# From level 1 up. Fractional levels approach the last count, but the top level has no node limit.
_NODE_LIMITS = (1, 4, 12, 32, 80, 200, 600, 2500, 15_000, 100_000)
_TEMPERATURES = (2.0, 1.4, 1.05, 0.8, 0.6, 0.45, 0.3, 0.18, 0.08, 0.0)
_OPENING_PLIES = 8
_OPENING_TOLERANCE = 0.03  # of value
_OPENING_MIN_VISIT_FRACTION = 0.05  # of the best move's visits


def get_level_rating(game_name: str, level: int) -> int | None:
    """Return the Elo rating of `level` with the shipped net, or None if the game has no scale."""
    return CHESS_RATINGS[level - 1] if game_name == "chess" else None


def find_chess_level(rating: float) -> Level:
    """Return the fractional level with `rating`, below the top level, which has no node limit."""
    index = min(max(bisect.bisect(CHESS_RATINGS, rating), 1), TOP_LEVEL - 1)
    lower, upper = CHESS_RATINGS[index - 1 : index + 1]
    return Level(min(max(index + (rating - lower) / (upper - lower), 1), TOP_LEVEL - 1e-6))


def _is_opening(position: Position) -> bool:
    return position.ply < _OPENING_PLIES and position.history()[0].state == position.game.start


def _move_to_front(result: Result, choice: Candidate) -> Result:
    others = (move for move in result.moves if move is not choice)
    return replace(result, moves=(choice, *others))


@dataclass(frozen=True)
class Level:
    """A strength from 1 to TOP_LEVEL, at which `play` chooses moves."""

    number: float = TOP_LEVEL  # a fraction interpolates between two levels
    vary_openings: bool = False  # sample the first moves among those nearly as good as the best

    def __post_init__(self) -> None:
        if not 1 <= self.number <= TOP_LEVEL:
            raise InputError(
                f"the level must be from 1 to {TOP_LEVEL}, not {format_number(self.number)}"
            )

    def _interpolate(self, table: Sequence[float]) -> float:
        lower, upper = table[math.floor(self.number) - 1], table[math.ceil(self.number) - 1]
        return lower + (upper - lower) * (self.number % 1)

    def play(
        self,
        player: Player,
        position: Position,
        limits: Limits | None = None,
        chance: random.Random | None = None,
        *,
        multipv: int = 1,
        **options: Any,
    ) -> Result:
        """Return `player.search` at this level, with the move to play first. `chance` samples it.

        With no `limits`, the top level takes a second. `multipv` does not change how a lower
        level chooses its move; the variations come from a second search.
        """
        limits = limits or (Limits() if self.number < TOP_LEVEL else DEFAULT_LIMITS)
        rng = chance or random.Random()
        if self.number == TOP_LEVEL:
            result = player.search(position, limits, multipv=multipv, **options)
            return self._sample_move(player, position, result, rng)
        options["signal"] = options.get("signal") or Signal()  # both searches share one clock
        player.new_game()  # a hint or an analysis must not leave it a deeper tree
        result = player.search(position, self._limit_nodes(limits, 1), **options)
        result = self._sample_move(player, position, result, rng)
        if multipv == 1 or not result.moves:
            return result
        code, limits = result.moves[0].code, self._limit_nodes(limits, multipv + 1)
        result = player.search(position, limits, multipv=multipv, **options)
        return _move_to_front(result, next(move for move in result.moves if move.code == code))

    def _limit_nodes(self, limits: Limits, factor: int) -> Limits:
        """Return `limits` with at most `factor` times this level's node count."""
        nodes = factor * round(math.exp(self._interpolate([*map(math.log, _NODE_LIMITS)])))
        return replace(limits, nodes=min(nodes, limits.nodes or nodes))

    def _sample_move(
        self, player: Player, position: Position, result: Result, rng: random.Random
    ) -> Result:
        if not result.moves or result.moves[0].plies_to_end:
            return result
        # A policy temperature already flattens the visits, which must not weaken a level.
        temperature = self._interpolate(_TEMPERATURES) / player.settings.policy_temperature
        best = result.moves[0]
        moves = [move for move in result.moves if not move.plies_to_end]
        if self.vary_openings and _is_opening(position) and temperature < 0.5:
            moves = [
                move
                for move in moves
                if move.visits >= _OPENING_MIN_VISIT_FRACTION * best.visits
                and (move.value is None or move.value >= result.value - _OPENING_TOLERANCE)
            ]
            temperature = 1.0
        if not temperature:
            return result
        counts = [move.visits + move.prior for move in moves]
        weights = [(count / max(counts)) ** (1 / temperature) for count in counts]
        return _move_to_front(result, rng.choices(moves, weights)[0])

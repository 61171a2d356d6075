"""The user's scores against the bot, and a rating estimate."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from zugzero.gui.model.library import GameSummary
from zugzero.gui.model.preferences import Mode
from zugzero.gui.model.result import RESULT_BY_WINNER, UNFINISHED
from zugzero.levels import TOP_LEVEL, get_level_rating

LEVELS = range(1, TOP_LEVEL + 1)
_MAX_RATED_GAMES = 30
_PRIOR_DEVIATION = 350  # Elo points, around the mean rating of the opponents
_LOGIT_PER_ELO = math.log(10) / 400
_BISECTION_STEPS = 30


class RatingEstimate(NamedTuple):
    rating: float
    error: float  # half of a 95% interval
    game_count: int


class UserStatistics(NamedTuple):
    score_counts: Counter[tuple[int, float]]  # games by level and by the user's score
    estimate: RatingEstimate | None
    suggested_level: int | None


def get_user_score(summary: GameSummary) -> float | None:
    """Return 1, 0.5 or 0 for a finished game against the bot, else None."""
    if summary.mode != Mode.USER_VS_BOT or summary.result == UNFINISHED:
        return None
    is_draw = summary.result == RESULT_BY_WINNER[None]
    return 0.5 if is_draw else float(summary.result == RESULT_BY_WINNER[summary.side])


def estimate_rating(games: Sequence[tuple[float, float]]) -> RatingEstimate:
    """Return the maximum a posteriori Elo rating from (opponent rating, score) pairs."""
    prior_mean = sum(opponent for opponent, _ in games) / len(games)
    total_score = sum(score for _, score in games)
    low, high = prior_mean - 3000, prior_mean + 3000
    for _ in range(_BISECTION_STEPS):
        rating = (low + high) / 2
        expected = [1 / (1 + 10 ** ((opponent - rating) / 400)) for opponent, _ in games]
        gradient = _LOGIT_PER_ELO * (total_score - sum(expected))
        if gradient > (rating - prior_mean) / _PRIOR_DEVIATION**2:
            low = rating
        else:
            high = rating
    precision = _LOGIT_PER_ELO**2 * sum(p * (1 - p) for p in expected) + _PRIOR_DEVIATION**-2
    return RatingEstimate(rating, 1.96 / math.sqrt(precision), len(games))


def compute_statistics(game_name: str, summaries: Sequence[GameSummary]) -> UserStatistics:
    """Summarize `summaries`, which are in order from the most recent.

    The suggested level is the one rated nearest to the estimate. Without an estimate it is the
    last level played, plus one after a win or minus one after a loss.
    """
    games = [(game, score) for game in summaries if (score := get_user_score(game)) is not None]
    score_counts = Counter((game.level, score) for game, score in games)
    ratings = {
        level: rating
        for level in LEVELS
        if (rating := get_level_rating(game_name, level)) is not None
    }
    rated_games = [
        (ratings[game.level], score)
        for game, score in games
        if game.is_rated and game.level in ratings
    ]
    if rated_games:
        estimate = estimate_rating(rated_games[:_MAX_RATED_GAMES])
        level = min(ratings, key=lambda level: abs(ratings[level] - estimate.rating))
        return UserStatistics(score_counts, estimate, level)
    if not games:
        return UserStatistics(score_counts, None, None)
    last_game, last_score = games[0]
    level = min(max(last_game.level + round(2 * last_score - 1), 1), TOP_LEVEL)
    return UserStatistics(score_counts, None, level)

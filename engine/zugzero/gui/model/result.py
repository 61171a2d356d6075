"""A game's result, and the tags that record it."""

from typing import NamedTuple

from zugzero_games.position import Position

PLAYER_TAGS = "White", "Black"
UNFINISHED = "*"
RESULT_BY_WINNER = {0: "1-0", 1: "0-1", None: "1/2-1/2"}


class GameResult(NamedTuple):
    winner: int | None  # None for a draw
    reason: str = ""  # for display


def get_terminal_result(position: Position) -> GameResult | None:
    """Return the result that the rules give in `position`, if the game is over."""
    if position.outcome is None:
        return None
    winner = position.side_to_move ^ (position.outcome < 0) if position.outcome else None
    return GameResult(winner, position.end_reason or "")


def read_result_tags(tags: dict[str, str]) -> GameResult | None:
    for winner, text in RESULT_BY_WINNER.items():
        if tags.get("Result") == text:
            return GameResult(winner, tags.get("Reason", ""))
    return None


def write_result_tags(tags: dict[str, str], result: GameResult | None) -> None:
    tags["Result"] = RESULT_BY_WINNER[result.winner] if result else UNFINISHED
    tags.pop("Reason", None)
    if result and result.reason:
        tags["Reason"] = result.reason

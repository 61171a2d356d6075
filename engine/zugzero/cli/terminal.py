"""A game against the bot in the terminal."""

from zugzero.levels import Level
from zugzero.player import Player
from zugzero_games import InputError
from zugzero_games.position import Position

_HELP = "Type a move, or: moves, hint, undo, resign, quit."


def _find_undo_position(position: Position) -> Position | None:
    """Return the last earlier position in which the same side was to move."""
    earlier = reversed(position.history()[:-1])
    return next((other for other in earlier if other.side_to_move == position.side_to_move), None)


def _read_user_move(player: Player, position: Position) -> Position | None:
    """Read commands until one changes the position, and return it; None ends the game."""
    while True:
        try:
            text = input("Your move: ").strip()
        except EOFError:
            print()
            return None
        match text.lower():
            case "quit" | "exit" | "q":
                return None
            case "resign":
                print("You resigned. The bot wins.")
                return None
            case "moves":
                print(*sorted(map(position.move_name, position.legal_moves)))
            case "hint":
                print(f"Try {player.search(position).best}.")
            case "undo" if undo_position := _find_undo_position(position):
                return undo_position
            case "undo":
                print("There is no move of yours to take back.")
            case "" | "help" | "?":
                print(_HELP)
            case _:
                try:
                    return position.play(text)
                except InputError as error:
                    print(f"{error}. {_HELP}")


def play_in_terminal(player: Player, level: Level, user_side: int) -> None:
    """Play one game on standard input and output."""
    position = Position.start(player.game)
    print(f"You are {player.game.sides[user_side]}, against level {level.number:g}. {_HELP}")
    while position.outcome is None:
        if position.side_to_move == user_side:
            print(f"\n{position.diagram()}\n")
            next_position = _read_user_move(player, position)
            if next_position is None:
                return
            position = next_position
        else:
            candidate = level.play(player, position).moves[0]
            print(f"The bot plays {candidate.move}.")
            position = position.play(candidate.code)
    outcome = position.outcome if position.side_to_move == user_side else -position.outcome
    result_text = ("The bot wins", "A draw", "You win")[outcome + 1]
    print(f"\n{position.diagram()}\n\n{result_text}: {position.end_reason}.")

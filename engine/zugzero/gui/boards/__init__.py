"""A view for each game: how its board is drawn, and how the mouse moves on it."""

from zugzero.gui.boards.base import BoardView
from zugzero.gui.boards.chess import ChessView
from zugzero.gui.boards.connect4 import Connect4View
from zugzero.gui.boards.grid import create_grid_view_class
from zugzero.gui.boards.tictactoe import TicTacToeView
from zugzero_games import load_game

_BUILT_IN_VIEWS: dict[str, type[BoardView]] = {
    "chess": ChessView,
    "connect4": Connect4View,
    "tictactoe": TicTacToeView,
}


def get_view_class(game_name: str) -> type[BoardView]:
    """Return the view of a built-in game, or a plain grid for a user's loaded game."""
    return _BUILT_IN_VIEWS.get(game_name) or create_grid_view_class(load_game(game_name))

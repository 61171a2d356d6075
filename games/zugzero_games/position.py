"""A state with its history, for Python callers."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from zugzero_games.errors import InputError
from zugzero_games.game import (
    ONGOING,
    Game,
    RuleError,
    State,
    check_ply,
    compute_outcome,
    compute_value_sign,
    get_repetition_stride,
    list_legal_moves,
    occupant,
    play,
    repetition_key,
    reversible_plies,
)
from zugzero_games.jit import Int64Array, MoveArray, kernel
from zugzero_games.jit.pointers import as_pointers
from zugzero_games.svg import format_grid_svg

MAX_HISTORY = 256  # repetition keys kept; chess draws after 100 reversible plies


@kernel
def _advance_state(
    state: State, move: int, game_ply: int, keys: Int64Array, moves: MoveArray
) -> tuple[State, int, int, int]:
    """Play `move` unless it is negative, and write the last of `keys` and the legal moves.

    Returns the state, its number of moves, its outcome and its reversible plies.
    """
    if move >= 0:
        previous, state = state, play(state, move)
        compute_value_sign(previous, state)  # raises if the turn order is violated
    ply = len(keys) - 1
    keys[ply] = repetition_key(state)
    count = list_legal_moves(state, as_pointers(moves), as_pointers(keys), ply)
    result = compute_outcome(state, count, as_pointers(keys), ply, ply)
    if result == ONGOING:
        check_ply(state, game_ply)
    return state, count, result, reversible_plies(state)


@kernel
def _read_cells(state: State, pieces: Int64Array) -> None:
    for cell in range(len(pieces)):
        pieces[cell] = occupant(state, cell)


def get_occupants(game: Game, state: State) -> Int64Array:
    """Return `occupant` for each cell."""
    pieces = np.zeros(game.grid[0] * game.grid[1], np.int64)
    _read_cells(state, pieces)
    return pieces


@lru_cache(maxsize=4096)  # parsed games tend to share their openings
def _index_moves_by_name(game: Game, state: State, moves: tuple[int, ...]) -> dict[str, int]:
    return {game.move_name(state, move).lower(): move for move in moves}


@dataclass(frozen=True, eq=False, repr=False)
class Position:
    """An immutable position with its history. Moves are integers; see `move_name`."""

    game: Game
    state: State
    legal_moves: tuple[int, ...]  # may be non-empty in a game that a rule has drawn
    outcome: int | None  # for the side to move: -1, 0, 1, or None while the game is ongoing
    keys: Int64Array  # repetition keys of the positions that can recur, ending with this one
    previous: Position | None = None
    last_move: int | None = None
    ply: int = 0  # moves since the position that was set up

    @classmethod
    def start(cls, game: Game, state: State = None) -> Position:
        """Return the game's first position, or `state` with no history."""
        state = game.start if state is None else state
        return cls._create(game, game.pack_state(state) if game.pack_state else state, None, None)

    @classmethod
    def parse(cls, game: Game, text: str = "startpos") -> Position:
        """Read `startpos` or a FEN, then any moves; one-character moves need no spaces."""
        state, rest = game.read_state(text) if game.read_state else (game.start, text)
        position = cls.start(game, state)
        words = rest.split()
        for keyword in ("startpos", "moves"):
            if words and words[0].lower() == keyword:
                del words[0]
        for word in words:
            is_sequence = word.isdigit() and (game.read_move or word not in position._moves_by_name)
            for name in word if is_sequence else [word]:
                position = position.play(name)
        return position

    @classmethod
    def _create(
        cls, game: Game, state: State, previous: Position | None, move: int | None
    ) -> Position:
        keys = np.zeros(len(previous.keys) + 1 if previous else 1, np.int64)
        if previous:
            keys[:-1] = previous.keys
        moves, ply = np.empty(game.max_moves, np.uint16), previous.ply + 1 if previous else 0
        try:
            state, count, result, reversible = _advance_state(
                state, -1 if move is None else move, ply, keys, moves
            )
        except RuleError as error:
            if previous is None or move is None:
                raise
            raise RuleError(f"{error}, after {previous.move_name(move)} from {previous}") from None
        return cls(
            game,
            state,
            tuple(moves[:count].tolist()),
            None if result == ONGOING else result,
            keys[-min(reversible + 1, MAX_HISTORY) :],
            previous,
            move,
            ply,
        )

    def play(self, move: int | str) -> Position:
        """Return the position after a move code or name. Raises InputError if it is illegal."""
        code = self.parse_move(move) if isinstance(move, str) else int(move)
        if code not in self.legal_moves:
            raise InputError(f"illegal move code {code} in {self}")
        return self._create(self.game, self.state, self, code)

    def move_name(self, move: int) -> str:
        """Return a move in the game's notation: UCI in chess."""
        return self.game.move_name(self.state, move)

    def parse_move(self, name: str) -> int:
        """Return the legal move called `name`. Chess also reads SAN."""
        if self.game.read_move:
            move = self.game.read_move(self.state, name.strip())
        else:
            move = self._moves_by_name.get(name.strip().lower(), -1)
        if move not in self.legal_moves:
            cause = "" if self.legal_moves else ": the game is over"
            raise InputError(f"illegal move {name[:20]!r} in {self}{cause}")
        return move

    @property
    def _moves_by_name(self) -> dict[str, int]:
        return _index_moves_by_name(self.game, self.state, self.legal_moves)

    @property
    def side_to_move(self) -> int:
        """0 for the side that moves first in a normal game, else 1."""
        side = self.game.side_to_move(self.state)
        if side not in (0, 1):
            raise RuleError(f"{self.game.name}: side_to_move must give 0 or 1, not {side!r}")
        return int(side)

    @property
    def value_sign(self) -> int:
        """The factor that converts a value here to one for the player who made `last_move`."""
        return 1 if self.previous and self.previous.side_to_move == self.side_to_move else -1

    @property
    def end_reason(self) -> str | None:
        """Why the game is over, or None while it is ongoing."""
        if self.outcome is None:
            return None
        comparable_keys = self.keys[:: -get_repetition_stride(self.state)]
        if not self.game.reads_history and np.count_nonzero(comparable_keys == self.keys[-1]) >= 3:
            return "threefold repetition"
        return self.game.end_reason(self.state, len(self.legal_moves))

    def history(self) -> list[Position]:
        """Return every position from the one that was set up to this one."""
        line = [self]
        while line[-1].previous:
            line.append(line[-1].previous)
        return line[::-1]

    def moves_played(self) -> list[int]:
        """Return the moves that lead from `history()[0]` to here."""
        return [step.last_move for step in self.history() if step.last_move is not None]

    def diagram(self) -> str:
        """Return the board as lines of text."""
        return self.game.diagram(self.state)

    def __str__(self) -> str:
        """Return text that `parse` reads: a FEN, or the moves played."""
        if self.game.write_state:
            return self.game.write_state(self.state)
        steps = zip(self.history(), self.moves_played(), strict=False)
        names = [before.move_name(move) for before, move in steps]
        is_all_digits = all(len(name) == 1 and name.isdigit() for name in names)
        return ("" if is_all_digits else " ").join(names) or "startpos"

    def _repr_svg_(self) -> str:
        """Return the board as an SVG image, which a notebook displays."""
        game, side = self.game, self.side_to_move
        if game.format_svg:
            return game.format_svg(self.state)
        if self.outcome is None:
            caption = f"{game.sides[side]} to move"
        else:
            caption = f"{game.sides[side ^ (self.outcome < 0)]} wins" if self.outcome else "Draw"
        pieces = get_occupants(game, self.state).reshape(game.grid) * (1 - 2 * side)
        pieces = pieces[::-1] if game.turns_board and side else pieces
        names = Position.start(game)._moves_by_name
        has_axes = any(re.fullmatch(r"([a-z]\d+-?)+", name) for name in names)
        return format_grid_svg(game, pieces, caption, has_axes=has_axes)

    def __repr__(self) -> str:
        return f"<Position {self.game.name} {self}>"

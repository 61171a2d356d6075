"""An exhaustive, iterative-deepening search for a forced win.

MCTS stops at the first win that it proves, which need not be the shortest. This search finds the
shortest, and also short mates whose first move has a low prior.
"""

from typing import NamedTuple

import numpy as np

from zugzero.search.limits import Limits
from zugzero.search.time_manager import compute_time_limits
from zugzero_games.bits import to_int64
from zugzero_games.game import (
    ONGOING,
    WIN,
    State,
    compute_outcome,
    compute_value_sign,
    list_legal_moves,
    play,
    repetition_key,
)
from zugzero_games.jit import Int64Array, MoveArray, inline, kernel
from zugzero_games.jit.pointers import as_pointers, load_state, offset_pointer, store_state
from zugzero_games.position import Position

MAX_PLIES = 63
SHORT_MATE_MOVES = 3
MATE_SLICE_STEPS = 5000  # positions to visit between two checks of the limits
MATE_STEPS_PER_NODE = 30  # positions that this search visits in the time of one MCTS simulation
_STEPS_PER_SECOND = 2_000_000  # of a time limit, of which they take a small fraction
_MAX_SHORT_MATE_STEPS = 5_000_000
_UNFINISHED, _NO_WIN, _WIN_FOUND = range(3)


class _MateStack(NamedTuple):
    """The state of a resumable depth-first search. The attacker is the root's side to move."""

    states: Int64Array  # [ply, field]
    signs: Int64Array  # [ply] 1 if the attacker is to move, else -1
    attacker_move_counts: Int64Array  # [ply] moves by the attacker before that ply
    moves: MoveArray  # [ply, max_moves], searched from the last to the first
    remaining_counts: Int64Array  # [ply] moves that are not yet searched
    killer_moves: Int64Array  # [ply] the move that last caused a cutoff, which is searched first
    lines: MoveArray  # [ply, ply] the win from that ply, against the longest defence
    line_ends: Int64Array  # [ply] the ply at which that line ends
    keys: Int64Array  # repetition keys: the game's up to `root_ply`, then the path's
    resume_ply: Int64Array  # [1] the ply of the node to visit next
    hit_ply_limit: Int64Array  # [1] whether a deeper iteration would search more positions
    root_ply: int
    max_moves: int


@inline
def _move_killer_to_end(moves: MoveArray, count: int, killer_move: int) -> None:
    for index in range(count - 1):
        if moves[index] == killer_move:
            moves[index], moves[count - 1] = moves[count - 1], moves[index]


@inline
def _update_line(stack: _MateStack, ply: int, move: int) -> None:
    line = offset_pointer(stack.lines, ply * (MAX_PLIES + 1))
    line[ply] = move
    stack.line_ends[ply] = stack.line_ends[ply + 1]
    for later_ply in range(ply + 1, stack.line_ends[ply]):
        line[later_ply] = line[MAX_PLIES + 1 + later_ply]


@kernel
def _resume_search(
    state_prototype: State,
    arrays: _MateStack,
    max_plies: int,
    max_attacker_moves: int,
    step_count: int,
) -> int:
    stack = as_pointers(arrays)
    ply = stack.resume_ply[0]
    for _ in range(step_count):
        state = load_state(state_prototype, stack.states, ply)
        moves = offset_pointer(stack.moves, ply * stack.max_moves)
        count = list_legal_moves(state, moves, stack.keys, stack.root_ply + ply)
        outcome = compute_outcome(state, count, stack.keys, stack.root_ply + ply, stack.root_ply)
        stack.line_ends[ply] = ply
        can_continue = outcome == ONGOING and stack.attacker_move_counts[ply] < max_attacker_moves
        if ply == 0 or (can_continue and ply < max_plies):
            _move_killer_to_end(moves, count, stack.killer_moves[ply])
            stack.remaining_counts[ply] = count
        else:
            stack.hit_ply_limit[0] |= can_continue
            is_won = stack.signs[ply] * outcome == WIN
            while True:
                ply -= 1
                if ply < 0:
                    return _WIN_FOUND if is_won else _NO_WIN
                move = stack.moves[ply * stack.max_moves + stack.remaining_counts[ply]]
                if is_won and stack.line_ends[ply + 1] > stack.line_ends[ply]:
                    _update_line(stack, ply, move)
                if is_won == (stack.signs[ply] > 0):
                    stack.killer_moves[ply] = move
                elif stack.remaining_counts[ply]:
                    break
        stack.remaining_counts[ply] -= 1
        move = stack.moves[ply * stack.max_moves + stack.remaining_counts[ply]]
        state, sign = load_state(state_prototype, stack.states, ply), stack.signs[ply]
        next_state = play(state, to_int64(move))
        ply += 1
        store_state(next_state, stack.states, ply)
        stack.signs[ply] = sign * compute_value_sign(state, next_state)
        stack.attacker_move_counts[ply] = stack.attacker_move_counts[ply - 1] + (sign > 0)
        stack.keys[stack.root_ply + ply] = repetition_key(next_state)
    stack.resume_ply[0] = ply
    return _UNFINISHED


class MateSearch:
    """Searches for a win within `max_plies` plies and `max_attacker_moves` moves of the winner.

    Each iteration allows two more plies in an alternating game, and one more in any other.
    """

    def __init__(
        self, position: Position, max_plies: int = MAX_PLIES, max_attacker_moves: float = MAX_PLIES
    ) -> None:
        row_count, game = MAX_PLIES + 1, position.game
        self._state, self._ply_increment = (
            position.state,
            2 if game.is_alternating else 1,
        )
        self._max_attacker_moves = int(min(max_attacker_moves, MAX_PLIES))
        self._max_plies = min(max_plies, MAX_PLIES)
        self._stack = _MateStack(
            states=np.tile(np.array(position.state, np.int64), (row_count, 1)),
            signs=np.ones(row_count, np.int64),
            attacker_move_counts=np.zeros(row_count, np.int64),
            moves=np.zeros((row_count, game.max_moves), np.uint16),
            remaining_counts=np.zeros(row_count, np.int64),
            killer_moves=np.zeros(row_count, np.int64),
            lines=np.zeros((row_count, row_count), np.uint16),
            line_ends=np.zeros(row_count, np.int64),
            keys=np.concatenate([position.keys, np.zeros(row_count, np.int64)]),
            resume_ply=np.zeros(1, np.int64),
            hit_ply_limit=np.zeros(1, np.int64),
            root_ply=len(position.keys) - 1,
            max_moves=game.max_moves,
        )
        self.depth = 1  # plies in the current iteration; no earlier iteration found a win
        self.step_count = 0  # the sum of the arguments of `run_steps`
        self.line: list[int] = []  # a shortest win, once one is found

    @property
    def is_finished(self) -> bool:
        return bool(self.line) or self.depth > self._max_plies

    def run_steps(self, step_count: int) -> None:
        """Visit at most `step_count` more positions."""
        if self.is_finished:
            return
        self.step_count += step_count
        status = _resume_search(
            self._state, self._stack, self.depth, self._max_attacker_moves, step_count
        )
        if status == _WIN_FOUND:
            self.line = self._stack.lines[0, : self._stack.line_ends[0]].tolist()
        elif status == _NO_WIN:
            self.depth += self._ply_increment if self._stack.hit_ply_limit[0] else MAX_PLIES
            self._stack.resume_ply[0] = self._stack.hit_ply_limit[0] = 0


def find_short_mate(position: Position, limits: Limits) -> list[int]:
    """Return a shortest winning line in chess, or an empty list.

    A win within SHORT_MATE_MOVES is always found, and a longer one if `limits` allow the steps.
    """
    max_steps = min(
        limits.get_max_nodes() * MATE_STEPS_PER_NODE,
        min(compute_time_limits(limits)) * _STEPS_PER_SECOND,
        _MAX_SHORT_MATE_STEPS,
    )
    search = MateSearch(position)
    while not search.is_finished and (
        search.depth < 2 * SHORT_MATE_MOVES or search.step_count < max_steps
    ):
        search.run_steps(MATE_SLICE_STEPS)
    return search.line

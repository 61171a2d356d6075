"""A game file that passes the conformance suite, and violates a bound in other positions.

Only move 0 does not lose, so random games are short, while optimal play exceeds `max_plies`.
A start state with another `violation` has no losing move, and violates that bound from ply 3.
"""

from typing import NamedTuple

from zugzero_games.grid import ONGOING, WIN, grid_game

(
    NO_VIOLATION,
    ENDLESS,
    NO_MOVE,
    HIGH_COUNT,
    NEGATIVE_COUNT,
    OVERRUN,
    HIGH_CODE,
    WRAPPED_CODE,
    BAD_OUTCOME,
    BAD_OCCUPANT,
    BAD_REVERSIBLE,
) = range(11)


class Faulty(NamedTuple):
    violation: int
    last_move: int
    ply: int


def has_violation(state, violation):
    return state.violation == violation and state.ply >= 3


def legal_moves(state, moves):
    for index in range(10**9 if has_violation(state, OVERRUN) else 3):
        moves[index] = index % 3
    moves[2] += 2 * has_violation(state, HIGH_CODE) + 65_536 * has_violation(state, WRAPPED_CODE)
    if has_violation(state, NO_MOVE):
        return 0
    return 3 + 2 * has_violation(state, HIGH_COUNT) - 4 * has_violation(state, NEGATIVE_COUNT)


def outcome(state, move_count):
    if has_violation(state, BAD_OUTCOME):
        return 3
    return WIN if state.violation == NO_VIOLATION and state.last_move else ONGOING


GAME = grid_game(
    name="faulty",
    start=Faulty(NO_VIOLATION, 0, 0),
    grid=(1, 3),
    max_plies=20,
    legal_moves=legal_moves,
    play=lambda state, move: Faulty(state.violation, move, state.ply + 1),
    outcome=outcome,
    occupant=lambda state, cell: (
        -2 if has_violation(state, BAD_OCCUPANT) else cell == state.last_move
    ),
    side_to_move=lambda state: state.ply % 2,
    reversible_plies=lambda state: -1 if has_violation(state, BAD_REVERSIBLE) else 0,
)

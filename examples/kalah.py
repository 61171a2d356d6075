"""Kalah for Zugzero. A player whose last seed lands in their own store moves again.

A side is one integer, with a byte for each pit in sowing order and then one for its store. A move
is the pit's cell: South sows along the bottom row to the right, North along the top to the left.
"""

from typing import NamedTuple

from zugzero_games.grid import DRAW, LOSS, ONGOING, WIN, grid_game

PITS, SEEDS = 6, 4
STORE = PITS  # its index in a side
COLUMNS = PITS + 2
PIT_MASK = (1 << 8 * PITS) - 1
MAX_KIND = PITS * SEEDS + 1  # a majority of the seeds; nets see any larger count as this one


class Kalah(NamedTuple):
    us: int  # the seeds of the side to move
    them: int
    player: int  # 0 for South


def count_seeds(side, pit):
    return side >> 8 * pit & 255


def get_cell(player, pit):
    return PITS - pit if player else COLUMNS + 1 + pit


def get_pit(player, cell):
    return PITS - cell if player else cell - COLUMNS - 1


def legal_moves(state, moves):
    count = 0
    for pit in range(PITS if state.them & PIT_MASK else 0):
        if count_seeds(state.us, pit):
            moves[count] = get_cell(state.player, pit)
            count += 1
    return count


def play(state, move):
    pit = get_pit(state.player, move)
    us, them = state.us & ~(255 << 8 * pit), state.them
    for _ in range(count_seeds(state.us, pit)):
        pit = pit + 1 if pit < 2 * PITS else 0  # past STORE come the opponent's pits
        if pit <= STORE:
            us += 1 << 8 * pit
        else:
            them += 1 << 8 * (pit - STORE - 1)
    if pit == STORE:
        return Kalah(us, them, state.player)
    opposite = PITS - 1 - pit
    if pit < STORE and count_seeds(us, pit) == 1 and count_seeds(them, opposite):
        us += (count_seeds(them, opposite) + 1 << 8 * STORE) - (1 << 8 * pit)
        them &= ~(255 << 8 * opposite)
    return Kalah(them, us, 1 - state.player)


def outcome(state, move_count):
    if move_count:
        return ONGOING
    lead = 0  # when either row is empty, each player keeps the seeds on their own side
    for pit in range(PITS + 1):
        lead += count_seeds(state.us, pit) - count_seeds(state.them, pit)
    return WIN if lead > 0 else LOSS if lead < 0 else DRAW


def occupant(state, cell):
    owner = 1 if cell < COLUMNS else 0
    pit = get_pit(owner, cell)
    if pit < 0:
        return 0
    if owner == state.player:
        return min(count_seeds(state.us, pit), MAX_KIND)
    return -min(count_seeds(state.them, pit), MAX_KIND)


def format_diagram(state):
    south, north = (state.them, state.us) if state.player else (state.us, state.them)
    rows = (
        [*"abcdefgh"[:COLUMNS]],
        [*(count_seeds(north, pit) for pit in range(STORE, -1, -1)), ""],
        ["", *(count_seeds(south, pit) for pit in range(STORE + 1))],
    )
    lines = ("".join(f"{entry:>3}" for entry in row).rstrip() for row in rows)
    return "\n".join(label + line for label, line in zip(" 12", lines, strict=True))


START_SIDE = SEEDS * PIT_MASK // 255
GAME = grid_game(
    name="kalah",
    start=Kalah(START_SIDE, START_SIDE, 0),
    grid=(2, COLUMNS),
    max_plies=2 * PITS * (PITS * SEEDS) ** 2,  # a move stores a seed, or brings one nearer a store
    legal_moves=legal_moves,
    play=play,
    outcome=outcome,
    occupant=occupant,
    side_to_move=lambda state: state.player,
    sides=("South", "North"),
    kinds=MAX_KIND,
    piece_labels=(*map(str, range(1, MAX_KIND)), f"{MAX_KIND}+"),
    diagram=format_diagram,
    symmetries=2,  # a half turn of the board exchanges the players
    transform=lambda state, symmetry: Kalah(state.us, state.them, state.player ^ symmetry),
    transform_move=lambda state, move, symmetry: 2 * COLUMNS - 1 - move if symmetry else move,
)

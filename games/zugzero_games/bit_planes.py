"""Board observations as bit planes: a mask of cells and one byte value for each channel, as in lc0.

`masks` is [sample, channel, word] of int64, in which bit `cell % 64` of word `cell // 64` is the
cell. `values` is [sample, channel] of uint8.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero_games.bits import lowest_index
from zugzero_games.game import (
    Game,
    State,
    compute_value_sign,
    features,
    get_repetition_stride,
    occupant,
    repetition_key,
    reversible_plies,
    transform,
)
from zugzero_games.jit import Int32Array, Int64Array, generic, kernel
from zugzero_games.jit.matching import match_elements
from zugzero_games.jit.pointers import as_pointers, get_row_pointers, load_state, offset_pointer

MAX_VALUE = 255
_WORD_BITS = 64


class BoardLayout(NamedTuple):
    step_count: int  # the number of frames that are shown
    kind_count: int
    cell_count: int
    word_count: int
    cell_orders: Int64Array  # [2, cell] the state's cell, if its side to move is ours or theirs
    full_mask: Int64Array  # [word]


def create_board_layout(game: Game, step_count: int) -> BoardLayout:
    """With `game.turns_board`, the rows are reversed in a frame in which the other side moves."""
    cells = np.arange(game.grid[0] * game.grid[1], dtype=np.int64).reshape(game.grid)
    cell_orders = np.stack([cells, cells[::-1] if game.turns_board else cells]).reshape(2, -1)
    is_cell = np.arange(cells.size + -cells.size % _WORD_BITS) < cells.size
    full_mask = np.packbits(is_cell, bitorder="little").view(np.int64)
    sizes = step_count, int(game.kinds), cells.size, len(full_mask)
    return BoardLayout(*sizes, cell_orders, full_mask)


@generic
def write_piece_masks(
    state: State, is_theirs: int, masks: Int64Array, layout: BoardLayout, pieces: NDArray[np.int16]
) -> None:
    """Write a mask for each of our kinds and then theirs. `is_theirs` is 1 if they are to move.

    `pieces` is zeroed scratch space of whole words. A game that keeps bitboards may register a
    faster equivalent.
    """
    cells = offset_pointer(layout.cell_orders, is_theirs * layout.cell_count)
    for index in range(layout.cell_count):
        pieces[index] = occupant(state, cells[index])
    sign, kind_count, word_count = 1 - 2 * is_theirs, layout.kind_count, layout.word_count
    for word in range(word_count):
        word_pieces = offset_pointer(pieces, word * _WORD_BITS)
        for index in range(kind_count):
            piece = sign * (index + 1)
            masks[index * word_count + word] = match_elements(word_pieces, piece)
            masks[(kind_count + index) * word_count + word] = match_elements(word_pieces, -piece)


@kernel
def pack_board_planes(
    state_prototype: State,
    frames: Int64Array,
    ages: Int64Array,
    symmetries: Int64Array,
    layout: BoardLayout,
    masks: Int64Array,
    values: NDArray[np.uint8],
) -> None:
    """Write the channels: ones, the reversible plies, then each frame's `write_piece_masks`.

    Any later channel gets a full mask and the value 0.
    """
    sample_count, channel_count, word_count = masks.shape
    board_channel_count = 2 + 2 * layout.kind_count * layout.step_count
    pieces, board = np.zeros(word_count * _WORD_BITS, np.int16), as_pointers(layout)
    for sample in range(sample_count):
        row_masks, row_values = get_row_pointers(masks, sample), get_row_pointers(values, sample)
        for channel in range(board_channel_count):
            row_values[channel] = MAX_VALUE
        for word in range(word_count):
            row_masks[word] = row_masks[word_count + word] = board.full_mask[word]
            for channel in range(board_channel_count, channel_count):
                row_masks[channel * word_count + word] = board.full_mask[word]
                row_values[channel] = 0
        states, is_theirs = get_row_pointers(frames, sample), 0
        for step in range(board.step_count):
            age = min(step, ages[sample])
            state = load_state(state_prototype, states, age)
            if 0 < step == age:
                is_theirs ^= compute_value_sign(state, load_state(state, states, age - 1)) < 0
            state = transform(state, symmetries[sample])
            if step == 0:
                row_values[1] = min(2 * reversible_plies(state), MAX_VALUE)
            frame_masks = offset_pointer(row_masks, (2 + 2 * step * board.kind_count) * word_count)
            write_piece_masks(state, is_theirs, frame_masks, board, as_pointers(pieces))


@kernel
def write_repetition_values(
    state_prototype: State,
    frames: Int64Array,
    ages: Int64Array,
    step_count: int,
    first_channel: int,
    values: NDArray[np.uint8],
) -> None:
    """Set two channels for each frame, if its position occurred once and twice before."""
    stride = get_repetition_stride(state_prototype)
    for sample in range(len(frames)):
        states, max_age = get_row_pointers(frames, sample), min(ages[sample], frames.shape[1] - 1)
        for step in range(step_count):
            age = min(step, max_age)
            state = load_state(state_prototype, states, age)
            key, count = repetition_key(state), 0
            for older in range(
                age + stride, min(age + reversible_plies(state), max_age) + 1, stride
            ):
                count += repetition_key(load_state(state_prototype, states, older)) == key
            for index in range(min(count, 2)):
                values[sample, first_channel + 2 * step + index] = MAX_VALUE


@kernel
def pack_feature_planes(
    state_prototype: State,
    frames: Int64Array,
    symmetries: Int64Array,
    offsets: Int32Array,
    indices: Int32Array,
    cell_count: int,
    first_channel: int,
    end_channel: int,
    masks: Int64Array,
    values: NDArray[np.uint8],
) -> None:
    """Write the newest frame's features, each `plane * cell_count + cell`, to these channels."""
    for sample in range(len(frames)):
        for channel in range(first_channel, end_channel):
            values[sample, channel] = MAX_VALUE
            for word in range(masks.shape[2]):
                masks[sample, channel, word] = 0
        state = load_state(state_prototype, get_row_pointers(frames, sample), 0)
        state = transform(state, symmetries[sample])
        for index in range(features(state, as_pointers(offsets), as_pointers(indices))):
            plane, cell = indices[index] // cell_count, indices[index] % cell_count
            masks[sample, first_channel + plane, cell // _WORD_BITS] |= 1 << cell % _WORD_BITS


@kernel
def expand_planes(masks: Int64Array, values: NDArray[np.uint8], images: NDArray[np.uint8]) -> None:
    """Write bit planes to `images` [sample, row, column, channel]."""
    sample_count, channel_count, word_count = masks.shape
    for sample in range(sample_count):
        image = get_row_pointers(images, sample)
        for index in range(images.size // sample_count):
            image[index] = 0
        for channel in range(channel_count):
            value = values[sample, channel]
            for word in range(word_count if value else 0):
                mask = masks[sample, channel, word]
                while mask:
                    cell = word * _WORD_BITS + lowest_index(mask)
                    image[cell * channel_count + channel] = value
                    mask &= mask - 1

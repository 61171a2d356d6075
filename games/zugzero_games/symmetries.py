"""The symmetries of a rectangular board that is a NumPy array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero_games.array_state import StateLayout
from zugzero_games.errors import InputError
from zugzero_games.game import State
from zugzero_games.jit.arrays import permute_bytes
from zugzero_games.jit.pointers import get_row_pointers


def list_cell_sources(grid: tuple[int, int], group: str) -> list[NDArray[np.int64]]:
    """Return, for each symmetry in `group` from the identity on, the source of each cell."""
    cells = np.arange(grid[0] * grid[1]).reshape(grid)
    if group not in ("mirror", "all"):
        raise InputError(f'symmetries must be "all", "mirror" or a count, not {group!r}')
    sources = [cells, cells[:, ::-1]]
    if group == "all":
        sources += [source[::-1] for source in sources]
    if group == "all" and grid[0] == grid[1]:
        sources += [source.T for source in sources]
    return sources


def define_symmetries(
    grid: tuple[int, int], group: str, layout: StateLayout | None
) -> dict[str, Any]:
    """Return the fields of `Game` for the symmetry `group`. A move that is no cell is unchanged."""
    cell_sources = list_cell_sources(grid, group)
    if layout is None or layout.compute_byte_sources(cell_sources[0]) is None:
        raise InputError(
            f'symmetries="{group}" needs a NumPy array of shape {grid} in the state;'
            " otherwise give a count, transform and transform_move"
        )
    byte_sources = np.array([layout.compute_byte_sources(sources) for sources in cell_sources])
    cell_images = np.array([np.argsort(sources, axis=None) for sources in cell_sources])
    cell_count = cell_images.shape[1]

    def transform(state: State, symmetry: int) -> State:
        return permute_bytes(state, get_row_pointers(byte_sources, symmetry)) if symmetry else state

    def transform_move(state: State, move: int, symmetry: int) -> int:
        return int(cell_images[symmetry, move]) if move < cell_count else move

    return {
        "symmetries": len(cell_sources),
        "transform": transform,
        "transform_move": transform_move,
    }

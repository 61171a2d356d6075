"""Zugzero's Python API; see docs/python.md.

Names are imported on first use, so that the UCI engine can answer before Numba has loaded.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zugzero.levels import Level
    from zugzero.networks.api import (
        create_model_spec,
        encode_moves,
        encode_positions,
        evaluate_positions,
        load_network,
    )
    from zugzero.player import Player
    from zugzero.search.limits import Limits, Signal
    from zugzero.search.nodes import SearchNode
    from zugzero.search.results import Candidate, Result
    from zugzero.training.api import train
    from zugzero.training.dataset import generate_games, load_dataset
    from zugzero_games import InputError, load_game
    from zugzero_games.perft import perft
    from zugzero_games.position import Position

__all__ = [
    "Candidate",
    "InputError",
    "Level",
    "Limits",
    "Player",
    "Position",
    "Result",
    "SearchNode",
    "Signal",
    "create_model_spec",
    "encode_moves",
    "encode_positions",
    "evaluate_positions",
    "generate_games",
    "load_dataset",
    "load_game",
    "load_network",
    "perft",
    "train",
]
_NAMES_BY_MODULE = {
    "zugzero.levels": ("Level",),
    "zugzero.networks.api": (
        "create_model_spec",
        "encode_moves",
        "encode_positions",
        "evaluate_positions",
        "load_network",
    ),
    "zugzero.player": ("Player",),
    "zugzero.search.limits": ("Limits", "Signal"),
    "zugzero.search.nodes": ("SearchNode",),
    "zugzero.search.results": ("Candidate", "Result"),
    "zugzero.training.api": ("train",),
    "zugzero.training.dataset": ("generate_games", "load_dataset"),
    "zugzero_games": ("InputError", "load_game"),
    "zugzero_games.perft": ("perft",),
    "zugzero_games.position": ("Position",),
}


def __getattr__(name: str) -> Any:
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

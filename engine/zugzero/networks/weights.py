"""What the built-in families share: a net's weights as a table of shapes and initializers."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from zugzero.config.schema import Architecture
from zugzero.networks.tensor_file import Tensors
from zugzero_games import InputError
from zugzero_games.encoding import Task
from zugzero_games.game import Game

type Shape = tuple[int, ...]


class WeightSpec(NamedTuple):
    """A tensor's shape, and the normal distribution of its initial values."""

    shape: Shape
    mean: float = 0.0
    std: float = 0.0


def sample_weights(specs: Mapping[str, WeightSpec], seed: int) -> Tensors:
    """Return initial float32 weights."""
    rng = np.random.default_rng(seed)
    return {
        name: rng.normal(mean, std, shape).astype(np.float32)
        for name, (shape, mean, std) in specs.items()
    }


def find_mismatch(tensors: Tensors, expected_shapes: Mapping[str, Shape]) -> str | None:
    """Return a description of the first tensor that is missing, unexpected or of a wrong shape."""
    for name, shape in expected_shapes.items():
        if name not in tensors:
            return f"tensor {name} is missing"
        if tensors[name].shape != shape:
            return f"tensor {name} has shape {list(tensors[name].shape)}, expected {list(shape)}"
    unexpected = [name for name in tensors if name not in expected_shapes]
    return f"tensor {unexpected[0][:80]!r} is unexpected" if unexpected else None


def check_weight_specs(tensors: Tensors, specs: Mapping[str, WeightSpec], path: Path) -> None:
    """Raise InputError, naming `path`, unless `tensors` have the shapes of `specs`."""
    if mismatch := find_mismatch(tensors, {name: spec.shape for name, spec in specs.items()}):
        raise InputError(f"{path} is damaged: its weights do not fit its architecture ({mismatch})")


def resolve_feature_sets(task: Task, architecture: Architecture) -> Architecture:
    """Replace empty input lists by all of the game's sets, to which a later release may add."""
    if not isinstance(task, Game):
        return architecture
    return replace(
        architecture,
        inputs=architecture.inputs or tuple(features.name for features in task.feature_sets),
        move_inputs=architecture.move_inputs
        or tuple(features.name for features in task.move_feature_sets),
    )

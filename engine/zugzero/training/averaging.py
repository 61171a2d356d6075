"""The moving average of the learner's weights, which is the network that plays."""

import numpy as np

from zugzero.networks.network import is_in_range
from zugzero.networks.tensor_file import Tensors
from zugzero.training.team import ThreadTeam
from zugzero_games import InputError
from zugzero_games.jit import Float32Array


class DivergenceError(InputError):
    def __init__(self) -> None:
        super().__init__(
            "the loss is no longer finite; the last save is kept: lower training.learning_rate"
        )


def check_weight_range(name: str, tensor: Float32Array) -> None:
    """Raise DivergenceError unless `tensor` can be stored in a network file."""
    if not is_in_range(name, tensor):
        raise DivergenceError


def update_average(
    average: Tensors, weights: Tensors, fraction: float, team: ThreadTeam
) -> Tensors:
    """Return `average` moved towards `weights` by `fraction`, in the arrays of `weights`."""

    def interpolate(name: str) -> None:
        tensor = weights[name]
        check_weight_range(name, tensor)
        if tensor.dtype.kind == "f":  # a user's module may also have counters and masks
            tensor -= average[name]
            tensor *= np.float32(fraction)
            tensor += average[name]

    team.map(interpolate, weights)
    return weights

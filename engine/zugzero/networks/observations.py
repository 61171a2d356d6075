"""Observations as users' code receives them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero.networks.model import ModelSpec
from zugzero_games.encoding import ObservationEncoder
from zugzero_games.jit import Float32Array

PIXEL_SCALE = 1 / 255


def convert_to_planes(observations: NDArray[Any]) -> Float32Array:
    """Map an encoder's uint8 images to float32 [sample, channel, row, column] in [0, 1]."""
    planes = np.ascontiguousarray(observations.transpose(0, 3, 1, 2), np.float32)
    planes *= PIXEL_SCALE
    return planes


def get_model_spec(encoder: ObservationEncoder) -> ModelSpec:
    """Return the shape of those planes, and the length of the policy."""
    rows, columns, channels = encoder.shape
    return ModelSpec((int(channels), int(rows), int(columns)), int(encoder.action_count))

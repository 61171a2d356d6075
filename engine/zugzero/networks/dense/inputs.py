"""A dense network's training inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero.networks.inputs import PositionBatch
from zugzero_games.encoding import ObservationEncoder


class DenseInputBuilder:
    def __init__(self, encoder: ObservationEncoder) -> None:
        self._encoder = encoder

    def build_inputs(self, positions: PositionBatch, max_moves: int) -> tuple[NDArray[Any], ...]:
        """Return the observations, and each legal move's index in the policy."""
        encoder = self._encoder
        actions = encoder.actions[0].take(positions.moves[:, :max_moves], mode="clip")
        observations = encoder.encode_frames(positions.frames, positions.ages, positions.symmetries)
        return observations, actions.astype(np.int64)

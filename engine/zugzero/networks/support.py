"""MuZero's categorical values and rewards: distributions over evenly spaced atoms.

A task's atoms are evenly spaced after `transform_value`. A game's values are not transformed.
"""

import numpy as np

from zugzero.config.schema import Architecture
from zugzero_games.jit import Float32Array

TRANSFORM_EPSILON = 0.001


def transform_value(values: Float32Array) -> Float32Array:
    """Return MuZero's h(x) = sign(x) (sqrt(|x| + 1) - 1) + epsilon x."""
    compressed: Float32Array = np.sign(values) * (np.sqrt(np.abs(values) + 1) - 1)
    return compressed + TRANSFORM_EPSILON * values


def invert_value_transform(values: Float32Array) -> Float32Array:
    """Return the inverse of h, by the form of the quadratic formula that avoids cancellation."""
    shifted = np.abs(values) + (1 + TRANSFORM_EPSILON)
    root = shifted / (0.5 + np.sqrt(0.25 + TRANSFORM_EPSILON * shifted))
    restored: Float32Array = np.copysign(root * root - 1, values)
    return restored


class Support:
    def __init__(self, architecture: Architecture) -> None:
        limit = np.array([architecture.value_limit], np.float32)
        self.is_transformed = architecture.value_limit > 1
        self._max_atom = float((transform_value(limit) if self.is_transformed else limit)[0])
        self.atoms = np.linspace(
            -self._max_atom, self._max_atom, architecture.bins, dtype=np.float32
        )

    def compute_bin_positions(self, values: Float32Array) -> Float32Array:
        """Return fractional atom indices: 2.25 puts weight 0.75 on atom 2 and 0.25 on atom 3."""
        scaled = transform_value(values) if self.is_transformed else values
        fractions: Float32Array = np.clip(scaled / (2 * self._max_atom) + 0.5, 0, 1)
        return fractions * (len(self.atoms) - 1)

    def decode(self, probabilities: Float32Array) -> Float32Array:
        """Return the scalar that each row of `probabilities` [sample, bin] represents."""
        means: Float32Array = np.einsum("sa,a->s", probabilities, self.atoms)
        return invert_value_transform(means) if self.is_transformed else means

"""A dense net's tensor shapes and initializers, by shape inference over its definition."""

import math
from collections.abc import Sequence

import numpy as np

from zugzero.config.schema import Architecture
from zugzero.networks.dense.definition import Elementwise, NetworkDefinition
from zugzero.networks.tensor_file import Tensors
from zugzero.networks.weights import Shape, WeightSpec
from zugzero_games import InputError
from zugzero_games.encoding import ObservationEncoder
from zugzero_games.jit import Float32Array

MAX_WEIGHT_COUNT = 200_000_000
BUFFER_SUFFIXES = ("_mean", "_variance", "_range")  # running statistics, not parameters
NORM_EPSILON = 1e-4
_INITIAL_RANGE = 8.0


class _ShapeInferenceBackend:
    """`Layers` whose tensors are shapes without the sample axis."""

    def __init__(self) -> None:
        self.specs: dict[str, WeightSpec] = {}

    def move_channels_first(self, image: Shape) -> Shape:
        return image[2], *image[:2]

    scale_pixels = move_channels_first

    def standardize(self, name: str, x: Shape) -> Shape:
        self.specs[f"{name}_mean"] = WeightSpec(x[:1])
        self.specs[f"{name}_variance"] = WeightSpec(x[:1], 1.0)
        return x

    def quantize_activation(self, name: str, x: Shape) -> Shape:
        self.specs[f"{name}_range"] = WeightSpec((1,), _INITIAL_RANGE)
        return x

    def conv(
        self, name: str, x: Shape, width: int, kernel_size: int, stride: int, relu: bool
    ) -> Shape:
        kernel_shape = width, x[0], kernel_size, kernel_size
        self.specs |= {
            f"{name}_weight": WeightSpec(kernel_shape, 0.0, x[0] ** -0.5 / kernel_size),
            f"{name}_scale": WeightSpec((width,), 1.0 if relu else 0.3),  # residuals start small
            f"{name}_bias": WeightSpec((width,)),
        }
        shape = width, *(math.ceil(side / stride) for side in x[1:])
        return self.quantize_activation(name, self.standardize(name, shape))

    def add_relu(self, name: str, x: Shape, y: Shape) -> Shape:
        return self.quantize_activation(name, x)

    def linear(self, name: str, x: Shape, width: int, gain: float = 1.0) -> Shape:
        self.specs[f"{name}_weight"] = WeightSpec((width, x[0]), 0.0, gain * x[0] ** -0.5)
        self.specs[f"{name}_bias"] = WeightSpec((width,))
        return width, *x[1:]

    def embed(self, name: str, indices: Shape, row_count: int, width: int) -> Shape:
        self.specs[f"{name}_table"] = WeightSpec((row_count, width), 0.0, 0.5)
        return (width,)

    def layer_norm(self, x: Shape) -> Shape:
        return x

    softmax = layer_norm

    def apply(self, operation: Elementwise, *operands: Shape) -> Shape:
        return operands[0]

    def reshape(self, x: Shape, shape: Sequence[int]) -> Shape:
        return tuple(shape)

    def flatten(self, x: Shape) -> Shape:
        return (math.prod(x),)

    def concat(self, parts: Sequence[Shape]) -> Shape:
        return sum(part[0] for part in parts), *parts[0][1:]

    def split(self, x: Shape, part_count: int) -> list[Shape]:
        return [(x[0] // part_count, *x[1:])] * part_count


def list_dense_weights(
    architecture: Architecture, encoder: ObservationEncoder
) -> dict[str, WeightSpec]:
    """Return the specification of each tensor, under its name in a net file."""
    backend = _ShapeInferenceBackend()
    definition = NetworkDefinition[Shape](backend, architecture, encoder)
    outputs = definition.run_initial_inference(encoder.shape)
    if architecture.dynamics:
        definition.run_recurrent_inference(outputs["latent"], ())
    if (count := sum(math.prod(spec.shape) for spec in backend.specs.values())) > MAX_WEIGHT_COUNT:
        raise InputError(f"a net may have at most {MAX_WEIGHT_COUNT:,} weights, got {count:,}")
    return backend.specs


def get_latent_size(architecture: Architecture, encoder: ObservationEncoder) -> int:
    """Return the number of floats in MuZero's flattened latent, or 0 without dynamics."""
    if not architecture.dynamics:
        return 0
    definition = NetworkDefinition[Shape](_ShapeInferenceBackend(), architecture, encoder)
    return math.prod(definition.latent_shape)


def get_mean_and_inverse_std(tensors: Tensors, layer: str) -> tuple[Float32Array, Float32Array]:
    """Return the running statistics of a layer's batch normalization."""
    variance: Float32Array = np.maximum(tensors[f"{layer}_variance"], 0)
    return tensors[f"{layer}_mean"], (variance + NORM_EPSILON) ** np.float32(-0.5)


def fold_batch_norm(tensors: Tensors, layer: str) -> tuple[Float32Array, Float32Array]:
    """Return a convolution's weight and bias, including its batch normalization."""
    mean, inverse_std = get_mean_and_inverse_std(tensors, layer)
    factor = inverse_std * tensors[f"{layer}_scale"]
    weight = tensors[f"{layer}_weight"] * factor[:, None, None, None]
    return weight, tensors[f"{layer}_bias"] - mean * factor

"""The dense nets, defined once over abstract layers.

`weights` runs this definition to list the tensors, `module` to compute in torch, and `onnx_graph`
to build a graph. A tensor is [sample, unit] in an MLP, and [sample, channel, row, column] in a
ResNet.
"""

import math
from collections.abc import Sequence
from typing import Literal, Protocol

from zugzero.config.schema import Architecture
from zugzero_games import InputError
from zugzero_games.encoding import ObservationEncoder
from zugzero_games.game import Game

type Elementwise = Literal["Add", "Sub", "Mul", "Relu", "Sigmoid", "Tanh"]

_MAX_GRID_SIDE = 16  # larger images are downsampled by 2 until they fit
_HEAD_CHANNELS, _ACTION_CHANNELS = 4, 4


class Layers[T](Protocol):
    """Operations on tensors of type T. A layer's `name` is the prefix of its weights' names."""

    def scale_pixels(self, image: T) -> T:
        """Map uint8 [sample, row, column, channel] to [sample, channel, row, column] in [0, 1]."""

    def move_channels_first(self, image: T) -> T:
        """Map floats [sample, row, column, channel] to [sample, channel, row, column]."""

    def standardize(self, name: str, x: T) -> T:
        """Apply batch normalization, without affine parameters, to units or channels."""

    def quantize_activation(self, name: str, x: T) -> T:
        """Prepare `x`, with the same values, for `conv` or `add_relu`, which may run in int8."""

    def conv(self, name: str, x: T, width: int, kernel_size: int, stride: int, relu: bool) -> T:
        """Apply a convolution with `width` output channels, then batch normalization."""

    def linear(self, name: str, x: T, width: int, gain: float = 1.0) -> T:
        """Apply a linear layer, per cell in an image. `gain` scales its initial weights."""

    def add_relu(self, name: str, x: T, y: T) -> T: ...
    def embed(self, name: str, indices: T, row_count: int, width: int) -> T: ...
    def layer_norm(self, x: T) -> T: ...
    def softmax(self, x: T) -> T: ...
    def apply(self, operation: Elementwise, *operands: T) -> T: ...
    def reshape(self, x: T, shape: Sequence[int]) -> T: ...
    def flatten(self, x: T) -> T: ...
    def concat(self, parts: Sequence[T]) -> T: ...
    def split(self, x: T, part_count: int) -> Sequence[T]: ...


class NetworkDefinition[T]:
    """MuZero's representation, dynamics and prediction functions. AlphaZero omits the second.

    A latent is the state, followed by the cell state if the net has an LSTM.
    """

    def __init__(
        self, layers: Layers[T], architecture: Architecture, encoder: ObservationEncoder
    ) -> None:
        self._layers, self._architecture, self._encoder = layers, architecture, encoder
        self._is_conv, self._width = architecture.kind == "resnet", architecture.width
        task = encoder.task
        if self._is_conv and len(encoder.shape) != 3:
            raise InputError(f"a ResNet needs images, which {task.name} lacks: use --network mlp")
        self._has_extra_turns = isinstance(task, Game) and not task.is_alternating
        self._grid, self._downsampling_count = encoder.shape[:2] if self._is_conv else (), 0
        while self._is_conv and max(self._grid) > _MAX_GRID_SIDE and not encoder.action_planes:
            self._grid = tuple(math.ceil(side / 2) for side in self._grid)
            self._downsampling_count += 1
        self.latent_shape = (self._width * (1 + architecture.lstm), *self._grid)

    def _apply_layer(self, name: str, x: T, relu: bool) -> T:
        layers = self._layers
        if self._is_conv:
            return layers.conv(name, x, self._width, 3, 1, relu)
        x = layers.linear(name, x, self._width)
        return layers.apply("Relu", x) if relu else x

    def _add_residual(self, name: str, x: T, residual: T) -> T:
        """An MLP normalizes the sum, which also bounds its latent state."""
        if self._is_conv:
            return self._layers.add_relu(name, x, residual)
        return self._layers.layer_norm(self._layers.apply("Add", x, residual))

    def _quantize_image(self, name: str, x: T) -> T:
        return self._layers.quantize_activation(name, x) if self._is_conv else x

    def _apply_tower(self, name: str, x: T) -> T:
        for block in (f"{name}_{index}" for index in range(self._architecture.blocks)):
            hidden = self._apply_layer(f"{block}a", x, True)
            x = self._add_residual(block, x, self._apply_layer(f"{block}b", hidden, False))
        return x

    def _reduce_to_vector(self, name: str, x: T) -> T:
        if not self._is_conv:
            return x
        layers = self._layers
        return layers.flatten(layers.conv(f"{name}_conv", x, _HEAD_CHANNELS, 1, 1, True))

    def _apply_head(self, name: str, x: T, output_count: int) -> T:
        layers = self._layers
        if self._is_conv:
            x = layers.linear(f"{name}_hidden", self._reduce_to_vector(name, x), self._width)
            x = layers.apply("Relu", x)
        return layers.linear(name, x, output_count, 0.0)

    def compute_initial_latent(self, observations: T) -> tuple[T, ...]:
        """Apply the representation function."""
        layers = self._layers
        if len(self._encoder.shape) == 1:
            x = layers.standardize("input", observations)
        elif self._encoder.frame_dtype.kind == "f":
            x = layers.standardize("input", layers.move_channels_first(observations))
            x = self._quantize_image("input", x)
        else:
            x = layers.scale_pixels(observations)
        for index in range(self._downsampling_count):
            x = layers.conv(f"shrink_{index}", x, self._width, 3, 2, True)
        if self._is_conv:
            x = self._apply_layer("stem", x, True)
        else:
            x = layers.layer_norm(self._apply_layer("stem", layers.flatten(x), False))
        x = self._apply_tower("tower", x)
        return (x, layers.apply("Sub", x, x)) if self._architecture.lstm else (x,)

    def _apply_lstm(self, x: T, state: T, cell_state: T) -> tuple[T, T]:
        layers, apply = self._layers, self._layers.apply
        gates = layers.split(layers.linear("lstm", layers.concat([x, state]), 4 * self._width), 4)
        input_gate, forget_gate, output_gate = (apply("Sigmoid", gate) for gate in gates[:3])
        update = apply("Mul", input_gate, apply("Tanh", gates[3]))
        cell_state = apply("Add", apply("Mul", forget_gate, cell_state), update)
        output = apply("Mul", output_gate, apply("Tanh", cell_state))
        output = self._quantize_image("lstm_output", output)
        return self._add_residual("lstm_sum", x, output), cell_state

    def _apply_mlp_dynamics(self, x: T, actions: T) -> T:
        """In these gated blocks, an action's embedding scales the units as well as shifts them."""
        layers, width = self._layers, 4 * self._width
        for block in (f"dynamics_{index}" for index in range(max(self._architecture.blocks, 1))):
            embedding = layers.embed(block, actions, self._encoder.action_count, width)
            hidden = layers.apply("Add", layers.linear(f"{block}a", x, width), embedding)
            gate, hidden = layers.split(hidden, 2)
            hidden = layers.apply("Mul", layers.apply("Relu", gate), hidden)
            x = self._add_residual(block, x, self._apply_layer(f"{block}b", hidden, False))
        return x

    def _apply_conv_dynamics(self, state: T, actions: T) -> T:
        """An action is embedded as `_ACTION_CHANNELS` planes."""
        layers, shape = self._layers, (_ACTION_CHANNELS, *self._grid)
        planes = layers.embed("action", actions, self._encoder.action_count, math.prod(shape))
        planes = layers.quantize_activation("action", layers.reshape(planes, shape))
        planes = self._apply_layer("action_conv", planes, False)
        x = self._add_residual("action_sum", layers.quantize_activation("state", state), planes)
        return self._apply_tower("dynamics", x)

    def compute_next_latent(self, latent: Sequence[T], actions: T) -> tuple[T, ...]:
        """Apply the dynamics function."""
        apply_dynamics = self._apply_conv_dynamics if self._is_conv else self._apply_mlp_dynamics
        x = apply_dynamics(latent[0], actions)
        return self._apply_lstm(x, *latent) if self._architecture.lstm else (x,)

    def predict_reward(self, state: T) -> T:
        """Return the logits of the reward of the transition into `state`."""
        return self._apply_head("reward", state, self._architecture.bins)

    def predict_extra_turn(self, state: T) -> T | None:
        """Return the logit that the last mover moves again in `state`, if the game allows it."""
        return self._apply_head("extra_turn", state, 1) if self._has_extra_turns else None

    def predict_value_and_policy(self, state: T) -> tuple[T, T]:
        """Return the value logits and the policy logits."""
        layers, architecture, encoder = self._layers, self._architecture, self._encoder
        value_count = 3 if architecture.draw_head else 1
        if architecture.dynamics:
            state, value_count = self._apply_tower("prediction", state), architecture.bins
        if self._is_conv and encoder.action_planes:
            planes = layers.conv("policy_conv", state, self._width, 1, 1, True)
            policy = layers.flatten(layers.linear("policy", planes, encoder.action_planes, 0.1))
        else:
            vector = self._reduce_to_vector("policy", state)
            policy = layers.linear("policy", vector, encoder.action_count, 0.1)
        return self._apply_head("value", state, value_count), policy

    def _compute_outputs(self, latent: Sequence[T]) -> dict[str, T]:
        layers, architecture = self._layers, self._architecture
        value, policy = self.predict_value_and_policy(latent[0])
        if not architecture.dynamics:
            value = layers.softmax(value) if architecture.draw_head else layers.apply("Tanh", value)
            return {"value": value, "policy": policy}
        flat_latent = layers.flatten(layers.concat(latent))
        return {"value": layers.softmax(value), "policy": policy, "latent": flat_latent}

    def run_initial_inference(self, observations: T) -> dict[str, T]:
        """Return the outputs of `InferenceBackend.run_initial_inference`, by name."""
        return self._compute_outputs(self.compute_initial_latent(observations))

    def run_recurrent_inference(self, flat_latent: T, actions: T) -> dict[str, T]:
        """Return the outputs of `InferenceBackend.run_recurrent_inference`, by name."""
        layers = self._layers
        stacked = layers.reshape(flat_latent, self.latent_shape)
        parts = layers.split(stacked, 2) if self._architecture.lstm else [stacked]
        latent = self.compute_next_latent(parts, actions)
        outputs = self._compute_outputs(latent)
        outputs["reward"] = layers.softmax(self.predict_reward(latent[0]))
        if (extra_turn := self.predict_extra_turn(latent[0])) is not None:
            outputs["extra_turn"] = extra_turn
        return outputs

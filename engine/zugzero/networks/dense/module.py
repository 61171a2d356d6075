"""A dense net as a torch module."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from zugzero.networks.dense.definition import Elementwise, NetworkDefinition
from zugzero.networks.dense.weights import BUFFER_SUFFIXES, NORM_EPSILON
from zugzero.networks.module import BatchedModule, Latent, is_large_matrix
from zugzero.networks.network import Net
from zugzero.networks.observations import PIXEL_SCALE

_RANGE_SAMPLE_COUNT, _RANGE_MOMENTUM = 32, 0.05
_OUTPUT_WEIGHTS = ("value_weight", "policy_weight", "reward_weight")


class DenseModule(BatchedModule):
    def __init__(self, net: Net) -> None:
        super().__init__()
        for name, array in net.tensors.items():
            tensor = torch.tensor(array)
            if tensor.ndim == 4:
                tensor = tensor.contiguous(memory_format=torch.channels_last)
            if name.endswith(BUFFER_SUFFIXES):
                self.register_buffer(name, tensor)
            else:
                self.register_parameter(name, nn.Parameter(tensor))
        self.definition = NetworkDefinition[Tensor](
            TorchLayers(self), net.architecture, net.encoder
        )

    def compute_initial_latent(self, observations: Tensor) -> Latent:
        return self.definition.compute_initial_latent(observations)

    def compute_next_latent(self, latent: Latent, actions: Tensor) -> Latent:
        return self.definition.compute_next_latent(latent, actions)

    def predict_reward(self, state: Tensor) -> Tensor:
        return self.definition.predict_reward(state)

    def predict_extra_turn(self, state: Tensor) -> Tensor | None:
        return self.definition.predict_extra_turn(state)

    def predict_value_and_policy(self, state: Tensor) -> tuple[Tensor, Tensor]:
        return self.definition.predict_value_and_policy(state)

    def compute_logits(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        return self.predict_value_and_policy(self.compute_initial_latent(observations)[0])

    def run_initial_inference(self, observations: Tensor) -> list[Tensor]:
        return list(self.definition.run_initial_inference(observations).values())

    def run_recurrent_inference(self, latents: Tensor, actions: Tensor) -> list[Tensor]:
        return list(self.definition.run_recurrent_inference(latents, actions).values())

    def get_hidden_matrices(self) -> list[Tensor]:
        return [
            parameter
            for name, parameter in self.named_parameters()
            if name.endswith("_weight") and name not in _OUTPUT_WEIGHTS
            if is_large_matrix(parameter)
        ]


class TorchLayers:
    """The `Layers` of a `DenseModule`."""

    def __init__(self, module: DenseModule) -> None:
        self._module = module

    def _get_tensors(self, name: str, *suffixes: str) -> list[Tensor]:
        return [getattr(self._module, f"{name}_{suffix}") for suffix in suffixes]

    def _apply_batch_norm(self, name: str, x: Tensor, *affine_suffixes: str) -> Tensor:
        mean, variance, *affine = self._get_tensors(name, "mean", "variance", *affine_suffixes)
        is_training = self._module.training and x.numel() > x.shape[1]
        scale, bias = affine or (None, None)
        return functional.batch_norm(x, mean, variance, scale, bias, is_training, 0.1, NORM_EPSILON)

    def scale_pixels(self, image: Tensor) -> Tensor:
        return self.move_channels_first(image) * PIXEL_SCALE

    def move_channels_first(self, image: Tensor) -> Tensor:
        return image.permute(0, 3, 1, 2)

    def standardize(self, name: str, x: Tensor) -> Tensor:
        return self._apply_batch_norm(name, x)

    def quantize_activation(self, name: str, x: Tensor) -> Tensor:
        """Track a moving average of the maximum magnitude, which sets the int8 scale."""
        if self._module.training:
            max_magnitude = x.detach()[:: max(len(x) // _RANGE_SAMPLE_COUNT, 1)].abs().max().float()
            self._get_tensors(name, "range")[0].lerp_(max_magnitude, _RANGE_MOMENTUM)
        return x

    def conv(
        self, name: str, x: Tensor, width: int, kernel_size: int, stride: int, relu: bool
    ) -> Tensor:
        x = x.contiguous(memory_format=torch.channels_last)
        x = functional.conv2d(
            x, self._get_tensors(name, "weight")[0], None, stride, kernel_size // 2
        )
        x = self._apply_batch_norm(name, x, "scale", "bias")
        return self.quantize_activation(name, x.relu_() if relu else x)

    def add_relu(self, name: str, x: Tensor, y: Tensor) -> Tensor:
        return self.quantize_activation(name, (x + y).relu_())

    def linear(self, name: str, x: Tensor, width: int, gain: float = 1.0) -> Tensor:
        weight, bias = self._get_tensors(name, "weight", "bias")
        if x.ndim == 2:
            return functional.linear(x, weight, bias)
        return functional.conv2d(x, weight[:, :, None, None], bias)

    def embed(self, name: str, indices: Tensor, row_count: int, width: int) -> Tensor:
        return self._get_tensors(name, "table")[0].index_select(0, indices)

    def layer_norm(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[1:], eps=NORM_EPSILON)

    def softmax(self, x: Tensor) -> Tensor:
        return x.float().softmax(1)

    def apply(self, operation: Elementwise, *operands: Tensor) -> Tensor:
        result: Tensor = getattr(torch, operation.lower())(*operands)
        return result

    def reshape(self, x: Tensor, shape: Sequence[int]) -> Tensor:
        return x.reshape(-1, *shape)

    def flatten(self, x: Tensor) -> Tensor:
        return x.flatten(1)

    def concat(self, parts: Sequence[Tensor]) -> Tensor:
        return torch.cat(list(parts), 1)

    def split(self, x: Tensor, part_count: int) -> Sequence[Tensor]:
        return x.chunk(part_count, 1)

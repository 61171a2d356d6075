"""A dense net for inference on a GPU: half-precision weights, with batch norm folded in."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from zugzero.networks.dense.definition import NetworkDefinition
from zugzero.networks.dense.module import DenseModule, TorchLayers
from zugzero.networks.dense.weights import fold_batch_norm
from zugzero.networks.network import Net
from zugzero.networks.tensor_file import Tensors

_CHANNEL_ALIGNMENT = 8  # tensor cores need multiples of it


def _fold_tensors(tensors: Tensors) -> Tensors:
    """Return `tensors` with a weight and a bias alone for each convolution, and no int8 ranges."""
    folded = {name: array for name, array in tensors.items() if not name.endswith("_range")}
    for layer in (name.removesuffix("_scale") for name in tensors if name.endswith("_scale")):
        weight, folded[f"{layer}_bias"] = fold_batch_norm(tensors, layer)
        padding = -weight.shape[1] % _CHANNEL_ALIGNMENT
        folded[f"{layer}_weight"] = np.pad(weight, [(0, 0), (0, padding), (0, 0), (0, 0)])
        del folded[f"{layer}_scale"], folded[f"{layer}_mean"], folded[f"{layer}_variance"]
    return folded


class FoldedModule(DenseModule):
    """It cannot be trained or exported. `load_tensors` takes the tensors of a net file."""

    def __init__(self, net: Net, dtype: torch.dtype = torch.float16) -> None:
        super().__init__(replace(net, tensors=_fold_tensors(net.tensors)))
        for parameter in self.parameters():  # the buffers standardize inputs of any magnitude
            parameter.data = parameter.data.to(dtype)
        self.definition = NetworkDefinition[Tensor](
            _FoldedLayers(self, dtype), net.architecture, net.encoder
        )

    def load_tensors(self, tensors: Tensors) -> None:
        super().load_tensors(_fold_tensors(tensors))


class _Convolution(NamedTuple):
    x: Tensor
    weight: Tensor
    bias: Tensor
    stride: int

    def compute_relu(self, residual: Tensor | None = None) -> Tensor:
        """Return `relu(conv(x) + residual)`, which cuDNN computes in a single kernel."""
        x, weight, bias, stride = self
        strides, padding = [stride] * 2, [weight.shape[2] // 2] * 2
        is_aligned = len(weight) % _CHANNEL_ALIGNMENT == 0
        if not (x.is_cuda and is_aligned and torch.version.cuda and torch.backends.cudnn.enabled):
            y = functional.conv2d(x, weight, bias, strides, padding)
            return (y if residual is None else y.add_(residual)).relu_()
        geometry = strides, padding, [1, 1], 1  # then the dilation, and the number of groups
        if residual is None:
            return torch.cudnn_convolution_relu(x, weight, bias, *geometry)
        return torch.cudnn_convolution_add_relu(x, weight, residual, 1.0, bias, *geometry)


class _FoldedLayers(TorchLayers):
    def __init__(self, module: DenseModule, dtype: torch.dtype) -> None:
        super().__init__(module)
        self._dtype = dtype

    def _convert_image(self, x: Tensor) -> Tensor:
        return x.to(self._dtype).contiguous(memory_format=torch.channels_last)

    def scale_pixels(self, image: Tensor) -> Tensor:
        return super().scale_pixels(image.to(self._dtype))

    def conv(
        self, name: str, x: Tensor, width: int, kernel_size: int, stride: int, relu: bool
    ) -> Tensor:
        """Without `relu`, the result is deferred: the definition passes it only to `add_relu`."""
        weight, bias = self._get_tensors(name, "weight", "bias")
        if padding := weight.shape[1] - x.shape[1]:
            x = functional.pad(x.permute(0, 2, 3, 1), (0, padding)).permute(0, 3, 1, 2)
        convolution = _Convolution(self._convert_image(x), weight, bias, stride)
        return convolution.compute_relu() if relu else cast(Tensor, convolution)

    def add_relu(self, name: str, x: Tensor, y: Tensor | _Convolution) -> Tensor:
        if isinstance(y, _Convolution):
            return y.compute_relu(self._convert_image(x))
        return super().add_relu(name, x, y)

    def linear(self, name: str, x: Tensor, width: int, gain: float = 1.0) -> Tensor:
        return super().linear(name, x.to(self._dtype), width, gain)

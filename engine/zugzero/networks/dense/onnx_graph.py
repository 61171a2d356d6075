"""The layers of a dense net as ONNX nodes: in float32 for export, or in int8 for CPU inference."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from zugzero.networks.dense.definition import Elementwise
from zugzero.networks.dense.weights import NORM_EPSILON, fold_batch_norm, get_mean_and_inverse_std
from zugzero.networks.onnx_builder import MICROSOFT_DOMAIN, GraphBuilder, Operand
from zugzero.networks.tensor_file import Tensors

_MAX_QUANTIZED_WEIGHT = 63  # with more, a pair of products overflows on processors without VNNI


class GraphValue(NamedTuple):
    name: str
    is_image: bool = False
    scale: float = 0.0  # if not 0, the value is uint8 and represents `scale * (x - zero_point)`
    zero_point: int = 0

    @property
    def quantization(self) -> tuple[np.float32, np.uint8]:
        return np.float32(self.scale), np.uint8(self.zero_point)


class FloatLayers:
    """Standard operators only. Images enter as float32 [sample, channel, row, column]."""

    def __init__(self, graph: GraphBuilder, tensors: Tensors) -> None:
        self._graph, self._tensors = graph, tensors

    def _dequantize(self, x: GraphValue) -> str:
        if not x.scale:
            return x.name
        return self._graph.add_node("DequantizeLinear", x.name, *x.quantization)

    def _add_node(
        self, operation: str, x: GraphValue, *operands: Operand, **attributes: Any
    ) -> GraphValue:
        name = self._graph.add_node(operation, self._dequantize(x), *operands, **attributes)
        return GraphValue(name, x.is_image)

    def move_channels_first(self, image: GraphValue) -> GraphValue:
        return image._replace(is_image=True)

    def scale_pixels(self, image: GraphValue) -> GraphValue:
        return self.move_channels_first(image)

    def standardize(self, name: str, x: GraphValue) -> GraphValue:
        mean, inverse_std = get_mean_and_inverse_std(self._tensors, name)
        if x.is_image:
            mean, inverse_std = mean[:, None, None], inverse_std[:, None, None]
        return self._add_node("Mul", self._add_node("Sub", x, mean), inverse_std)

    def quantize_activation(self, name: str, x: GraphValue) -> GraphValue:
        return x

    def conv(
        self, name: str, x: GraphValue, width: int, kernel_size: int, stride: int, relu: bool
    ) -> GraphValue:
        geometry = _get_conv_attributes(kernel_size, stride)
        x = self._add_node("Conv", x, *fold_batch_norm(self._tensors, name), **geometry)
        return self.apply("Relu", x) if relu else x

    def add_relu(self, name: str, x: GraphValue, y: GraphValue) -> GraphValue:
        return self.apply("Relu", self.apply("Add", x, y))

    def linear(self, name: str, x: GraphValue, width: int, gain: float = 1.0) -> GraphValue:
        weight, bias = self._tensors[f"{name}_weight"], self._tensors[f"{name}_bias"]
        if x.is_image:
            return self._add_node("Conv", x, weight[:, :, None, None], bias)
        return self._add_node("Gemm", x, weight, bias, transB=1)

    def embed(self, name: str, indices: GraphValue, row_count: int, width: int) -> GraphValue:
        table = self._tensors[f"{name}_table"]
        return GraphValue(self._graph.add_node("Gather", table, indices.name))

    def layer_norm(self, x: GraphValue) -> GraphValue:
        scale = np.ones_like(self._tensors["stem_bias"])
        return self._add_node("LayerNormalization", x, scale, epsilon=NORM_EPSILON)

    def softmax(self, x: GraphValue) -> GraphValue:
        return self._add_node("Softmax", x)

    def apply(self, operation: Elementwise, *operands: GraphValue) -> GraphValue:
        return self._add_node(operation, operands[0], *map(self._dequantize, operands[1:]))

    def reshape(self, x: GraphValue, shape: Sequence[int]) -> GraphValue:
        reshaped = self._add_node("Reshape", x, np.array([-1, *shape], np.int64))
        return reshaped._replace(is_image=len(shape) > 1)

    def flatten(self, x: GraphValue) -> GraphValue:
        return self._add_node("Flatten", x)._replace(is_image=False)

    def concat(self, parts: Sequence[GraphValue]) -> GraphValue:
        first, *others = parts
        if not others:
            return first
        return self._add_node("Concat", first, *map(self._dequantize, others), axis=1)

    def split(self, x: GraphValue, part_count: int) -> list[GraphValue]:
        names = self._graph.add_split(self._dequantize(x), part_count)
        return [GraphValue(name, x.is_image) for name in names]


class QuantizedLayers(FloatLayers):
    """Convolutions run in int8. Images enter as the encoder writes them, with channels last."""

    def _add_quantized_node(
        self,
        operation: str,
        layer_name: str,
        is_signed: bool,
        operands: Sequence[Operand],
        *trailing_operands: Operand,
        **attributes: Any,
    ) -> GraphValue:
        """Add a node that takes its result's quantization after `operands`.

        An unsigned result saturates at 0, which applies a ReLU.
        """
        max_magnitude = max(float(self._tensors[f"{layer_name}_range"][0]), 1e-3)
        scale, zero_point = (max_magnitude / 127, 128) if is_signed else (max_magnitude / 255, 0)
        result = GraphValue("", True, scale, zero_point)
        inputs = *operands, *result.quantization, *trailing_operands
        return result._replace(name=self._graph.add_node(operation, *inputs, **attributes))

    def move_channels_first(self, image: GraphValue) -> GraphValue:
        return self._add_node("Transpose", image, perm=[0, 3, 1, 2])._replace(is_image=True)

    def scale_pixels(self, image: GraphValue) -> GraphValue:
        return self.move_channels_first(image)._replace(scale=1 / 255)

    def quantize_activation(self, name: str, x: GraphValue) -> GraphValue:
        return self._add_quantized_node("QuantizeLinear", name, True, [x.name])

    def conv(
        self, name: str, x: GraphValue, width: int, kernel_size: int, stride: int, relu: bool
    ) -> GraphValue:
        weight, bias = fold_batch_norm(self._tensors, name)
        scales = np.maximum(np.abs(weight).max((1, 2, 3)), 1e-4) / _MAX_QUANTIZED_WEIGHT
        int8_weight = np.rint(weight / scales[:, None, None, None]).astype(np.int8)
        int32_bias = np.rint(bias / (scales * x.scale)).clip(-(2**30), 2**30).astype(np.int32)
        operands = x.name, *x.quantization, int8_weight, scales, np.zeros(width, np.int8)
        geometry = _get_conv_attributes(kernel_size, stride)
        return self._add_quantized_node(
            "QLinearConv", name, not relu, operands, int32_bias, **geometry
        )

    def add_relu(self, name: str, x: GraphValue, y: GraphValue) -> GraphValue:
        operands = x.name, *x.quantization, y.name, *y.quantization
        return self._add_quantized_node(
            "QLinearAdd", name, False, operands, domain=MICROSOFT_DOMAIN
        )


def _get_conv_attributes(kernel_size: int, stride: int) -> dict[str, list[int]]:
    return {"pads": [kernel_size // 2] * 4, "strides": [stride] * 2}

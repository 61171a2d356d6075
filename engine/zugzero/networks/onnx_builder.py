"""Building an ONNX graph node by node."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from onnx import ModelProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

type Operand = str | NDArray[Any] | np.generic  # the name of a value, or a constant
type Axes = Sequence[int | str]  # after the batch axis; a name stands for any length

MICROSOFT_DOMAIN = "com.microsoft"
_OPSET_VERSIONS = {"": 18, MICROSOFT_DOMAIN: 1}
_IR_VERSION = 9


def _describe_value(name: str, dtype: DTypeLike, axes: Axes | None) -> ValueInfoProto:
    shape = None if axes is None else ["batch", *axes]
    element_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element_type, shape)


class GraphBuilder:
    def __init__(self) -> None:
        self._counter = itertools.count()
        self._inputs: list[ValueInfoProto] = []
        self._outputs: list[ValueInfoProto] = []
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def _resolve_operand(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        name = f"constant_{next(self._counter)}"
        self._constants.append(numpy_helper.from_array(np.asarray(operand), name))
        return name

    def add_input(self, name: str, dtype: DTypeLike, axes: Axes) -> str:
        """Declare an input of the graph, and return its name."""
        self._inputs.append(_describe_value(name, dtype, axes))
        return name

    def add_output(self, name: str, value: str, axes: Axes | None = None) -> None:
        """Declare the float32 `value` as the output `name`."""
        self._nodes.append(helper.make_node("Identity", [value], [name]))
        self._outputs.append(_describe_value(name, np.float32, axes))

    def add_node(self, operation: str, *operands: Operand, **attributes: Any) -> str:
        """Add a node with one result, and return the name of that result."""
        inputs, result = list(map(self._resolve_operand, operands)), f"value_{next(self._counter)}"
        self._nodes.append(helper.make_node(operation, inputs, [result], **attributes))
        return result

    def add_split(self, value: str, part_count: int) -> list[str]:
        """Split `value` evenly along axis 1, and return the names of the parts."""
        parts = [f"value_{next(self._counter)}" for _ in range(part_count)]
        self._nodes.append(
            helper.make_node("Split", [value], parts, axis=1, num_outputs=part_count)
        )
        return parts

    def build_model(self, name: str, metadata: Mapping[str, str] | None = None) -> ModelProto:
        """Return the graph as a model that imports only the operator sets that it uses."""
        domains = sorted({node.domain for node in self._nodes})
        model = helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants),
            opset_imports=[helper.make_opsetid(key, _OPSET_VERSIONS[key]) for key in domains],
            ir_version=_IR_VERSION,
            producer_name="zugzero",
        )
        helper.set_model_props(model, dict(metadata or {}))
        return model

"""The ONNX Runtime backend, which runs the dense nets on a CPU."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from zugzero.networks.backends.base import BackendAttributes
from zugzero.networks.dense.definition import NetworkDefinition
from zugzero.networks.dense.onnx_graph import GraphValue, QuantizedLayers
from zugzero.networks.dense.weights import get_latent_size
from zugzero.networks.network import Net
from zugzero.networks.onnx_builder import Axes, GraphBuilder
from zugzero_games.jit import Float32Array, Int64Array

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read when the library is loaded
import onnxruntime

onnxruntime.disable_telemetry_events()


def _create_session(
    net: Net, function: Callable[..., dict[str, GraphValue]], **inputs: tuple[DTypeLike, Axes]
) -> onnxruntime.InferenceSession:
    """Return a session that computes `function`, a method of `NetworkDefinition`."""
    graph = GraphBuilder()
    layers = QuantizedLayers(graph, net.tensors)
    arguments = [GraphValue(graph.add_input(name, *spec)) for name, spec in inputs.items()]
    outputs = function(NetworkDefinition(layers, net.architecture, net.encoder), *arguments)
    for name, value in outputs.items():
        graph.add_output(name, value.name)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each search thread makes its own calls
    options.enable_mem_pattern = False  # it would plan again for each batch size
    options.log_severity_level = 3
    model = graph.build_model(function.__name__).SerializeToString()
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


class OnnxBackend:
    def __init__(self, net: Net, batch_size: int) -> None:
        self.attributes = BackendAttributes("cpu", batch_size)
        encoder = net.encoder
        is_uint8 = len(encoder.shape) == 3 and encoder.frame_dtype.kind != "f"
        self._initial_session = _create_session(
            net,
            NetworkDefinition.run_initial_inference,
            observations=(np.uint8 if is_uint8 else np.float32, encoder.shape),
        )
        if latent_size := get_latent_size(net.architecture, encoder):
            self._recurrent_session = _create_session(
                net,
                NetworkDefinition.run_recurrent_inference,
                latents=(np.float32, [latent_size]),
                actions=(np.int64, []),
            )

    def update_weights(self, net: Net) -> OnnxBackend:
        return OnnxBackend(net, self.attributes.batch_size)

    def run_initial_inference(self, observations: NDArray[Any]) -> list[Float32Array]:
        return list(self._initial_session.run(None, {"observations": observations}))

    def run_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> list[Float32Array]:
        return list(self._recurrent_session.run(None, {"latents": latents, "actions": actions}))

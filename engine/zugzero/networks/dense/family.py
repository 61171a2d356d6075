"""The MLP and the ResNet as a `NetworkFamily`."""

import importlib.util
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from zugzero.config.schema import Architecture
from zugzero.networks.backends.base import InferenceBackend
from zugzero.networks.batched_family import BatchedFamily
from zugzero.networks.dense.weights import list_dense_weights
from zugzero.networks.model import ModelFactory
from zugzero.networks.network import Net, get_encoder
from zugzero.networks.tensor_file import Tensors
from zugzero.networks.weights import check_weight_specs, resolve_feature_sets, sample_weights
from zugzero_games.encoding import Task
from zugzero_games.errors import require_extra

if TYPE_CHECKING:
    from zugzero.networks.module import BatchedModule

_ONNX_PACKAGES = ("onnx", "onnxruntime")
_HAS_ONNX_RUNTIME_BUILD = sys.version_info < (3, 15)  # the marker in pyproject.toml


class DenseFamily(BatchedFamily):
    supports_dynamics = True
    requires_model = False

    def __init__(
        self, accelerators: Collection[str], cpu_batch_size: int, reads_feature_sets: bool = False
    ) -> None:
        super().__init__(accelerators, cpu_batch_size)
        self._reads_feature_sets = reads_feature_sets

    def resolve_inputs(self, task: Task, architecture: Architecture) -> Architecture:
        if self._reads_feature_sets:
            return resolve_feature_sets(task, architecture)
        return architecture

    def initialize_weights(
        self, task: Task, architecture: Architecture, seed: int, model: ModelFactory | None
    ) -> Tensors:
        specs = list_dense_weights(architecture, get_encoder(task, architecture))
        return sample_weights(specs, seed)

    def check_tensors(self, net: Net, path: Path) -> None:
        check_weight_specs(net.tensors, list_dense_weights(net.architecture, net.encoder), path)

    def create_module(self, net: Net) -> BatchedModule:
        from zugzero.networks.dense.module import DenseModule

        return DenseModule(net)

    def create_gpu_module(self, net: Net) -> BatchedModule:
        from zugzero.networks.dense.folded import FoldedModule

        return FoldedModule(net)

    def create_cpu_backend(self, net: Net) -> InferenceBackend:
        """Return ONNX Runtime's backend if it is installed, and otherwise torch's."""
        if all(map(importlib.util.find_spec, _ONNX_PACKAGES)):
            from zugzero.networks.backends.onnx import OnnxBackend

            return OnnxBackend(net, self.cpu_batch_size)
        if not importlib.util.find_spec("torch"):
            extra = ("onnx", *_ONNX_PACKAGES) if _HAS_ONNX_RUNTIME_BUILD else ("train", "torch")
            require_extra("a dense net", *extra)
        return super().create_cpu_backend(net)

"""Users' models as a `NetworkFamily`."""

from pathlib import Path
from typing import TYPE_CHECKING

from zugzero.config.schema import Architecture
from zugzero.networks.backends.base import InferenceBackend
from zugzero.networks.backends.function import FunctionBackend
from zugzero.networks.batched_family import BatchedFamily
from zugzero.networks.model import MissingModelError, ModelFactory
from zugzero.networks.network import Net, get_encoder
from zugzero.networks.observations import get_model_spec
from zugzero.networks.tensor_file import Tensors
from zugzero_games import InputError
from zugzero_games.encoding import Task

if TYPE_CHECKING:
    from zugzero.networks.custom.module import CustomModule


class CustomFamily(BatchedFamily):
    supports_dynamics = False
    requires_model = True

    def resolve_inputs(self, task: Task, architecture: Architecture) -> Architecture:
        return architecture

    def initialize_weights(
        self, task: Task, architecture: Architecture, seed: int, model: ModelFactory | None
    ) -> Tensors:
        if model is None:
            raise InputError("--network custom needs --model FILE.py")
        from zugzero.networks.custom.weights import initialize_tensors

        return initialize_tensors(model, get_model_spec(get_encoder(task, architecture)), seed)

    def check_tensors(self, net: Net, path: Path) -> None:
        if net.model is None:
            raise MissingModelError(path)
        from zugzero.networks.custom.weights import check_tensors

        check_tensors(net.tensors, net.model, get_model_spec(net.encoder), path)

    def create_module(self, net: Net) -> CustomModule:
        if net.model is None:
            raise InputError("a plain function has no torch module")
        from zugzero.networks.custom.module import CustomModule

        module = CustomModule(net.model, get_model_spec(net.encoder))
        module.load_tensors(net.tensors)
        return module

    def create_backend(self, net: Net, device: str | None = None) -> InferenceBackend:
        if net.function:
            return FunctionBackend(net.function, net.encoder.action_count, self.cpu_batch_size)
        return super().create_backend(net, device)

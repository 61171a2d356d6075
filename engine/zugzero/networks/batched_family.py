"""What all nets that run on an inference backend share: the dense nets, and users' modules."""

import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import TYPE_CHECKING

from zugzero.config.schema import Architecture
from zugzero.memory import translate_memory_errors
from zugzero.networks.backends.base import InferenceBackend
from zugzero.networks.dense.evaluator import DenseEvaluator
from zugzero.networks.dense.inputs import DenseInputBuilder
from zugzero.networks.devices import find_accelerator
from zugzero.networks.evaluators import InferenceNetwork
from zugzero.networks.network import Net
from zugzero.networks.sparse.inference import ParallelMap
from zugzero.search.evaluators import Evaluator
from zugzero_games import InputError

if TYPE_CHECKING:
    from zugzero.networks.module import BatchedModule


class BatchedFamily(ABC):
    is_inline = has_compiled_learner = can_widen = False

    def __init__(self, accelerators: Collection[str], cpu_batch_size: int) -> None:
        self.accelerators, self.cpu_batch_size = accelerators, cpu_batch_size

    @abstractmethod
    def create_module(self, net: Net) -> BatchedModule: ...

    def create_gpu_module(self, net: Net) -> BatchedModule:
        """Return a module that is used only for inference on an accelerator."""
        return self.create_module(net)

    def widen_network(self, net: Net, architecture: Architecture, seed: int) -> Net:
        raise InputError("only a sparse net can change its [network] settings")

    def create_input_builder(self, net: Net, batch_size: int) -> DenseInputBuilder:
        return DenseInputBuilder(net.encoder)

    def create_torch_backend(self, net: Net, device: str) -> InferenceBackend:
        from zugzero.networks.backends.torch import TorchBackend

        create_module = self.create_module if device == "cpu" else self.create_gpu_module
        return TorchBackend(net, create_module, device, self.cpu_batch_size)

    def create_cpu_backend(self, net: Net) -> InferenceBackend:
        return self.create_torch_backend(net, "cpu")

    @translate_memory_errors()
    def create_backend(self, net: Net, device: str | None = None) -> InferenceBackend:
        """Return the fastest backend on `device`, or by default on the best available device."""
        if device is None and self.accelerators and importlib.util.find_spec("torch"):
            device = find_accelerator(self.accelerators)
        if device is None or device == "cpu":
            return self.create_cpu_backend(net)
        return self.create_torch_backend(net, device)

    def create_inference_network(
        self,
        net: Net,
        previous: InferenceNetwork | None = None,
        parallel_map: ParallelMap = map,
        device: str | None = None,
    ) -> DenseEvaluator:
        if isinstance(previous, DenseEvaluator):
            return previous.update_weights(net)
        return DenseEvaluator(net, self.create_backend(net, device))

    def create_evaluators(self, net: Net, thread_count: int) -> list[Evaluator]:
        evaluator = self.create_inference_network(net)
        evaluator.warm_up()
        # On a GPU, one thread selects leaves while another's batch is being evaluated.
        return [evaluator] * max(thread_count, 1 + evaluator.is_on_gpu)

"""The sparse net as a `NetworkFamily`."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from zugzero.config.schema import Architecture
from zugzero.networks.evaluators import InferenceNetwork
from zugzero.networks.model import ModelFactory
from zugzero.networks.network import Net
from zugzero.networks.sparse.inference import (
    ParallelMap,
    SparseEvaluator,
    allocate_thread_buffers,
    quantize_network,
)
from zugzero.networks.sparse.inputs import SparseInputBuilder
from zugzero.networks.sparse.weights import list_sparse_weights, widen_sparse_network
from zugzero.networks.tensor_file import Tensors
from zugzero.networks.weights import check_weight_specs, resolve_feature_sets, sample_weights
from zugzero.search.evaluators import Evaluator
from zugzero_games import InputError
from zugzero_games.encoding import Task
from zugzero_games.game import Game

if TYPE_CHECKING:
    from zugzero.networks.module import TrainableModule


class SparseFamily:
    is_inline = has_compiled_learner = can_widen = True
    supports_dynamics = requires_model = False
    accelerators: Collection[str] = ("cuda",)  # for training; MPS lacks the operations

    def resolve_inputs(self, task: Task, architecture: Architecture) -> Architecture:
        return resolve_feature_sets(task, architecture)

    def initialize_weights(
        self, task: Task, architecture: Architecture, seed: int, model: ModelFactory | None
    ) -> Tensors:
        assert isinstance(task, Game)
        return sample_weights(list_sparse_weights(task, architecture), seed)

    def check_tensors(self, net: Net, path: Path) -> None:
        if not (net.architecture.inputs and net.architecture.move_inputs):
            raise InputError(f"{path} is damaged: it lists no inputs")
        check_weight_specs(net.tensors, list_sparse_weights(net.rules, net.architecture), path)

    def widen_network(self, net: Net, architecture: Architecture, seed: int) -> Net:
        return widen_sparse_network(net, architecture, seed)

    def create_module(self, net: Net) -> TrainableModule:
        from zugzero.networks.sparse.module import SparseModule

        return SparseModule(net)

    def create_input_builder(self, net: Net, batch_size: int) -> SparseInputBuilder:
        return SparseInputBuilder(net, batch_size)

    def create_inference_network(
        self,
        net: Net,
        previous: InferenceNetwork | None = None,
        parallel_map: ParallelMap = map,
        device: str | None = None,
    ) -> SparseEvaluator:
        return quantize_network(net, parallel_map)

    def create_evaluators(self, net: Net, thread_count: int) -> list[Evaluator]:
        quantized = quantize_network(net)
        return [allocate_thread_buffers(quantized, net.rules) for _ in range(thread_count)]

"""What the rest of the program requires of a kind of net, and the one lookup by kind."""

import math
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from zugzero.config.schema import Architecture, NetworkKind
from zugzero.networks.custom.family import CustomFamily
from zugzero.networks.dense.evaluator import DenseEvaluator
from zugzero.networks.dense.family import DenseFamily
from zugzero.networks.evaluators import InferenceNetwork
from zugzero.networks.inputs import InputBuilder
from zugzero.networks.model import ModelFactory
from zugzero.networks.network import Net
from zugzero.networks.sparse.family import SparseFamily
from zugzero.networks.sparse.inference import ParallelMap
from zugzero.networks.tensor_file import Tensors
from zugzero.search.evaluators import Evaluator
from zugzero_games import InputError
from zugzero_games.encoding import Task
from zugzero_games.game import Game

if TYPE_CHECKING:
    from zugzero.networks.module import TrainableModule

_MAX_MLP_FRAME_SIZE = 4096


class NetworkFamily(Protocol):
    """The code behind one value of `network.kind`. Importing a family does not import torch."""

    is_inline: bool  # evaluated inside the compiled search, one leaf at a time
    has_compiled_learner: bool  # trained on a CPU by `training.compiled`
    can_widen: bool  # can gain units and inputs, as the phases of a long run require
    supports_dynamics: bool  # can be MuZero's model
    requires_model: bool  # its code comes from the user, as `Net.model`
    accelerators: Collection[str]  # the torch device types that are faster than a CPU

    def resolve_inputs(self, task: Task, architecture: Architecture) -> Architecture:
        """Return `architecture` with its input feature sets named, as a net file stores it."""

    def initialize_weights(
        self, task: Task, architecture: Architecture, seed: int, model: ModelFactory | None
    ) -> Tensors:
        """Return the tensors of an untrained net."""

    def check_tensors(self, net: Net, path: Path) -> None:
        """Raise InputError, naming `path`, unless the tensors' names and shapes are right."""

    def widen_network(self, net: Net, architecture: Architecture, seed: int) -> Net:
        """Return a net of `architecture` with the outputs of `net`, or raise InputError."""

    def create_module(self, net: Net) -> TrainableModule:
        """Return a torch module on the CPU, with a copy of the weights."""

    def create_input_builder(self, net: Net, batch_size: int) -> InputBuilder:
        """Return one thread's builder of that module's inputs."""

    def create_inference_network(
        self,
        net: Net,
        previous: InferenceNetwork | None = None,
        parallel_map: ParallelMap = map,
        device: str | None = None,
    ) -> InferenceNetwork:
        """Return `net` prepared for search. Threads may share the result.

        `previous`, from the same run, may be overwritten. `device` is a torch device name; by
        default, the first of `accelerators` that the machine has, or else the CPU.
        """

    def create_evaluators(self, net: Net, thread_count: int) -> list[Evaluator]:
        """Return an evaluator for each thread of one search: at least `thread_count` of them."""


_FAMILIES: dict[str, NetworkFamily] = {
    "sparse": SparseFamily(),
    # A CPU evaluates an MLP in less time than the transfer to a GPU takes.
    "mlp": DenseFamily(accelerators=(), cpu_batch_size=64, reads_feature_sets=True),
    "resnet": DenseFamily(accelerators=("cuda", "mps"), cpu_batch_size=16),
    "custom": CustomFamily(accelerators=("cuda", "mps"), cpu_batch_size=16),
}


def get_family(architecture: Architecture) -> NetworkFamily:
    """Return the family of `architecture.kind`."""
    return _FAMILIES[architecture.kind]


def create_batch_evaluator(net: Net, device: str | None = None) -> DenseEvaluator:
    """Return the inference network of a net whose family is not inline."""
    evaluator = get_family(net.architecture).create_inference_network(net, device=device)
    assert isinstance(evaluator, DenseEvaluator)
    return evaluator


def get_default_kind(task: Task, has_dynamics: bool, has_model: bool = False) -> NetworkKind:
    """Return the kind of net that a new run trains if `--network` is not given."""
    if has_model:
        return "custom"
    if isinstance(task, Game):
        return "mlp" if has_dynamics else "sparse"
    is_large_image = task.is_image and math.prod(task.frame_shape) > _MAX_MLP_FRAME_SIZE
    return "resnet" if is_large_image else "mlp"


def check_architecture(task: Task, architecture: Architecture) -> None:
    """Raise InputError unless a net of `architecture` can play `task`."""
    family = get_family(architecture)
    if family.requires_model and (architecture.dynamics or not isinstance(task, Game)):
        raise InputError("--model trains by --algorithm alphazero, on a board game")
    if architecture.dynamics and not family.supports_dynamics:
        raise InputError("MuZero needs a dense net: use --network mlp or resnet")
    if not (architecture.dynamics or isinstance(task, Game)):
        raise InputError(f"{task.name} has no rules to search: use --algorithm muzero")
    if architecture.lstm and not architecture.dynamics:
        raise InputError("network.lstm is part of MuZero's model: use --algorithm muzero")

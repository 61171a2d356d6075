"""The choice of a learner for a network."""

from zugzero.config.schema import TrainingSettings
from zugzero.networks.family import get_family
from zugzero.networks.network import Net
from zugzero.networks.tensor_file import Tensors
from zugzero.training.compiled.learner import CompiledLearner
from zugzero.training.devices import CPU, select_device
from zugzero.training.learner import Learner, Objective


def create_learner(
    net: Net,
    settings: TrainingSettings,
    optimizer_state: Tensors,
    objective: Objective | None,
    device: str | None = None,
) -> Learner:
    """Return a learner on `device`, by default the fastest. Raise InputError if it is absent.

    With no `objective`, the learner minimizes AlphaZero's or MuZero's loss.
    """
    device = select_device(net.architecture, device)
    if device == CPU and get_family(net.architecture).has_compiled_learner:
        return CompiledLearner(net, settings, optimizer_state, objective)
    from zugzero.training.torch_learner import TorchLearner

    return TorchLearner(net, settings, optimizer_state, objective, device)

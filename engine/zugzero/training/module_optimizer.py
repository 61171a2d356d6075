"""The `torch.optim` optimizers of one module, and their state as a checkpoint stores it."""

import numpy as np
import torch
from torch import Tensor
from torch.optim import SGD, AdamW, Optimizer

from zugzero.config.schema import TrainingSettings
from zugzero.networks.module import TrainableModule
from zugzero.networks.sparse.factors import ParameterGroup
from zugzero.networks.tensor_file import Tensors
from zugzero.training.learner import ADAM_BETAS, ADAM_EPSILON, SGD_MOMENTUM, get_weight_decay
from zugzero.training.muon import Muon
from zugzero.training.team import ThreadTeam


def _create_sgd(parameters: list[Tensor], learning_rate: Tensor, weight_decay: float) -> Optimizer:
    optimizer = SGD(parameters, learning_rate, SGD_MOMENTUM, weight_decay=weight_decay, fused=True)
    for parameter in parameters:
        optimizer.state[parameter]["momentum_buffer"] = torch.zeros_like(parameter)
    return optimizer


def _create_adamw(
    parameters: list[Tensor], learning_rate: Tensor, weight_decay: float
) -> Optimizer:
    optimizer = AdamW(parameters, learning_rate, ADAM_BETAS, ADAM_EPSILON, weight_decay, fused=True)
    for parameter in parameters:
        optimizer.state[parameter] = {
            "step": torch.zeros((), dtype=torch.float32, device=parameter.device),
            "exp_avg": torch.zeros_like(parameter),
            "exp_avg_sq": torch.zeros_like(parameter),
        }
    return optimizer


class ModuleOptimizer:
    """All state is allocated at construction and updated in place, as a CUDA graph requires."""

    def __init__(
        self,
        module: TrainableModule,
        settings: TrainingSettings,
        device: torch.device,
        muon_dtype: torch.dtype,
    ) -> None:
        self._max_gradient_norm = module.max_gradient_norm
        self._names: dict[Tensor, str] = {value: name for name, value in module.named_parameters()}
        self._learning_rates = torch.zeros(len(ParameterGroup), dtype=torch.float32, device=device)
        rates = dict(zip(ParameterGroup, self._learning_rates, strict=True))
        decays = {group: get_weight_decay(group, settings) for group in ParameterGroup}

        matrices = module.get_hidden_matrices() if settings.optimiser == "muon" else []
        # On a CPU each matrix is a task for one thread, and the longest tasks come first.
        matrices = sorted(matrices, key=lambda matrix: -matrix.numel())
        partitions = [[matrix] for matrix in matrices] if device.type == "cpu" else [matrices]
        self._optimizers: list[Optimizer] = [
            Muon(partition, rates[ParameterGroup.DENSE], decays[ParameterGroup.DENSE], muon_dtype)
            for partition in partitions
            if partition
        ]
        create_optimizer = _create_sgd if settings.optimiser == "sgd" else _create_adamw
        muon_parameters = set(matrices)
        for group, parameters in module.get_parameter_groups().items():
            if remaining := [tensor for tensor in parameters if tensor not in muon_parameters]:
                self._optimizers.append(create_optimizer(remaining, rates[group], decays[group]))

    def apply_gradients(self, learning_rates: Tensor, team: ThreadTeam) -> None:
        """Clip, apply and clear the gradients. A parameter without one is not changed.

        `learning_rates` has an element for each `ParameterGroup`.
        """
        self._learning_rates.copy_(learning_rates)
        for parameter in self._names:
            if parameter.grad is not None and parameter.grad.is_sparse:
                parameter.grad = parameter.grad.to_dense()
        if self._max_gradient_norm is not None:
            torch.nn.utils.clip_grad_norm_(self._names, self._max_gradient_norm)
        if learning_rates.is_cuda:  # torch raises or warns unless this flag matches the stream
            for optimizer in self._optimizers:
                optimizer.param_groups[0]["capturable"] = torch.cuda.is_current_stream_capturing()
        team.map(lambda optimizer: optimizer.step(), self._optimizers)
        for parameter in self._names:
            parameter.grad = None

    def _list_states(self) -> list[dict[str, Tensor]]:
        """Return each parameter's state, under the keys `MOMENT.PARAMETER`."""
        return [
            {f"{moment}.{self._names[parameter]}": tensor for moment, tensor in state.items()}
            for optimizer in self._optimizers
            for parameter, state in optimizer.state.items()
        ]

    def load_state(self, stored: Tensors) -> None:
        """A parameter that is new, has been widened or has changed optimizer keeps zero state."""
        for state in self._list_states():
            if all(key in stored and stored[key].shape == state[key].shape for key in state):
                for key, tensor in state.items():
                    tensor.copy_(torch.tensor(stored[key]))

    def export_state(self) -> Tensors:
        """Return a float32 copy of the state."""
        return {
            key: np.array(tensor.to("cpu", torch.float32).numpy(), order="C")
            for state in self._list_states()
            for key, tensor in state.items()
        }

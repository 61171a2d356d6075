"""What a learner and the torch backend require of a net's torch module."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor, nn

from zugzero.networks.sparse.factors import ParameterGroup
from zugzero.networks.tensor_file import Tensors

type Latent = tuple[Tensor, ...]  # MuZero's state, then an LSTM's cell state if there is one

_MIN_HIDDEN_MATRIX_SIDE = 32

global_rng_lock = threading.Lock()  # held while torch's CPU generator has a temporary seed


class TrainableModule(nn.Module, ABC):
    """A net in torch. A parameter's name is its key in a checkpoint's optimizer state."""

    max_gradient_norm: float | None = None  # gradients are clipped to this global norm
    supports_mixed_precision = False  # bfloat16 autocast
    is_capturable = True  # as a CUDA graph: it neither waits for the host nor branches on data

    @abstractmethod
    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        """Return the value logits [sample, 1 or 3] and the legal moves' logits [sample, move].

        `inputs` are those of the family's `InputBuilder`.
        """

    @abstractmethod
    def export_tensors(self) -> Tensors:
        """Return a copy of the weights, as a net file names them."""

    def get_parameter_groups(self) -> dict[ParameterGroup, list[Tensor]]:
        """Return each trainable parameter once, by learning rate and weight decay."""
        parameters = self.parameters()
        return {ParameterGroup.DENSE: [tensor for tensor in parameters if tensor.requires_grad]}

    def get_hidden_matrices(self) -> list[Tensor]:
        """Return the parameters of the DENSE group that suit Muon."""
        return []


class BatchedModule(TrainableModule):
    """A net that reads an `ObservationEncoder`'s observations, and runs on a backend."""

    max_gradient_norm = 5.0
    supports_mixed_precision = True

    @abstractmethod
    def compute_logits(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the value logits, and the policy logits [sample, action]."""

    @abstractmethod
    def run_initial_inference(self, observations: Tensor) -> Sequence[Tensor]:
        """Return the outputs of `InferenceBackend.run_initial_inference`."""

    def run_recurrent_inference(self, latents: Tensor, actions: Tensor) -> Sequence[Tensor]:
        """Return the outputs of `InferenceBackend.run_recurrent_inference`."""
        raise NotImplementedError("this module has no dynamics function")

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        observations, actions = inputs
        value_logits, policy_logits = self.compute_logits(observations)
        return value_logits, policy_logits.gather(1, actions)

    def get_stored_tensors(self) -> dict[str, Tensor]:
        """Return the parameters and buffers that a net file holds, sharing their memory."""
        return self.state_dict()

    def export_tensors(self) -> Tensors:
        return {
            name: tensor.to("cpu", copy=True).contiguous().numpy()
            for name, tensor in self.get_stored_tensors().items()
        }

    def load_tensors(self, tensors: Tensors) -> None:
        """Overwrite the weights in place, so that captured CUDA graphs remain valid."""
        for name, tensor in self.get_stored_tensors().items():
            tensor.copy_(torch.tensor(tensors[name]))


@runtime_checkable
class DynamicsModule(Protocol):
    """MuZero's representation (h), dynamics (g) and prediction (f) functions."""

    def compute_initial_latent(self, observations: Tensor) -> Latent: ...

    def compute_next_latent(self, latent: Latent, actions: Tensor) -> Latent: ...

    def predict_reward(self, state: Tensor) -> Tensor:
        """Return the logits of the reward of the transition into `state`."""

    def predict_extra_turn(self, state: Tensor) -> Tensor | None:
        """Return the logit [sample, 1] that the last mover moves again, or None if none can."""

    def predict_value_and_policy(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """Return the value logits and the policy logits."""


def is_large_matrix(weight: Tensor) -> bool:
    """Return whether orthogonalizing the updates of a layer's `weight` is worthwhile."""
    return weight.ndim >= 2 and min(weight.flatten(1).shape) >= _MIN_HIDDEN_MATRIX_SIDE

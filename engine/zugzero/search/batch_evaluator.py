"""The interface through which the batched search evaluates its leaves."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero_games.encoding import Frames, ObservationEncoder
from zugzero_games.jit import Float32Array, Int32Array, Int64Array


class NetworkOutput(NamedTuple):
    """C-contiguous arrays. Without a learned model, the last three are empty."""

    values: Float32Array  # [leaf] for the side to move
    draws: Float32Array  # [leaf] the probability of a draw
    logits: Float32Array  # [leaf, action]; or [1, index] if `logit_indices` selected them
    rewards: Float32Array  # [leaf] of the action that led to the leaf
    latents: Float32Array  # [leaf, latent_size]
    extra_turn_logits: Float32Array  # [leaf] positive if that action's player moves again


_VECTOR = np.zeros(0, np.float32)
EMPTY_OUTPUT = NetworkOutput(_VECTOR, _VECTOR, _VECTOR[None], _VECTOR, _VECTOR[None], _VECTOR)

type PendingOutput = Callable[[], NetworkOutput]  # blocks until the batch is done; call it once


class BatchEvaluator(ABC):
    """Any number of threads may call it at once."""

    encoder: ObservationEncoder
    latent_size: int  # 0 if the search uses the game's rules
    signed_discount: float  # see `DynamicsBuffers`
    batch_size: int  # the number of leaves of one tree at which a call is efficient
    round_seconds: float  # the shortest round of search that amortizes such a call
    is_on_gpu: bool  # a submitted batch runs while the caller continues

    @abstractmethod
    def run_initial_inference(self, observations: NDArray[Any]) -> NetworkOutput:
        """Evaluate encoded positions, and return the logits of every action."""

    @abstractmethod
    def run_recurrent_inference(self, latents: Float32Array, actions: Int64Array) -> NetworkOutput:
        """Evaluate the states that the learned model predicts after `actions`."""

    @abstractmethod
    def submit_initial_inference(
        self, frames: Frames, ages: Int64Array, logit_indices: Int32Array | None
    ) -> PendingOutput:
        """Encode positions and start their evaluation. The caller may then overwrite its arrays.

        `logit_indices`, each `leaf * action_count + action`, select the logits to return.
        """

    @abstractmethod
    def submit_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> PendingOutput:
        """Start `run_recurrent_inference`. The caller may then overwrite its arrays."""

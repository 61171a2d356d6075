"""The interface of a batched inference backend."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from numpy.typing import NDArray

from zugzero.networks.network import Net
from zugzero_games.jit import Float32Array, Int32Array, Int64Array

GPU_BATCH_SIZE = 256  # leaves of one tree

type PendingArrays = Callable[
    [], Sequence[Float32Array]
]  # blocks until they are ready; call it once


class BackendAttributes(NamedTuple):
    device: str  # a torch device type: "cpu", "cuda" or "mps"
    batch_size: int  # the number of leaves at which a call is efficient
    round_seconds: float = 0.004  # the shortest round of search that amortizes such a call
    warmup_batch_sizes: Sequence[int] = ()  # the first call at each of these sizes is slow


class InferenceBackend(Protocol):
    """Runs one net on batches. Any number of threads may call it at once."""

    attributes: BackendAttributes

    def run_initial_inference(self, observations: NDArray[Any]) -> Sequence[Float32Array]:
        """Return the value, the policy logits [sample, action], and for MuZero the latent state.

        The value is [sample, 1] in [-1, 1], or probabilities: [sample, 3] of a win, a draw and a
        loss, or [sample, bin] for MuZero.
        """

    def run_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> Sequence[Float32Array]:
        """Return the same for MuZero's next state, then the reward probabilities [sample, bin].

        In a game with extra turns, the logit [sample, 1] that the mover moves again comes last.
        """

    def update_weights(self, net: Net) -> InferenceBackend:
        """Return a backend for newer weights of the same net. It may be this one, overwritten."""


class AsynchronousBackend(ABC):
    """A backend that takes bit planes and selects the logits, so that little data is transferred.

    A `submit` method may return before the batch has run; the caller may then reuse its arrays.
    """

    @abstractmethod
    def submit_initial_inference(
        self, observations: Sequence[NDArray[Any]], logit_indices: Int32Array | None
    ) -> PendingArrays:
        """Start `run_initial_inference` on the arrays of `ObservationEncoder.pack_frames`.

        With `logit_indices`, the logits are that selection from the flattened [sample, action].
        """

    @abstractmethod
    def submit_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> PendingArrays:
        """Start `run_recurrent_inference`."""

    def run_initial_inference(self, observations: NDArray[Any]) -> Sequence[Float32Array]:
        return self.submit_initial_inference([observations], None)()

    def run_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> Sequence[Float32Array]:
        return self.submit_recurrent_inference(latents, actions)()

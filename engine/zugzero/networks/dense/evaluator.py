"""An inference backend as the search's `BatchEvaluator`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero.memory import translate_memory_errors
from zugzero.networks.backends.base import AsynchronousBackend, InferenceBackend
from zugzero.networks.dense.weights import get_latent_size
from zugzero.networks.network import Net
from zugzero.networks.support import Support
from zugzero.search.batch_evaluator import (
    EMPTY_OUTPUT,
    BatchEvaluator,
    NetworkOutput,
    PendingOutput,
)
from zugzero_games.encoding import Frames
from zugzero_games.game import Game
from zugzero_games.jit import Float32Array, Int32Array, Int64Array


class DenseEvaluator(BatchEvaluator):
    def __init__(self, net: Net, backend: InferenceBackend) -> None:
        self.encoder, self._support = net.encoder, Support(net.architecture)
        has_dynamics = net.architecture.dynamics
        self.latent_size = get_latent_size(net.architecture, net.encoder) if has_dynamics else 0
        self.signed_discount = -net.discount if isinstance(net.game, Game) else net.discount
        self._backend: InferenceBackend = backend
        self._asynchronous_backend = backend if isinstance(backend, AsynchronousBackend) else None
        attributes = backend.attributes
        self.is_on_gpu = attributes.device != "cpu"
        self.batch_size, self.round_seconds = attributes.batch_size, attributes.round_seconds

    @translate_memory_errors()
    def update_weights(self, net: Net) -> DenseEvaluator:
        """Return an evaluator for newer weights. On a GPU it is this one, with its graphs."""
        backend = self._backend.update_weights(net)
        return self if backend is self._backend else DenseEvaluator(net, backend)

    def warm_up(self) -> None:
        """Call the net, as a search does, once at each batch size whose first call is slow."""
        for size in self._backend.attributes.warmup_batch_sizes:
            frames, zeros = self.encoder.create_frame_buffer(size), np.zeros(size, np.int64)
            logit_indices = None if self.latent_size else zeros.astype(np.int32)
            latents = self.submit_initial_inference(frames, zeros, logit_indices)().latents
            if self.latent_size:
                self.run_recurrent_inference(latents, zeros)

    def _decode_initial_outputs(self, arrays: Sequence[Float32Array]) -> NetworkOutput:
        probabilities, logits, *latents = arrays
        empty, logits = EMPTY_OUTPUT.rewards, logits if logits.ndim == 2 else logits[None]
        if latents:
            values, zeros = self._support.decode(probabilities), np.zeros(len(logits), np.float32)
            return NetworkOutput(values, zeros, logits, zeros, latents[0], zeros)
        if probabilities.shape[1] == 1:
            values, draws = probabilities[:, 0].copy(), np.zeros(len(probabilities), np.float32)
        else:
            values, draws = probabilities[:, 0] - probabilities[:, 2], probabilities[:, 1].copy()
        return NetworkOutput(values, draws, logits, empty, EMPTY_OUTPUT.latents, empty)

    def _decode_recurrent_outputs(self, arrays: Sequence[Float32Array]) -> NetworkOutput:
        value_probabilities, logits, latents, reward_probabilities, *extra_turn_logits = arrays
        zeros = np.zeros(len(logits), np.float32)
        return NetworkOutput(
            self._support.decode(value_probabilities),
            zeros,
            logits,
            self._support.decode(reward_probabilities),
            latents,
            extra_turn_logits[0].ravel() if extra_turn_logits else zeros,
        )

    @translate_memory_errors()
    def run_initial_inference(self, observations: NDArray[Any]) -> NetworkOutput:
        return self._decode_initial_outputs(self._backend.run_initial_inference(observations))

    @translate_memory_errors()
    def run_recurrent_inference(self, latents: Float32Array, actions: Int64Array) -> NetworkOutput:
        arrays = self._backend.run_recurrent_inference(latents, actions)
        return self._decode_recurrent_outputs(arrays)

    @translate_memory_errors()
    def submit_initial_inference(
        self, frames: Frames, ages: Int64Array, logit_indices: Int32Array | None
    ) -> PendingOutput:
        if backend := self._asynchronous_backend:
            observations = self.encoder.pack_frames(frames, ages)
            pending_arrays = backend.submit_initial_inference(observations, logit_indices)
            return lambda: self._decode_initial_outputs(pending_arrays())
        arrays = list(self._backend.run_initial_inference(self.encoder.encode_frames(frames, ages)))
        if logit_indices is not None:
            arrays[1] = arrays[1].take(logit_indices)
        return lambda: self._decode_initial_outputs(arrays)

    @translate_memory_errors()
    def submit_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> PendingOutput:
        if backend := self._asynchronous_backend:
            pending_arrays = backend.submit_recurrent_inference(latents, actions)
            return lambda: self._decode_recurrent_outputs(pending_arrays())
        arrays = self._backend.run_recurrent_inference(latents, actions)
        return lambda: self._decode_recurrent_outputs(arrays)

"""A user's Python function as an inference backend."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero.networks.backends.base import BackendAttributes
from zugzero.networks.model import BatchFunction
from zugzero.networks.network import Net
from zugzero.networks.observations import convert_to_planes
from zugzero_games import InputError
from zugzero_games.jit import Float32Array, Int64Array

_MAX_LOGIT = 1e4  # replaces an infinite logit


class FunctionBackend:
    def __init__(self, function: BatchFunction, action_count: int, batch_size: int) -> None:
        self._function, self._action_count = function, action_count
        self.attributes = BackendAttributes("cpu", batch_size)

    def run_initial_inference(self, observations: NDArray[Any]) -> list[Float32Array]:
        """Validate every result, since compiled code reads it with no bounds checks."""
        count, outputs = len(observations), self._function(convert_to_planes(observations))
        try:
            logits, values = (np.asarray(output).astype(np.float32, "C") for output in outputs)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"the function must return two arrays, logits and values ({error})"
            ) from error
        if logits.shape != (count, self._action_count) or values.shape not in [
            (count,),
            (count, 1),
        ]:
            raise InputError(
                f"the function must return logits {[count, int(self._action_count)]} and values"
                f" {[count]}, got {list(logits.shape)} and {list(values.shape)}"
            )
        if np.isnan(logits).any() or not (np.abs(values) <= 1).all():
            raise InputError("the function must return values in [-1, 1], and no NaN")
        return [values.reshape(count, 1), logits.clip(-_MAX_LOGIT, _MAX_LOGIT)]

    def run_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> list[Float32Array]:
        raise NotImplementedError("a plain function has no dynamics")

    def update_weights(self, net: Net) -> FunctionBackend:
        return self

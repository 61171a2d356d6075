"""The initial tensors of a user's model, and the check that stored tensors belong to a model."""

import math
import zlib
from pathlib import Path

import numpy as np
import torch

from zugzero.networks.custom.module import (
    SIGNATURE,
    SIGNATURE_LENGTH,
    CustomModule,
    seed_global_rng,
)
from zugzero.networks.model import ModelFactory, ModelSpec, get_model_name, report_model_errors
from zugzero.networks.network import MAX_WEIGHT_MAGNITUDE, is_in_range
from zugzero.networks.tensor_file import Tensors
from zugzero.networks.weights import find_mismatch
from zugzero_games import InputError
from zugzero_games.jit import Float32Array

_SIGNATURE_SAMPLE_COUNT = 4
_SIGNATURE_TOLERANCE = 0.01  # relative; far above the rounding differences between machines


@torch.no_grad()
def _compute_signature(factory: ModelFactory, spec: ModelSpec, seed: int = 0) -> Float32Array:
    """Return a projection of the model's outputs with fixed pseudorandom weights and inputs.

    It tells apart models whose tensors have the same shapes, such as two activation functions.
    Net files store it, so it uses `RandomState`, whose stream NumPy keeps fixed.
    """
    module = CustomModule(factory, spec, seed).eval()
    for name, tensor in module.get_stored_tensors().items():
        if tensor.is_floating_point():
            noise = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, tensor.shape)
            if tensor.ndim > 1:
                noise *= math.sqrt(3 / max(math.prod(tensor.shape[1:]), 1))
            else:  # scales and variances are near 1, and offsets near 0
                noise = 0.1 * noise + (not name.endswith(("bias", "mean")))
            tensor.copy_(torch.tensor(noise))
    rng = np.random.RandomState(0)
    planes = rng.uniform(size=(_SIGNATURE_SAMPLE_COUNT, *spec.observation_shape)) < 0.3
    with seed_global_rng(seed), report_model_errors(factory):
        outputs = torch.cat(list(module.model(torch.tensor(planes).float())), 1).numpy().ravel()
    projection = rng.uniform(-1, 1, (SIGNATURE_LENGTH, len(outputs)))
    signature = projection @ np.arcsinh(np.nan_to_num(outputs))  # within a net file's range
    return np.asarray(signature / math.sqrt(len(outputs)), np.float32)


def _is_same_signature(actual: Float32Array, expected: Float32Array) -> bool:
    error = np.linalg.norm(actual - expected)
    return bool(error <= _SIGNATURE_TOLERANCE * np.linalg.norm(expected))


def initialize_tensors(factory: ModelFactory, spec: ModelSpec, seed: int) -> Tensors:
    """Return the tensors of a new module. Raise InputError unless it can be trained and stored."""
    module = CustomModule(factory, spec, seed)
    with seed_global_rng(seed), report_model_errors(factory):
        tensors = module.export_tensors()
        for name, tensor in tensors.items():
            if not is_in_range(name, tensor):
                raise InputError(f"{name} must be finite and within ±{MAX_WEIGHT_MAGNITUDE:g}")
        with torch.enable_grad():
            outputs = module.run_trial(_SIGNATURE_SAMPLE_COUNT)  # in training mode
            if not any(output.requires_grad for output in outputs):
                raise InputError("the module's outputs depend on no trainable parameter")
    # A model whose outputs are random has a signature of zeros, which is not checked.
    signature = _compute_signature(factory, spec)
    if _is_same_signature(_compute_signature(factory, spec, seed=1), signature):
        tensors[SIGNATURE] = signature
    return tensors


def check_tensors(tensors: Tensors, factory: ModelFactory, spec: ModelSpec, path: Path) -> None:
    """Raise InputError unless the `tensors` read from `path` were trained with this model."""
    expected = CustomModule(factory, spec).get_stored_tensors()
    mismatch = find_mismatch(tensors, {name: tuple(t.shape) for name, t in expected.items()})
    is_checkable = not mismatch and tensors[SIGNATURE].any()
    if is_checkable and not _is_same_signature(
        _compute_signature(factory, spec), tensors[SIGNATURE]
    ):
        mismatch = "its tensors fit, but the module computes a different function of them"
    if mismatch:
        raise InputError(f"{path} does not match {get_model_name(factory)}: {mismatch}")

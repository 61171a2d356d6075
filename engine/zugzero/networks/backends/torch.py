"""The torch backend. On CUDA, batches run asynchronously, in half precision, as captured graphs."""

import contextlib
import functools
import math
import threading
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from zugzero.networks.backends.base import (
    GPU_BATCH_SIZE,
    AsynchronousBackend,
    BackendAttributes,
    PendingArrays,
)
from zugzero.networks.backends.static_batch import StaticBatch, capture_lock
from zugzero.networks.module import BatchedModule
from zugzero.networks.network import Net
from zugzero_games.jit import Float32Array, Int32Array, Int64Array

_MIN_STATIC_BATCH_SIZE = 16
_MAX_OUTPUT_COUNT = 5
_mps_lock = threading.RLock()


def lock_device(device: torch.device) -> contextlib.AbstractContextManager[Any]:
    """Return a lock for MPS, which torch does not make thread-safe; a no-op for other devices."""
    return _mps_lock if device.type == "mps" else contextlib.nullcontext()


def expand_bit_planes(masks: Tensor, values: Tensor, shape: Sequence[int]) -> Tensor:
    """Return the observations [sample, *shape] of `ObservationEncoder.pack_frames`."""
    shifts = torch.arange(8, dtype=torch.uint8, device=masks.device)
    bits = masks.transpose(1, 2).contiguous()[:, :, None] >> shifts[:, None]
    cells = bits.bitwise_and_(1).flatten(1, 2)[:, : math.prod(shape[:2])]
    return (cells * values[:, None]).reshape(-1, *shape)


class _ModuleRunner:
    """The functions that run on the device. Static batches refer to it, and not to the backend,
    so that no reference cycle keeps their memory.
    """

    def __init__(self, module: BatchedModule, shape: Sequence[int], device: torch.device) -> None:
        self.module, self._shape = module, shape
        self._autocast = functools.partial(
            torch.autocast, device.type, torch.float16, device.type != "cpu", cache_enabled=False
        )

    @torch.no_grad()
    def run_initial_inference(self, *inputs: Tensor) -> list[Tensor]:
        """`inputs` are observations or bit planes, then optionally the int32 logit indices."""
        has_indices = inputs[-1].dtype == torch.int32
        observations, *plane_values = inputs[:-1] if has_indices else inputs
        if plane_values:
            observations = expand_bit_planes(observations, plane_values[0], self._shape)
        with self._autocast():
            outputs = list(self.module.run_initial_inference(observations))
        if has_indices:
            outputs[1] = outputs[1].flatten().index_select(0, inputs[-1])
        return [output.float().contiguous() for output in outputs]

    @torch.no_grad()
    def run_recurrent_inference(self, latents: Tensor, actions: Tensor) -> list[Tensor]:
        with self._autocast():
            outputs = self.module.run_recurrent_inference(latents, actions)
        return [output.float().contiguous() for output in outputs]


class TorchBackend(AsynchronousBackend):
    """Runs any `BatchedModule`. On a CPU it computes in float32, on the calling thread alone."""

    def __init__(
        self,
        net: Net,
        create_module: Callable[[Net], BatchedModule],
        device: str,
        cpu_batch_size: int,
    ) -> None:
        self._create_module, self._device = create_module, torch.device(device)
        self._max_moves = net.encoder.task.max_moves
        self._runner = _ModuleRunner(self._load_module(net), net.encoder.shape, self._device)
        self._staging_module: BatchedModule | None = None
        self.uses_static_batches = self._device.type == "cuda"
        self._idle_batches: dict[tuple[Any, ...], list[StaticBatch]] = defaultdict(list)
        self._streams: list[Any] = []
        if self._device.type == "cpu":
            torch.set_num_threads(1)
            self.attributes = BackendAttributes("cpu", cpu_batch_size)
        else:
            sizes = [1 << exponent for exponent in range(GPU_BATCH_SIZE.bit_length())]
            self.attributes = BackendAttributes(self._device.type, GPU_BATCH_SIZE, 0.02, sizes)

    def _load_module(self, net: Net) -> BatchedModule:
        with lock_device(self._device):
            return self._create_module(net).to(self._device).eval().requires_grad_(False)

    def update_weights(self, net: Net) -> TorchBackend:
        """Return a new backend; or with static batches, this one, overwritten between batches."""
        if not self.uses_static_batches:
            batch_size = self.attributes.batch_size
            return TorchBackend(net, self._create_module, str(self._device), batch_size)
        staging_module = self._staging_module = self._staging_module or self._load_module(net)
        staging_module.load_tensors(net.tensors)
        sources = staging_module.get_stored_tensors()
        device_api = torch.get_device_module(self._device)
        stream, is_copied = device_api.current_stream(self._device), device_api.Event()
        with capture_lock:  # no batch starts, and the copies follow all those in flight
            for batch_stream in set(self._streams):
                stream.wait_stream(batch_stream)
            for name, target in self._runner.module.get_stored_tensors().items():
                target.copy_(sources[name])
            is_copied.record(stream)
            is_copied.synchronize()
        return self

    def _submit(
        self,
        function: Callable[..., list[Tensor]],
        arrays: Sequence[NDArray[Any]],
        logit_indices: Int32Array | None = None,
    ) -> PendingArrays:
        inputs = [*arrays] if logit_indices is None else [*arrays, logit_indices]
        if not self.uses_static_batches:
            with lock_device(self._device):
                tensors = function(*(torch.from_numpy(array).to(self._device) for array in inputs))
                outputs = [tensor.cpu().numpy() for tensor in tensors]
            return lambda: outputs
        row_count = len(arrays[0])
        size = max(1 << (row_count - 1).bit_length(), _MIN_STATIC_BATCH_SIZE)
        capacities, output_lengths = [size] * len(arrays), [row_count] * _MAX_OUTPUT_COUNT
        if logit_indices is not None:
            capacities.append(size * self._max_moves)
            output_lengths[1] = len(logit_indices)
        idle_batches = self._idle_batches[function, len(arrays), *capacities]
        try:
            batch = idle_batches.pop()
        except IndexError:
            is_capturable = self._runner.module.is_capturable
            batch = StaticBatch(function, inputs, capacities, self._device, is_capturable)
            self._streams.append(batch.stream)
        batch.launch(inputs, output_lengths)

        def wait_for_outputs() -> list[NDArray[Any]]:
            outputs = batch.wait_for_outputs()
            idle_batches.append(batch)
            return outputs

        return wait_for_outputs

    def submit_initial_inference(
        self, observations: Sequence[NDArray[Any]], logit_indices: Int32Array | None
    ) -> PendingArrays:
        return self._submit(self._runner.run_initial_inference, observations, logit_indices)

    def submit_recurrent_inference(
        self, latents: Float32Array, actions: Int64Array
    ) -> PendingArrays:
        return self._submit(self._runner.run_recurrent_inference, [latents, actions])

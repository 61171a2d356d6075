"""A function of tensors that runs asynchronously on fixed buffers, as a CUDA graph if it can."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

type BatchFunction = Callable[..., list[Tensor]]

_WARMUP_RUN_COUNT = 2
# Held to capture a graph, to launch a batch, and to overwrite weights. Torch takes streams from a
# shared pool, and work that any thread sends to a capturing stream becomes part of the graph.
capture_lock = threading.Lock()


class StaticBatch:
    """Pinned and device buffers, with their own stream. It holds one batch at a time."""

    def __init__(
        self,
        function: BatchFunction,
        prototypes: Sequence[NDArray[Any]],
        capacities: Sequence[int],
        device: torch.device,
        is_capturable: bool,
    ) -> None:
        """Each input has the dtype and the row shape of its prototype, and its capacity in rows."""
        self._function, self._device_api = function, torch.get_device_module(device)
        is_cuda, self._graph = device.type == "cuda", None
        self.stream = self._device_api.Stream(device) if is_cuda else self._device_api.Stream()
        # A blocking event lets the waiting thread sleep; otherwise it would spin on a core.
        self._done = torch.cuda.Event(blocking=True) if is_cuda else self._device_api.Event()
        with capture_lock, self._device_api.stream(self.stream):
            self._host_inputs = [
                torch.zeros(
                    (capacity, *prototype.shape[1:]),
                    dtype=torch.tensor(prototype[:0]).dtype,
                    pin_memory=is_cuda,
                )
                for prototype, capacity in zip(prototypes, capacities, strict=True)
            ]
            self._inputs = [tensor.to(device, copy=True) for tensor in self._host_inputs]
            for _ in range(_WARMUP_RUN_COUNT):
                self._outputs = function(*self._inputs)
            self._host_outputs = [
                torch.empty(output.shape, dtype=output.dtype, pin_memory=is_cuda)
                for output in self._outputs
            ]
            if is_cuda and is_capturable:
                self._graph = self._capture_graph()
        self._input_arrays = [tensor.numpy() for tensor in self._host_inputs]
        self._output_arrays = [tensor.numpy() for tensor in self._host_outputs]
        self._output_lengths: Sequence[int] = ()

    def _capture_graph(self) -> torch.cuda.CUDAGraph:
        """`torch.cuda.graph` would wait for every thread's batches, and empty the memory cache."""
        graph = torch.cuda.CUDAGraph()
        self.stream.synchronize()
        graph.capture_begin(capture_error_mode="thread_local")
        try:
            self._outputs = self._function(*self._inputs)
        finally:
            graph.capture_end()
        return graph

    def launch(self, inputs: Sequence[NDArray[Any]], output_lengths: Sequence[int]) -> None:
        """Start the function on `inputs`. The first `output_lengths` rows will be copied back.

        The unused rows of the input buffers keep values from earlier batches.
        """
        for array, values in zip(self._input_arrays, inputs, strict=True):
            array[: len(values)] = values
        self._output_lengths = output_lengths
        with capture_lock, self._device_api.stream(self.stream):
            for target, source, values in zip(self._inputs, self._host_inputs, inputs, strict=True):
                target[: len(values)].copy_(source[: len(values)], non_blocking=True)
            if self._graph:
                self._graph.replay()
            else:
                self._outputs = self._function(*self._inputs)
            outputs = zip(self._host_outputs, self._outputs, output_lengths, strict=False)
            for target, source, length in outputs:
                target[:length].copy_(source[:length], non_blocking=True)
            self._done.record(self.stream)

    def wait_for_outputs(self) -> list[NDArray[Any]]:
        """Block, without the GIL, until the batch is done. Return copies of its outputs."""
        self._done.synchronize()
        arrays = zip(self._output_arrays, self._output_lengths, strict=False)
        return [array[:length].copy() for array, length in arrays]

"""A learner's step as one CUDA graph, which the host launches without waiting for its result."""

import math
from collections import deque
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from zugzero.networks.backends.static_batch import capture_lock

# Returns the losses. It must not synchronize with the host, or read host data that changes.
type StepFunction = Callable[[Sequence[Tensor]], Tensor]

_MAX_STEPS_IN_FLIGHT = 2
_GROWTH_FACTOR, _AXIS_MULTIPLE = 1.25, 8


def _grow_shape(capacities: Sequence[int], sizes: Sequence[int]) -> list[int]:
    """Return `capacities`, with a margin beyond each of `sizes` that exceeds its capacity."""
    return [
        math.ceil(size * _GROWTH_FACTOR / _AXIS_MULTIPLE) * _AXIS_MULTIPLE
        if size > capacity
        else capacity
        for capacity, size in zip(capacities, sizes, strict=True)
    ]


class StaticInputs:
    """Device tensors of fixed shape and address that hold a batch, padded with zeros.

    The numbers of legal moves and of active features vary between batches. On those axes zero is
    valid padding: it is an index in range, and neither a legal move nor a policy weight.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self.tensors = device, list[Tensor]()

    def load_tensors(self, sources: Sequence[Tensor]) -> bool:
        """Copy `sources`, which may be overwritten afterwards. Return whether it reallocated."""
        shapes = [list(source.shape) for source in sources]
        capacities = [list(tensor.shape) for tensor in self.tensors]
        required = [_grow_shape(*pair) for pair in zip(capacities or shapes, shapes, strict=True)]
        if required != capacities:
            self.tensors = [
                source.new_empty(shape, device=self._device)
                for source, shape in zip(sources, required, strict=True)
            ]
        for tensor, source in zip(self.tensors, sources, strict=True):
            is_padded = tensor.shape != source.shape
            target = tensor.zero_()[tuple(map(slice, source.shape))] if is_padded else tensor
            # Torch caches pinned buffers, and reuses one only after its transfer has finished.
            target.copy_(source.pin_memory() if tensor.is_cuda else source, non_blocking=True)
        return required != capacities


class CapturedStep:
    """Replays a step on the default stream, and captures it again whenever its inputs grow."""

    def __init__(self, device: torch.device) -> None:
        self._device, self._inputs = device, StaticInputs(device)
        # Torch reuses streams of equal priority, and a capture would record self-play's launches.
        self._stream = torch.cuda.Stream(device, priority=-1)
        self._in_flight = deque[tuple[torch.cuda.Event, Tensor]]()
        self._known_losses: list[float] = []

    def _run_and_capture(self, step: StepFunction) -> None:
        """Take the step eagerly, which also initializes cuBLAS and cuDNN, and then record it."""
        with capture_lock:
            torch.cuda.synchronize()
            self._in_flight.clear()
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.stream(self._stream):
                self._known_losses = step(self._inputs.tensors).tolist()
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                self._losses = step(self._inputs.tensors)

    def _replay_graph(self) -> None:
        self._graph.replay()
        event = torch.cuda.Event(blocking=True)
        self._in_flight.append((event, self._losses.to("cpu", non_blocking=True)))
        event.record()
        if len(self._in_flight) > _MAX_STEPS_IN_FLIGHT:
            event, losses = self._in_flight.popleft()
            event.synchronize()
            self._known_losses = losses.tolist()

    def launch_step(self, step: StepFunction, inputs: Sequence[Tensor]) -> list[float]:
        """Start `step` on the CPU tensors `inputs`. Return the losses of a recent step.

        Every call must give the same `step`. It is not stored, because a reference cycle would let
        the garbage collector destroy this graph during another capture.
        """
        with torch.cuda.device(self._device):
            if self._inputs.load_tensors(inputs):
                self._run_and_capture(step)
            else:
                self._replay_graph()
        return self._known_losses

"""The learner of any torch module: data-parallel on a CPU, and one graph per step on CUDA."""

import functools
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import cast

import torch
from torch import Tensor

from zugzero.config.schema import TrainingSettings
from zugzero.networks.backends.torch import lock_device
from zugzero.networks.family import get_family
from zugzero.networks.module import DynamicsModule, TrainableModule, global_rng_lock
from zugzero.networks.network import Net
from zugzero.networks.sparse.factors import ParameterGroup
from zugzero.networks.tensor_file import Tensors
from zugzero.training.captured_step import CapturedStep
from zugzero.training.devices import CPU
from zugzero.training.learner import Objective, get_learning_rate_scale
from zugzero.training.losses import (
    compute_alphazero_losses,
    compute_muzero_losses,
    compute_total_loss,
)
from zugzero.training.module_optimizer import ModuleOptimizer
from zugzero.training.prefetch import Batch
from zugzero.training.team import ThreadTeam
from zugzero.training.tensor_batches import (
    MuZeroTensors,
    flatten_batch,
    split_batch,
    unflatten_alphazero_batch,
)

_MIN_SHARD_SIZE = 32  # batch normalization takes its statistics from one shard
_MULTIPLY_ADDS_PER_DISPATCH = 500_000  # take about as long as one layer's Python calls


def _has_bfloat16(device: torch.device) -> bool:
    """Return whether `device` has bfloat16 hardware. That type needs no gradient scaling."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def _estimate_max_threads(net: Net, module: TrainableModule, batch_size: int) -> int:
    """Return the largest number of shards that makes a CPU step faster.

    With n shards the arithmetic takes 1 / n of the time, but the Python calls, which hold the GIL,
    take n times as long. The sum is least where n is the square root of their ratio.
    """
    sizes = [parameter.numel() for parameter in module.parameters() if parameter.ndim > 1]
    cell_count = math.prod(net.encoder.shape[:-1])
    layer_multiply_adds = batch_size * cell_count * sum(sizes) / max(len(sizes), 1)
    shard_count = math.ceil(math.sqrt(layer_multiply_adds / _MULTIPLY_ADDS_PER_DISPATCH))
    return max(min(shard_count, batch_size // _MIN_SHARD_SIZE), 1)


class TorchLearner:
    """Implements `Learner`."""

    def __init__(
        self,
        net: Net,
        settings: TrainingSettings,
        optimizer_state: Tensors,
        objective: Objective | None = None,
        device: str = CPU,
    ) -> None:
        torch.set_num_threads(1)
        self.device, self._device = device, torch.device(device)
        self._net, self._settings, self._step_count = net, settings, net.provenance.steps
        self._objective = objective or functools.partial(
            compute_alphazero_losses, policy_optimism=settings.policy_optimism
        )
        self.module = get_family(net.architecture).create_module(net).train()
        self._replicas = [self.module]
        self.max_threads = (
            _estimate_max_threads(net, self.module, settings.batch_size) if device == CPU else 1
        )
        self._is_mixed = self.module.supports_mixed_precision and _has_bfloat16(self._device)
        with lock_device(self._device):
            self.module.to(self._device)
            muon_dtype = torch.bfloat16 if self._is_mixed else torch.float32
            self._optimizer = ModuleOptimizer(self.module, settings, self._device, muon_dtype)
            self._optimizer.load_state(optimizer_state)
        is_captured = self._device.type == "cuda" and self.module.is_capturable
        self._captured_step = CapturedStep(self._device) if is_captured else None

    def _create_replica(self) -> TrainableModule:
        """Return a module that shares the parameters, and so their gradients, but no buffer."""
        replica = get_family(self._net.architecture).create_module(self._net).train()
        for name, parameter in self.module.named_parameters(remove_duplicate=False):
            path, _, attribute = name.rpartition(".")
            setattr(replica.get_submodule(path), attribute, parameter)
        return replica

    def _enable_autocast(self) -> AbstractContextManager[object]:
        if not self._is_mixed:
            return nullcontext()
        return torch.autocast(self._device.type, torch.bfloat16, cache_enabled=False)

    def _accumulate_gradients(
        self, module: TrainableModule, tensors: Sequence[Tensor], fraction: float = 1.0
    ) -> Tensor:
        """Return the losses times `fraction`. Autograd adds to each gradient under a lock."""
        with self._enable_autocast():
            if self._net.architecture.dynamics:
                losses = compute_muzero_losses(
                    cast("DynamicsModule", module), MuZeroTensors(*tensors)
                )
            else:
                losses = self._objective(module, unflatten_alphazero_batch(tensors))
        losses = losses * fraction
        compute_total_loss(losses, self._settings.value_weight).backward()
        return losses.detach()

    def _step_on_accelerator(self, inputs: Sequence[Tensor]) -> Tensor:
        """`inputs` are the learning rates and then the flattened batch, on the device."""
        losses = self._accumulate_gradients(self.module, inputs[1:])
        self._optimizer.apply_gradients(inputs[0], ThreadTeam())
        return losses

    def _step_on_cpu(self, batch: Batch, learning_rates: Tensor, team: ThreadTeam) -> list[float]:
        shards = split_batch(batch, min(team.size, self.max_threads))
        while len(self._replicas) < len(shards):
            self._replicas.append(self._create_replica())

        def run_shard(index: int) -> list[float]:
            torch.set_flush_denormal(True)  # applies to the calling thread
            shard, fraction = shards[index], len(shards[index].weights) / len(batch.weights)
            losses = self._accumulate_gradients(
                self._replicas[index], flatten_batch(shard), fraction
            )
            return losses.tolist()

        with global_rng_lock, torch.random.fork_rng([]):  # so that dropout is reproducible
            torch.default_generator.manual_seed(self._step_count)
            shard_losses = team.map(run_shard, range(len(shards)))
        self._optimizer.apply_gradients(learning_rates, team)
        return [sum(terms) for terms in zip(*shard_losses, strict=True)]

    def step(
        self,
        batch: Batch,
        learning_rate: float,
        policy_learning_rate_scale: float,
        team: ThreadTeam,
    ) -> list[float]:
        self._step_count += 1
        rates = [
            learning_rate
            * get_learning_rate_scale(group, self._settings, policy_learning_rate_scale)
            for group in ParameterGroup
        ]
        learning_rates = torch.tensor(rates, dtype=torch.float32)
        if self.device == CPU:
            return self._step_on_cpu(batch, learning_rates, team)
        inputs = [learning_rates, *flatten_batch(batch)]
        if self._captured_step:
            return self._captured_step.launch_step(self._step_on_accelerator, inputs)
        with lock_device(self._device):
            return self._step_on_accelerator([x.to(self._device) for x in inputs]).tolist()

    def export_weights(self, team: ThreadTeam) -> Tensors:
        with lock_device(self._device):
            return self.module.export_tensors()

    def export_optimizer_state(self) -> Tensors:
        with lock_device(self._device):
            return self._optimizer.export_state()

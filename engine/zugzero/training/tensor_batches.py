"""Training batches as torch tensors, and their division into shards."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from zugzero.training.batches import AlphaZeroBatch
from zugzero.training.prefetch import Batch


class AlphaZeroTensors(NamedTuple):
    """The fields of `AlphaZeroBatch`."""

    inputs: Sequence[Tensor]
    policies: Tensor
    is_legal: Tensor
    values: Tensor
    near_values: Tensor
    drawn: Tensor
    weights: Tensor


class MuZeroTensors(NamedTuple):
    """The fields of `MuZeroBatch`."""

    observations: Tensor
    actions: Tensor
    policy_actions: Tensor
    policies: Tensor
    values: Tensor
    has_value: Tensor
    rewards: Tensor
    has_reward: Tensor
    is_extra_turn: Tensor
    is_played: Tensor
    weights: Tensor


def flatten_batch(batch: Batch) -> list[Tensor]:
    """Return the arrays of `batch`, in field order, as tensors that share their memory."""
    arrays = [*batch.inputs, *batch[1:]] if isinstance(batch, AlphaZeroBatch) else batch
    return [torch.from_numpy(array) for array in arrays]


def unflatten_alphazero_batch(tensors: Sequence[Tensor]) -> AlphaZeroTensors:
    """Return the batch for which `flatten_batch` gave `tensors`."""
    target_count = len(AlphaZeroTensors._fields) - 1
    return AlphaZeroTensors(tensors[:-target_count], *tensors[-target_count:])


def split_batch(batch: Batch, shard_count: int) -> list[Batch]:
    """Return `shard_count` views of `batch` whose sizes differ by at most one sample."""
    bounds = [len(batch.weights) * index // shard_count for index in range(shard_count + 1)]
    slices = itertools.starmap(slice, itertools.pairwise(bounds))
    return [batch.select_samples(samples) for samples in slices]

"""A sparse network's trainable parameters.

In training, an embedding row is the sum of its own weights and of factors that it shares with
related features, so that a rare feature learns from common ones. A network file holds the sums.
"""

from enum import StrEnum
from typing import NamedTuple

from zugzero.networks.network import Net, get_embedding_tables
from zugzero_games.game import FeatureSet
from zugzero_games.jit import Float32Array


class ParameterGroup(StrEnum):
    """Parameters that share a learning rate and a weight decay."""

    VALUE_EMBEDDING = "value"
    POLICY_EMBEDDING = "policy"
    MOVE_EMBEDDING = "moves"
    DENSE = "dense"


class Parameter(NamedTuple):
    name: str  # in a checkpoint's optimizer state
    group: ParameterGroup
    values: Float32Array


def factorize_rows(table: str, feature_set: FeatureSet, rows: Float32Array) -> list[Parameter]:
    """Return the own weights, then the shared factors, whose broadcast sum is `rows`.

    Each has the axes `[*feature_set.shape, width]`, of length 1 where it is shared.
    """
    prefix, group = f"tables.{table}.{feature_set.name}", ParameterGroup(table)
    residual, factors = rows.reshape(*feature_set.shape, -1), []
    for index, axes in enumerate(sorted(feature_set.shared, key=len)):
        shared_axes = tuple(axis for axis in range(len(feature_set.shape)) if axis not in axes)
        mean = residual.mean(shared_axes, keepdims=True)
        factors.append(Parameter(f"{prefix}.shared.{index}", group, mean))
        residual = residual - mean
    return [Parameter(f"{prefix}.own", group, residual), *factors]


def factorize_network(net: Net) -> dict[str, list[Parameter]]:
    """Return the parameters that make up each of `net.tensors`."""
    parameters = {
        name: [Parameter(f"dense.{name}", ParameterGroup.DENSE, tensor)]
        for name, tensor in net.tensors.items()
    }
    (bias,) = parameters["policy_bias"]
    parameters["policy_bias"] = [bias._replace(group=ParameterGroup.MOVE_EMBEDDING)]
    for table, (feature_sets, _) in get_embedding_tables(net.rules, net.architecture).items():
        for feature_set in feature_sets:
            name = f"{table}.{feature_set.name}"
            parameters[name] = factorize_rows(table, feature_set, net.tensors[name])
    return parameters

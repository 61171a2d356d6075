"""A sparse net's tensor shapes, initialization and widening."""

from dataclasses import replace

from zugzero.config.schema import Architecture
from zugzero.networks.network import Net, get_embedding_tables
from zugzero.networks.weights import WeightSpec, sample_weights
from zugzero_games import InputError
from zugzero_games.game import Game

_EMBEDDING_STD = 0.02


def list_sparse_weights(game: Game, architecture: Architecture) -> dict[str, WeightSpec]:
    """Return the specification of each tensor, under its name in a net file."""
    value_width, hidden_width = architecture.value_width, architecture.hidden_width
    output_count = 3 if architecture.draw_head else 1
    embeddings = {
        f"{table}.{feature_set.name}": WeightSpec((feature_set.size, width), 0, _EMBEDDING_STD)
        for table, (feature_sets, width) in get_embedding_tables(game, architecture).items()
        for feature_set in feature_sets
    }
    # Positive biases start the units in the range where their activation has a gradient.
    return embeddings | {
        "value_bias": WeightSpec((value_width,), 0.3),
        "policy_bias": WeightSpec((architecture.policy_width,)),
        "hidden_weight": WeightSpec((value_width, hidden_width), 0, value_width**-0.5),
        "hidden_bias": WeightSpec((hidden_width,), 0.1),
        "output_weight": WeightSpec((hidden_width, output_count), 0, hidden_width**-0.5),
        "output_bias": WeightSpec((output_count,)),
    }


def _check_widening(old: Architecture, new: Architecture) -> None:
    if old.draw_head != new.draw_head:
        raise InputError("network.draw_head cannot change in a trained net")
    for name in "value_width", "hidden_width", "policy_width":
        if (new_width := getattr(new, name)) < (old_width := getattr(old, name)):
            raise InputError(f"network.{name} cannot decrease from {old_width} to {new_width}")
    for name in "inputs", "move_inputs":
        if removed := sorted(set(getattr(old, name)) - set(getattr(new, name))):
            raise InputError(f"network.{name} cannot omit {removed[0]!r}, which the net reads")


def widen_sparse_network(net: Net, architecture: Architecture, seed: int) -> Net:
    """Return a net with the units and inputs of `architecture`, and the outputs of `net`."""
    _check_widening(net.architecture, architecture)
    tensors = sample_weights(list_sparse_weights(net.rules, architecture), seed)
    old_widths = {
        "value": net.architecture.value_width,
        "policy": net.architecture.policy_width,
        "hidden_weight": net.architecture.hidden_width,
    }
    for name, tensor in tensors.items():
        # New weights that feed an existing unit or an output start at zero.
        if tensor.ndim == 2:
            tensor[:, : old_widths.get(name.partition(".")[0])] = 0
        if name in net.tensors:
            tensor[tuple(map(slice, net.tensors[name].shape))] = net.tensors[name]
    return replace(net, architecture=architecture, tensors=tensors)

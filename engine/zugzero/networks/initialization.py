"""Initial weights: random, widened from a smaller net, or the mean of several nets."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from zugzero.config.schema import Architecture
from zugzero.networks.family import check_architecture, get_family
from zugzero.networks.model import ModelFactory
from zugzero.networks.network import Net, Provenance
from zugzero_games import InputError
from zugzero_games.encoding import Task


def resolve_inputs(game: Task, architecture: Architecture) -> Architecture:
    """Return `architecture` with its input feature sets named, as a net file stores it."""
    return get_family(architecture).resolve_inputs(game, architecture)


def create_random_network(
    game: Task, architecture: Architecture, seed: int, model: ModelFactory | None = None
) -> Net:
    """Return an untrained net. Raise InputError if `architecture` cannot play `game`."""
    check_architecture(game, architecture)
    if model is not None and not get_family(architecture).requires_model:
        raise InputError(f"--model cannot be combined with --network {architecture.kind}")
    architecture = resolve_inputs(game, architecture)
    tensors = get_family(architecture).initialize_weights(game, architecture, seed, model)
    return Net(game, architecture, tensors, Provenance(), model=model)


def average_networks(nets: Sequence[Net]) -> Net:
    """Return the mean of nets of one lineage. The units of unrelated nets do not correspond."""
    latest = max(nets, key=lambda net: (len(net.provenance.commands), net.provenance.steps))
    for net in nets:
        commands = net.provenance.commands
        if latest.provenance.commands[: len(commands)] != commands:
            raise InputError("nets can be averaged only if one was trained on from the others")
        if net.architecture != latest.architecture:
            raise InputError("nets can be averaged only if their [network] settings are the same")
    means = {
        name: np.asarray(np.mean([net.tensors[name] for net in nets], 0))
        for name, tensor in latest.tensors.items()
        if tensor.dtype.kind == "f"
    }
    return replace(latest, tensors=latest.tensors | means)


def widen_network(net: Net, architecture: Architecture, seed: int) -> Net:
    """Return a net with the units and inputs of `architecture`, and the outputs of `net`."""
    architecture = resolve_inputs(net.game, architecture)
    if architecture == net.architecture:
        return net
    if (old_kind := net.architecture.kind) != architecture.kind:
        raise InputError(f"network.kind cannot change from {old_kind} to {architecture.kind}")
    check_architecture(net.game, architecture)
    return get_family(architecture).widen_network(net, architecture, seed)

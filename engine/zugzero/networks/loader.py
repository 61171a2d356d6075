"""Reading and validating a net file, and resolving the other forms in which users give a net."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from zugzero.config.loader import Overrides, apply_overrides, get_default_config
from zugzero.config.schema import Architecture
from zugzero.networks.family import check_architecture, get_family
from zugzero.networks.model import BatchFunction, Model, is_torch_module, resolve_model
from zugzero.networks.network import (
    FORMAT_VERSION,
    SHIPPED,
    Net,
    NetHeader,
    Provenance,
    find_net,
    get_encoder,
    is_in_range,
)
from zugzero.networks.observations import get_model_spec
from zugzero.networks.tensor_file import convert_to_float32, read_tensors
from zugzero_games import InputError, load_game
from zugzero_games.encoding import Task
from zugzero_games.game import Game

if TYPE_CHECKING:
    from torch import nn

type NetSource = str | os.PathLike[str] | Net | nn.Module | BatchFunction  # what `net=` accepts


def load_net(game: Task, path: Path, model: Model | None = None) -> Net:
    """Return the net in `path`. Raise InputError if it is damaged, or for another game or model."""
    header, stored = read_tensors(path, "net", NetHeader, FORMAT_VERSION, game.name)
    net = Net(
        game,
        header.architecture,
        convert_to_float32(stored, path),
        header.provenance,
        header.discount,
        header.playout_weight,
        resolve_model(model),
    )
    check_net(net, path)
    return net


def check_net(net: Net, path: Path) -> None:
    """Raise InputError, naming `path`, unless the tensors fit. Compiled code checks no bounds."""
    check_architecture(net.game, net.architecture)
    family = get_family(net.architecture)
    if net.model is not None and not family.requires_model:
        raise InputError(f"{path} is a built-in {net.architecture.kind} net: omit the model file")
    family.check_tensors(net, path)
    for name, tensor in net.tensors.items():
        if not is_in_range(name, tensor):
            raise InputError(f"{path} is damaged: {name} has values that are out of range")


def get_custom_architecture(game: Task, config: Overrides = None) -> Architecture:
    """Return the `[network]` settings that determine the observations of a user's model."""
    architecture = apply_overrides(get_default_config(game.name, "custom"), config).network
    if not get_family(architecture).requires_model:
        raise InputError(f"network.kind must be custom for a user's model, got {architecture.kind}")
    check_architecture(game, architecture)
    return architecture


def resolve_game(game: str | Game) -> Game:
    """Return the game for the `game` argument of a public function."""
    if not isinstance(game, str | os.PathLike | Game):
        raise InputError(f"game must be a name or a Game, got {type(game).__name__}")
    return game if isinstance(game, Game) else load_game(os.fspath(game))


def resolve_net(
    game: Task, net: NetSource = SHIPPED, model: Model | None = None, config: Overrides = None
) -> Net:
    """Return the net for a name or a path with its `model`, or for a module or a function.

    A module is copied with its current weights. `config` sets the observations of a module or a
    function; a stored net has its own.
    """
    if model is not None and isinstance(net, str) and net == SHIPPED:
        if not is_torch_module(model):
            raise InputError("a model file holds no weights: also give the net that it trained")
        net, model = model, None
    if isinstance(net, str | os.PathLike):
        return load_net(game, find_net(game, net if isinstance(net, str) else Path(net)), model)
    if model is not None:
        raise InputError(f"model applies to a net file, got a net of type {type(net).__name__}")
    if isinstance(net, Net):
        return net
    if not callable(net):
        raise InputError(f"net must be a path, a module or a function, got {type(net).__name__}")
    architecture = get_custom_architecture(game, config)
    if not (is_torch_module(net) and (factory := resolve_model(net))):
        return Net(game, architecture, {}, Provenance(), function=net)
    from zugzero.networks.custom.module import CustomModule

    module = CustomModule(factory, get_model_spec(get_encoder(game, architecture)))
    return Net(game, architecture, module.export_tensors(), Provenance(), model=factory)

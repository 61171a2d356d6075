"""Self-play games as a torch Dataset, for a user's own training loop."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.utils.data import Dataset

from zugzero.config.loader import Overrides, apply_overrides, get_default_config
from zugzero.config.schema import Architecture, Config
from zugzero.networks.family import get_family
from zugzero.networks.loader import NetSource, resolve_game, resolve_net
from zugzero.networks.model import Model
from zugzero.networks.observations import convert_to_planes
from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.selfplay.trajectories import Trajectories
from zugzero.selfplay.worker import create_worker
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.replay import ReplayBuffer
from zugzero_games import InputError
from zugzero_games.encoding import create_encoder
from zugzero_games.game import Game

MAX_GAME_COUNT = 10**7

type Sample = dict[str, Tensor]


class SelfPlayDataset(Dataset[Sample]):
    """One item for each searched position, in the order of play.

    An item has `observation` [channel, row, column], `legal_mask` [action], `policy` [action],
    which sums to 1, and `value`, the trainer's target for the side to move.
    """

    def __init__(self, game: Game, config: Config, parts: Sequence[Trajectories]) -> None:
        row_count = sum(len(part.moves) + len(part.lengths) for part in parts)
        network = config.network
        self._encoder = create_encoder(game, network.history, (), network.repetition_planes)
        training = replace(config.training, replay_capacity=max(row_count, 1))
        config = replace(config, network=Architecture(), training=training)
        self._replay = ReplayBuffer(self._encoder, config)
        for part in parts:
            self._replay.add(part)
        self._rows = self._replay.list_positions()

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, index: int) -> Sample:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: list[int]) -> list[Sample]:
        """A DataLoader calls this for a whole batch."""
        encoder, ring, rows = self._encoder, self._replay.ring, self._rows[indices]
        frames, ages = self._replay.get_history(rows)
        moves = np.zeros((len(rows), encoder.task.max_moves), np.uint16)
        counts = np.zeros(len(rows), np.int64)
        encoder.list_moves(frames, moves, counts)
        legal_mask = np.zeros((len(rows), encoder.action_count), bool)
        samples, slots = np.nonzero(np.arange(moves.shape[1]) < counts[:, None])
        legal_mask[samples, encoder.actions[0, moves[samples, slots]]] = True

        policy = np.zeros(legal_mask.shape, np.float32)
        samples, slots = np.nonzero(weights := ring.policy_weights[rows])
        actions = encoder.actions[0, ring.policy_moves[rows[samples], slots]]
        policy[samples, actions] = weights[samples, slots] / POLICY_WEIGHT_SCALE
        # Only the top moves are stored. The others share the remaining probability equally.
        is_unlisted = legal_mask & (policy == 0)
        remainder = (1 - policy.sum(1)).clip(0) / is_unlisted.sum(1).clip(1)
        policy += is_unlisted * remainder[:, None]
        arrays = {
            "observation": convert_to_planes(encoder.encode_frames(frames, ages)),
            "legal_mask": legal_mask,
            "policy": policy / policy.sum(1, keepdims=True),
            "value": self._replay.compute_returns(rows),
        }
        tensors = (torch.from_numpy(array) for array in arrays.values())
        return [dict(zip(arrays, item, strict=True)) for item in zip(*tensors, strict=True)]


def load_dataset(game: str | Game, run_directory: str | Path) -> SelfPlayDataset:
    """Return the games that a run has stored, which are those of its replay window."""
    game, run = resolve_game(game), RunDirectory(Path(run_directory))
    checkpoint = run.load(game.name)
    if checkpoint is None:
        raise InputError(f"there is no training run in {run_directory}")
    parts = list(run.read_trajectories(checkpoint.state, create_encoder(game, 1)))
    return SelfPlayDataset(game, checkpoint.state.config, parts)


def generate_games(
    game: str | Game,
    net: NetSource = "default",
    *,
    game_count: int,
    simulations: int | None = None,
    model: Model | None = None,
    config: Overrides = None,
    seed: int = 0,
) -> SelfPlayDataset:
    """Play `game_count` self-play games with `net` on this thread, and return their positions.

    `net` and `model` are as for `Player`. `config` changes the `[selfplay]` settings, and those of
    `[training]` that define the value target.
    """
    if not (isinstance(game_count, int) and 1 <= game_count <= MAX_GAME_COUNT):
        raise InputError(f"game_count must be from 1 to {MAX_GAME_COUNT:,}, got {game_count!r}")
    game = resolve_game(game)
    weights = resolve_net(game, net, model, config)
    architecture = weights.architecture
    defaults = get_default_config(game.name, architecture.kind, architecture.dynamics)
    search_size = {} if simulations is None else {"selfplay": {"simulations": simulations}}
    settings = replace(apply_overrides(defaults, [config, search_size]), network=architecture)
    network = get_family(architecture).create_inference_network(weights)
    seeds = np.random.SeedSequence(seed)
    worker = create_worker(weights, network, settings.selfplay, seeds, game_count=game_count)
    parts, finished_count = [], 0
    while finished_count < game_count:
        if trajectories := worker.play(network, []).trajectories:
            parts.append(trajectories)
            finished_count += len(trajectories.lengths)
    return SelfPlayDataset(game, settings, parts)

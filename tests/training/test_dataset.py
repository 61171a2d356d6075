"""Self-play games as a torch Dataset."""

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from zugzero import InputError, Position, encode_positions, load_game, train
from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.dataset import generate_games, load_dataset

GAME = load_game("connect4")


def test_a_run_is_served_as_its_games_replay(tmp_path):
    config = {
        "selfplay": {"policy_top_k": 3},
        "training": {"td_lambda": 1.0, "rating_matches": False},
    }
    train("connect4", tmp_path, steps=1, threads=1, config=config)
    run, positions, outcomes, top_moves = RunDirectory(tmp_path), [], [], []
    for games in run.read_trajectories(run.load().state):
        rows = iter(range(len(games.moves)))
        for length, result in zip(games.lengths, games.results, strict=True):
            position = Position.start(GAME)
            for ply, row in zip(range(length), rows, strict=False):
                if weight := games.policy_weights[row, 0]:
                    positions.append(position)
                    outcomes.append(result * (-1) ** int(length - ply))
                    top_moves.append((games.policy_moves[row, 0], weight / POLICY_WEIGHT_SCALE))
                position = position.play(games.moves[row])

    dataset = load_dataset("connect4", tmp_path)
    (batch,) = DataLoader(dataset, batch_size=len(dataset))
    np.testing.assert_array_equal(
        batch["observation"], encode_positions(GAME, positions)["observation"]
    )
    legal_moves = [tuple(np.flatnonzero(mask)) for mask in batch["legal_mask"]]
    assert legal_moves == [position.legal_moves for position in positions]
    np.testing.assert_array_equal(batch["value"], outcomes)
    moves, probabilities = np.transpose(top_moves)
    policy = batch["policy"].numpy()
    assert policy[range(len(policy)), moves.astype(int)] == pytest.approx(probabilities, abs=1e-3)
    assert (policy * batch["legal_mask"].numpy()).sum(1) == pytest.approx(1)
    assert torch.equal(dataset[-1]["policy"], batch["policy"][-1])
    assert len(list(dataset)) == len(positions)
    with pytest.raises(InputError, match="not tictactoe"):
        load_dataset("tictactoe", tmp_path)
    with pytest.raises(InputError, match="no training run"):
        load_dataset("connect4", tmp_path / "replay")


def evaluate_uniformly(observations):
    return np.zeros((len(observations), 7)), np.zeros(len(observations))


@pytest.mark.parametrize("net", ["default", evaluate_uniformly])
def test_generate_games_plays_exactly_the_requested_games(net):
    def generate(seed):
        config = {"selfplay": {"random_plies": 0}}
        games = generate_games(
            "connect4", net, game_count=5, simulations=8, config=config, seed=seed
        )
        return torch.stack([sample["observation"] for sample in games])

    observations, start = generate(0), encode_positions(GAME, ["startpos"])["observation"]
    assert (observations.numpy() == start).all((1, 2, 3)).sum() == 5
    assert torch.equal(observations, generate(0))
    assert not torch.equal(observations, generate(1))

"""Files as each released format wrote them. These samples are never regenerated."""

import json
import shutil
import zlib
from pathlib import Path

import numpy as np
import pytest

from helpers.networks import HAS_ONNX_RUNTIME
from zugzero import Limits, Player, Position, load_game, train
from zugzero.training.checkpoint import RunDirectory
from zugzero_games.conformance import read_inputs

FORMAT_1 = Path(__file__).parents[1] / "stored" / "1"


@pytest.mark.parametrize("game", ["chess", "connect4", "tictactoe"])
def test_sparse_net_outputs_are_unchanged(game):
    """This also pins what every released feature set means."""
    config = {"search": {"policy_temperature": 1}}
    player = Player(game, FORMAT_1 / f"{game}.safetensors", config=config)
    expected_outputs = json.loads((FORMAT_1 / "outputs.json").read_text())[game]
    for position, (value, priors) in expected_outputs.items():
        player.new_game()
        result = player.search(position, Limits(nodes=1))
        assert result.value == pytest.approx(value, abs=2e-3)
        actual = {move.move: move.prior for move in result.moves if move.move in priors}
        assert actual == pytest.approx(priors, abs=2e-3)


def test_chess_feature_sets_keep_their_meaning():
    """Checksums over one game, which also cover the sets that the sample net lacks."""
    game = load_game("chess")
    checksums = json.loads((FORMAT_1 / "chess-features.json").read_text())
    positions = Position.parse(game, checksums.pop("game")).history()
    for field, feature_sets in (1, game.feature_sets), (2, game.move_feature_sets):
        for index, feature_set in enumerate(feature_sets):
            rows = np.concatenate(
                [np.sort(read_inputs(position, index)[field]) for position in positions]
            )
            assert zlib.crc32(rows.astype("<i4").tobytes()) == checksums[feature_set.name], (
                feature_set.name
            )


@pytest.mark.parametrize(
    ("name", "game"),
    [("chess-resnet", "chess"), ("muzero-resnet", "connect4"), ("muzero-mlp", "connect4")],
)
def test_dense_net_outputs_are_unchanged(name, game):
    """This also pins the planes and the order of the actions. Rounding to int8 varies a little."""
    position, value, priors = json.loads((FORMAT_1 / "dense-outputs.json").read_text())[name]
    result = Player(game, FORMAT_1 / f"{name}.safetensors").search(position, Limits(nodes=4))
    assert result.value == pytest.approx(value, abs=0.02)
    tolerance = 0.05 if HAS_ONNX_RUNTIME else 0.1  # the samples are int8, and torch runs float32
    assert {move.move: move.prior for move in result.moves} == pytest.approx(priors, rel=tolerance)


@pytest.mark.parametrize(("name", "game"), [("run", "tictactoe"), ("task-run", "gym:CartPole-v1")])
def test_run_resumes(tmp_path, name, game):
    run = RunDirectory(shutil.copytree(FORMAT_1 / name, tmp_path / "run"))
    state = run.load().state
    assert sum(chunk.position_count for chunk in run.read_trajectories(state)) == state.positions
    assert train(game, run.path, steps=3).steps == 5 + 3

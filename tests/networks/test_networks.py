"""Sparse nets, and net files."""

import dataclasses
import os
import shutil
import subprocess
import sys
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch

import zugzero_games
from helpers.networks import compute_torch_outputs, create_sparse_net
from zugzero import InputError, Limits, Player, load_game
from zugzero.config.schema import Architecture
from zugzero.evaluation.bench import generate_benchmark_positions
from zugzero.networks.initialization import widen_network
from zugzero.networks.loader import load_net
from zugzero.networks.network import save_net
from zugzero_games import GAME_NAMES


@pytest.mark.parametrize("name", GAME_NAMES)
@pytest.mark.parametrize(
    "settings",
    [{}, {"value_width": 176, "hidden_width": 32, "policy_width": 80, "draw_head": False}],
)
def test_compiled_inference_matches_torch(name, settings):
    net = create_sparse_net(load_game(name), **settings)
    player = Player(net.game, net, hash_mb=1, config={"search": {"policy_temperature": 1}})
    for position in generate_benchmark_positions(net.game):
        player.new_game()
        result = player.search(position, Limits(nodes=1))
        value, priors = compute_torch_outputs(net, position)
        priors_by_code = {move.code: move.prior for move in result.moves}
        assert result.value == pytest.approx(value, abs=5e-3)
        assert [priors_by_code[move] for move in position.legal_moves] == pytest.approx(
            priors, rel=0.02
        )


def test_widening_preserves_outputs():
    game = load_game("chess")
    small = create_sparse_net(game, inputs=("pieces",), move_inputs=("target",))
    large = widen_network(small, Architecture(value_width=256, hidden_width=32, policy_width=64), 5)
    position = generate_benchmark_positions(game)[5]
    expected, actual = (np.hstack(compute_torch_outputs(net, position)) for net in (small, large))
    assert actual == pytest.approx(expected, abs=1e-5)
    for change, message in [
        ({"value_width": 128}, "network.value_width cannot decrease from 256 to 128"),
        ({"move_inputs": ("target",)}, "network.move_inputs cannot omit"),
        ({"draw_head": False}, "network.draw_head cannot change"),
    ]:
        with pytest.raises(InputError, match=message):
            widen_network(large, msgspec.structs.replace(large.architecture, **change), 0)


def test_net_file_round_trip(tmp_path):
    net = create_sparse_net(load_game("connect4"))
    save_net(net, tmp_path / "net")
    loaded = load_net(net.game, tmp_path / "net")
    assert loaded.architecture == net.architecture
    for name, tensor in net.tensors.items():
        assert loaded.tensors[name] == pytest.approx(tensor, abs=1e-3)


def test_invalid_net_files_are_rejected(tmp_path, monkeypatch, run_failing_command):
    path, net = tmp_path / "net", create_sparse_net(load_game("connect4"))

    def get_load_error(game="connect4"):
        return run_failing_command("analyse", game, "--net", path)

    assert "no net" in get_load_error()
    save_net(net, path)
    assert "not chess" in get_load_error("chess")
    path.write_bytes(path.read_bytes()[:-100])
    assert "truncated" in get_load_error()
    torch.save({"weights": 1}, path)
    assert "not a net" in get_load_error()
    wider = msgspec.structs.replace(net.architecture, value_width=256)
    save_net(dataclasses.replace(net, architecture=wider), path)
    assert "do not fit" in get_load_error()
    net.tensors["value_bias"][0] = np.nan
    save_net(net, path)
    assert "not finite" in get_load_error()
    with monkeypatch.context() as patch:
        patch.setattr("zugzero.networks.network.FORMAT_VERSION", 99)
        save_net(net, path)
    assert "newer" in get_load_error()


def test_playing_imports_no_torch():
    code = (
        "import sys, zugzero; zugzero.Player('tictactoe').search(); print('torch' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_editing_rules_invalidates_compile_cache(tmp_path):
    package = tmp_path / "zugzero_games"
    shutil.copytree(Path(zugzero_games.__file__).parent, package)
    code = (
        "from zugzero_games import load_game, position as p;"
        "print(len(p.Position.start(load_game('tictactoe')).legal_moves),"
        "sum(p._advance_state.stats.cache_hits.values()))"
    )

    def count_moves_and_cache_hits():
        env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=env).split()

    assert count_moves_and_cache_hits() == [b"9", b"0"]
    assert count_moves_and_cache_hits() == [b"9", b"1"]
    rules = package / "tictactoe.py"
    rules.write_text(rules.read_text().replace("else FULL & ~", "else 0o7 & ~"))
    assert count_moves_and_cache_hits() == [b"3", b"0"]

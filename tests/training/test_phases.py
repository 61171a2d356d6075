import shutil
from pathlib import Path

import pytest

from zugzero import Limits, Player, load_game, train
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.networks.initialization import create_random_network, widen_network
from zugzero.networks.loader import load_net
from zugzero.networks.network import find_net
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.phases import plan_phases

STORED = Path(__file__).parents[1] / "stored" / "1"


def load_state(directory):
    return RunDirectory(directory).load().state


@pytest.fixture
def run(tmp_path, monkeypatch):
    """A run directory for tic-tac-toe, which gets two short phases."""
    later, wider = tmp_path / "later.toml", tmp_path / "wider.toml"
    later.write_text("[selfplay]\nsimulations = 20\n[training]\nreplay_ratio = 3.0\n")
    wider.write_text("[network]\nvalue_width = 256\n[training]\nbatch_size = 256\n")
    presets = {later: 2000, wider: 4000}
    monkeypatch.setattr("zugzero.training.phases.get_phase_presets", lambda _: presets)
    return tmp_path / "run"


def test_one_call_runs_all_phases_and_keeps_its_games(run, monkeypatch):
    monkeypatch.setattr("zugzero.training.trainer._REPORT_SECONDS", 0)
    reports, full_window = [], {"training": {"replay_window_fraction": 1.0}}
    progress = train(
        "tictactoe", run, steps=80, threads=4, config=full_window, on_progress=reports.append
    )
    assert (progress.steps, progress.phase) == (80, "wider")
    assert [report.completed for report in reports] == [report.steps / 80 for report in reports]
    assert all(report.positions >= 4000 for report in reports if report.phase == "wider")
    state = load_state(run)
    assert (state.config.selfplay.simulations, state.config.network.value_width) == (20, 256)
    assert sum(chunk.positions for chunk in state.chunks) == progress.positions
    assert Player("tictactoe", run).search("1425", Limits(nodes=50)).moves[0].code == 2


def test_user_settings_override_the_phases(run):
    train("tictactoe", run, steps=1, threads=1, config={"selfplay": {"simulations": 30}})
    assert load_state(run).phase is None
    train("tictactoe", run, steps=1, threads=1, config={"network": {"value_width": 384}})
    assert train("tictactoe", run, steps=80, threads=1).phase == "wider"
    config = load_state(run).config
    assert (config.selfplay.simulations, config.network.value_width) == (30, 384)
    assert (config.training.replay_ratio, config.training.batch_size) == (3, 256)


def test_phases_can_be_disabled(run):
    progress = train("tictactoe", run, steps=80, threads=1, config={"training": {"phases": False}})
    assert progress.positions > 4000
    assert load_state(run).config.selfplay == get_default_config("tictactoe").selfplay
    assert train("tictactoe", run, steps=0, config={"training": {"phases": True}}).phase == "wider"


def test_a_run_that_was_stored_without_phases_keeps_its_settings(run):
    shutil.copytree(STORED / "run", run)
    before = load_state(run)
    assert train(before.game, run, steps=1, threads=1).phase is None
    assert (load_state(run).config, load_state(run).pending_phases) == (before.config, [])


def test_a_run_from_a_net_starts_in_the_phase_of_its_age(tmp_path):
    def get_first_settings(name, init):
        overrides = {"training": {"replay_capacity": 1000}}
        train("chess", tmp_path / name, steps=0, threads=1, init=init, config=overrides)
        config = load_state(tmp_path / name).config
        return config.selfplay, config.training.replay_capacity

    defaults = get_default_config("chess")
    assert get_first_settings("young", STORED / "chess.safetensors") == (defaults.selfplay, 1000)
    assert get_first_settings("old", "default") == (
        apply_overrides(defaults, "chess-long").selfplay,
        1000,
    )
    young = load_state(tmp_path / "young")
    assert {phase.config.network for phase in young.pending_phases} == {young.config.network}


@pytest.mark.parametrize("name", ["chess", "connect4"])
def test_the_phases_widen_the_default_net_to_the_shipped_net(name):
    defaults = get_default_config(name)
    net, phases = (
        create_random_network(load_game(name), defaults.network, 0),
        plan_phases(name, defaults),
    )
    for phase in phases:
        net = widen_network(net, phase.config.network, 0)
    assert [phase.positions for phase in phases] == sorted(phase.positions for phase in phases)
    assert net.architecture == load_net(net.game, find_net(net.game, "default")).architecture

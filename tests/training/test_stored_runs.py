"""Runs and settings files of each released format. These samples are never regenerated."""

import json
import shutil
import tomllib
from pathlib import Path

import msgspec
import numpy as np
import pytest
import safetensors.numpy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zugzero import train
from zugzero.config.loader import apply_overrides
from zugzero.config.migration import RENAMED_KEYS
from zugzero.config.schema import Config
from zugzero.training.checkpoint import FORMAT_VERSION, RunDirectory

FORMAT_1 = Path(__file__).parents[1] / "stored" / "1"
RUN_NAMES = sorted(path.parent.name for path in FORMAT_1.glob("*/checkpoint.safetensors"))


def read_header(directory):
    with safetensors.safe_open(directory / "checkpoint.safetensors", "numpy") as file:
        return json.loads(file.metadata()["zugzero"])


def assert_settings_equal(stored, migrated):
    for key, value in stored.items():
        if isinstance(value, dict):
            assert_settings_equal(value, migrated[key])
        else:
            assert migrated[RENAMED_KEYS.get(key, key)] == value, key


def convert_to_json(value):
    return msgspec.json.decode(msgspec.json.encode(value))


@pytest.mark.parametrize("name", RUN_NAMES)
def test_every_stored_field_is_migrated(name, tmp_path, cli):
    stored = read_header(FORMAT_1 / name)
    migrated = convert_to_json(RunDirectory(FORMAT_1 / name).load().state)
    assert (stored.pop("format"), migrated["format"]) == (1, FORMAT_VERSION)
    assert_settings_equal(stored.pop("config"), migrated["config"])
    for phase, migrated_phase in zip(stored.pop("ahead", []), migrated["ahead"], strict=True):
        assert_settings_equal(phase, migrated_phase)
    assert stored.items() <= migrated.items()
    (report,) = cli("report", FORMAT_1 / name, "--out", tmp_path / "report.html")
    assert report["steps"] == stored["steps"]


@pytest.mark.parametrize("name", ["run", "task-run", "phased-run"])
def test_a_resumed_run_continues_its_optimizer_state(name, tmp_path):
    run = RunDirectory(shutil.copytree(FORMAT_1 / name, tmp_path / name))
    state, *_, before = run.load()
    config = {"training": {"rating_matches": False}}
    train(state.game, run.path, steps=0, threads=1, config=config)
    *_, unchanged = run.load()
    assert before.keys() == unchanged.keys()
    for key, tensor in before.items():
        np.testing.assert_array_equal(unchanged[key], tensor, key)
    train(state.game, run.path, steps=3, threads=1)
    *_, after = run.load()
    step_keys = [key for key in before if key.startswith("step.")]
    assert {(after[key] - before[key]).item() for key in step_keys} == {3}


def test_a_format_2_run_resumes_with_its_games_and_snapshots(tmp_path):
    run = RunDirectory(shutil.copytree(FORMAT_1.with_name("2") / "run", tmp_path / "run"))
    state = run.load().state
    assert sum(chunk.position_count for chunk in run.read_trajectories(state)) == state.positions
    assert train("tictactoe", run.path, steps=3, threads=1).steps == 43
    checkpoint = run.load()
    assert checkpoint.optimizer_state["step.dense.output_bias"] == 43
    assert {0, 16, 32} <= {snapshot.step for snapshot in checkpoint.state.snapshots}


def test_a_stored_phase_begins_with_its_stored_settings(tmp_path):
    run = RunDirectory(shutil.copytree(FORMAT_1 / "phased-run", tmp_path / "run"))
    (phase,) = read_header(run.path)["ahead"]
    train("connect4", run.path, steps=0, config={"training": {"rating_matches": False}})
    checkpoint = run.load()
    checkpoint.state.positions = phase["positions"]
    tensors = safetensors.numpy.load_file(run.path / "checkpoint.safetensors")
    metadata = {"zugzero": msgspec.json.encode(checkpoint.state).decode()}
    safetensors.numpy.save_file(tensors, run.path / "checkpoint.safetensors", metadata)
    assert train("connect4", run.path, steps=2, threads=1).phase == phase["name"]
    phase["config"]["training"]["rate"] = False
    assert phase["config"]["network"].pop("move_inputs") == []  # which the net resolves
    assert_settings_equal(phase["config"], read_header(run.path)["config"])
    assert read_header(run.path)["ahead"] == []
    log = EventAccumulator(str(run.log_directory)).Reload()
    assert log.Scalars("loss/value")[0].step == 5


def test_a_tuned_settings_file_keeps_its_values():
    path = FORMAT_1 / "tictactoe-tuned.toml"
    stored = tomllib.loads(path.read_text())
    assert RENAMED_KEYS.keys() & stored["search"].keys()
    assert_settings_equal(stored, convert_to_json(apply_overrides(Config(), path)))

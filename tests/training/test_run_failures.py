"""A failed command gives one line and leaves stored files intact."""

import errno
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from zugzero import train
from zugzero.files import write_atomically
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.compiled.learner import CompiledLearner

STORED_RUN = Path(__file__).parents[1] / "stored" / "1" / "run"
posix_only = pytest.mark.skipif(sys.platform != "linux", reason="POSIX modes and byte paths")


@pytest.fixture
def run_directory(tmp_path, monkeypatch):
    monkeypatch.setattr("zugzero.training.monitor.StrengthMonitor.create_jobs", lambda *_: [])
    return shutil.copytree(STORED_RUN, tmp_path / "run")


def read_files(directory, pattern="*.safetensors"):
    return {path: path.read_bytes() for path in directory.rglob(pattern)}


def rewrite_tensors(path, transform):
    with safetensors.safe_open(path, "numpy") as file:
        metadata = file.metadata()
    tensors = safetensors.numpy.load(path.read_bytes())
    changed = {name: np.asarray(transform(name, tensor)) for name, tensor in tensors.items()}
    safetensors.numpy.save_file(changed, path, metadata)


@pytest.mark.parametrize(
    "message",
    [
        "DefaultCPUAllocator: can't allocate memory",
        "Failed to allocate memory for requested buffer",
        "can't start new thread",
    ],
)
def test_a_failed_resume_keeps_the_last_save(
    run_directory, run_failing_command, monkeypatch, message
):
    def fail_on_large_batch(learner, *_):
        if learner._settings.batch_size == 3000:
            raise RuntimeError(message)

    config, expected = run_directory.parent / "large.toml", read_files(run_directory)
    config.write_text("[network]\nvalue_width = 512\n[training]\nbatch_size = 3000\n")
    monkeypatch.setattr(CompiledLearner, "step", fail_on_large_batch)
    monkeypatch.setattr("zugzero.training.trainer.SAVE_SECONDS", 0)
    line = run_failing_command(
        "train", "tictactoe", "--out", run_directory, "--steps", 1, "--config", config
    )
    assert "out of memory" in line
    assert read_files(run_directory) == expected


def test_init_on_an_existing_run_is_reported(run_directory, run_failing_command, caplog):
    child = run_directory.parent / "child"
    command = "train", "tictactoe", "--out", child, "--steps"
    train("tictactoe", child, steps=0, init=run_directory)
    assert "no net" in run_failing_command(*command, 1, "--init", child / "missing")
    assert "--init" in run_failing_command(*command, 1, "--init", "default")
    train("tictactoe", run_directory, steps=1, threads=1)
    assert "--init" in run_failing_command(*command, 0, "--init", run_directory)
    assert train("tictactoe", child, steps=1, threads=1, init=run_directory).steps == 1
    assert "--init applies only" in caplog.text


def test_report_replaces_only_reports(run_directory, cli, run_failing_command):
    page = run_directory.parent / "index.html"
    page.write_text("<!doctype html><h1>Home</h1>")
    assert "not a Zugzero report" in run_failing_command("report", run_directory, "--out", page)
    assert page.read_text() == "<!doctype html><h1>Home</h1>"
    assert cli("report", run_directory) == cli("report", run_directory)


@posix_only
def test_replacement_keeps_mode_and_symlink(tmp_path):
    target, link = tmp_path / "target", tmp_path / "link"
    target.touch(0o600)
    link.symlink_to(target)
    write_atomically(link, b"new")
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (b"new", 0o600)


@posix_only
def test_a_directory_name_need_not_be_utf8(run_directory, cli):
    renamed = run_directory.rename(run_directory.with_name(os.fsdecode(b"caf\xe9")))
    assert cli("train", "tictactoe", "--out", renamed, "--steps", 1)[0]["steps"] == 6
    assert cli("report", renamed)[0]["steps"] == 6


@pytest.mark.parametrize(
    "transform",
    [
        lambda _, tensor: tensor[:0],
        lambda name, tensor: tensor * np.nan if name == "values" else tensor,
        lambda name, tensor: tensor + 50 if name == "results" else tensor,
        lambda name, tensor: tensor + 50 if name == "policy_moves" else tensor,
    ],
)
def test_a_damaged_replay_file_is_named(run_directory, run_failing_command, transform):
    (path,) = run_directory.glob("replay/*")
    rewrite_tensors(path, transform)
    assert path.name in run_failing_command(
        "train", "tictactoe", "--out", run_directory, "--steps", 1
    )


def test_checkpoint_tensors_are_converted_or_refused(run_directory, run_failing_command):
    path = run_directory / "checkpoint.safetensors"
    rewrite_tensors(path, lambda _, tensor: tensor.astype(np.float16))
    assert train("tictactoe", run_directory, steps=1, threads=1).steps == 6
    original = path.read_bytes()
    for transform in (
        lambda _, tensor: tensor.astype(np.int32),
        lambda name, tensor: tensor * np.nan if name.startswith("moments/") else tensor,
        lambda name, tensor: tensor - 99 if name.startswith("moments/") else tensor,
        lambda name, tensor: tensor + 1e6 if name.startswith("weights/") else tensor,
    ):
        path.write_bytes(original)
        rewrite_tensors(path, transform)
        assert "damaged" in run_failing_command(
            "train", "tictactoe", "--out", run_directory, "--steps", 1
        )


def test_a_windows_reader_does_not_stop_the_trainer(run_directory, monkeypatch):
    error, replace, failures = PermissionError(errno.EACCES, "denied"), os.replace, iter(range(10))
    error.winerror = 5

    def replace_when_closed(source, target):
        if Path(target).name == "net.safetensors" and next(failures, None) is not None:
            raise error
        replace(source, target)

    monkeypatch.setattr("os.replace", replace_when_closed)
    monkeypatch.setattr("zugzero.files._RETRY_DELAYS", (0, 0))
    monkeypatch.setattr("zugzero.training.trainer.SAVE_SECONDS", 0)
    train("tictactoe", run_directory, steps=5, threads=1)
    assert RunDirectory(run_directory).load().state.steps == 10
    assert next(failures, None) is None


def test_event_files_are_only_appended_to(run_directory, monkeypatch):
    monkeypatch.setattr("zugzero.training.trainer._POINT_SECONDS", 0)
    monkeypatch.setattr("zugzero.training.history.MAX_POINTS", 4)
    train("tictactoe", run_directory, steps=5, threads=1)
    ((path, prefix),) = read_files(run_directory, "events.*").items()
    live_reader = EventAccumulator(str(run_directory / "tensorboard")).Reload()
    train("tictactoe", run_directory, steps=5, threads=1)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes().startswith(prefix)
    steps = [event.step for event in live_reader.Reload().Scalars("loss/value")]
    assert (steps[-1], steps) == (15, sorted(steps))


def test_telemetry_is_disabled_before_onnx_runtime_loads():
    code = (
        "import json, os, sys\n"
        "class Finder:\n"
        "    def find_spec(name, *_):\n"
        "        if name == 'onnxruntime':\n"
        "            print(json.dumps(os.environ['ORT_DISABLE_TELEMETRY']))\n"
        "            sys.exit()\n"
        "sys.meta_path.insert(0, Finder)\n"
        "import zugzero.networks.backends.onnx"
    )
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    assert json.loads(subprocess.check_output([sys.executable, "-c", code], env=environment)) == "1"

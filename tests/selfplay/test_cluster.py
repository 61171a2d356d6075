"""Ray: a real node on loopback in a separate process, and the checks before any connection."""

import importlib.util
import json
import socket
import subprocess
import sys
from importlib import metadata

import pytest

from zugzero.training.checkpoint import RunDirectory

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")

SCRIPT = """
import json, sys, psutil, zugzero

addresses, has_killed, games_without_workers = set(), False, None

def find_workers():
    workers = []
    for process in psutil.Process(), *psutil.Process().children(recursive=True):
        try:
            for connection in process.net_connections():
                addresses.update(end.ip for end in (connection.laddr, connection.raddr) if end)
            workers += [process] * "".join(process.cmdline()).startswith("ray::RemoteWorker")
        except psutil.Error:
            pass
    return workers

def kill_workers_once(progress):
    global has_killed, games_without_workers
    workers = find_workers()
    if progress.workers and not has_killed:
        has_killed = True
        for process in workers:
            process.kill()
    elif has_killed and games_without_workers is None and not progress.workers:
        games_without_workers = progress.games
    elif games_without_workers is not None and progress.workers:
        print(json.dumps([games_without_workers, sorted(addresses)]), file=sys.stderr)
        raise KeyboardInterrupt

try:
    zugzero.train("tictactoe", sys.argv[1], ray="local", on_progress=kill_workers_once)
except KeyboardInterrupt:
    pass
"""


@pytest.mark.skipif(sys.platform != "linux", reason="finds workers by their process titles")
@pytest.mark.slow
def test_a_local_cluster_stays_on_loopback_and_replaces_dead_workers(tmp_path):
    command = [sys.executable, "-c", SCRIPT, tmp_path]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 0, process.stderr
    (line,) = (line for line in process.stderr.splitlines() if line.endswith('"]]'))
    game_count, addresses = json.loads(line)
    assert set(addresses) <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert RunDirectory(tmp_path).load().state.games > game_count > 0


def test_only_a_local_cluster_requires_the_supported_version(
    tmp_path, monkeypatch, run_failing_command
):
    get_version = metadata.version
    monkeypatch.setattr(
        metadata, "version", lambda name: "2.610.0" if name == "ray" else get_version(name)
    )
    monkeypatch.setitem(sys.modules, "ray", None)  # so that no failure can start a node
    monkeypatch.setattr("zugzero.selfplay.ray_pool.require_extra", lambda *_: None)
    command = "train", "tictactoe", "--out", tmp_path / "run", "--ray"
    assert "got 2.610.0" in run_failing_command(*command, "local")
    with socket.socket() as closed_port:
        closed_port.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed_port.getsockname()[1]}"
        assert "no Ray cluster answers" in run_failing_command(*command, address)
    assert "HOST:PORT" in run_failing_command(*command, "127.0.0.1:²")
    assert not (tmp_path / "run").exists()

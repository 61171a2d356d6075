import gc
import json

import pytest
from hypothesis import settings

from zugzero import Player
from zugzero.cli import run

gc.set_threshold(200_000)  # frequent collections would take a tenth of the compiler's time
settings.register_profile("quick", deadline=None, derandomize=True, database=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def chess_player():
    return Player("chess", hash_mb=32)


@pytest.fixture
def cli(capsys):
    """Run a command that must succeed, and return its JSON lines."""

    def run_command(*arguments):
        assert run([*map(str, arguments), "--json"]) == 0, capsys.readouterr().err
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run_command


@pytest.fixture
def run_failing_command(capsys):
    """Run a command that must fail with one line, and return that line."""

    def run_command(*arguments):
        capsys.readouterr()
        assert run(list(map(str, arguments))) != 0
        (line,) = capsys.readouterr().err.splitlines()
        return line

    return run_command

"""Behaviour that differs on Windows, as far as it can be tested on any platform."""

import os
import shlex
import subprocess
import sys

import pytest

from zugzero_games.errors import format_command


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        (r"C:\runs\партия", r"C:\runs\партия"),
        (r"C:\My runs\c4", r'"C:\My runs\c4"'),
        ("My runs\\", '"My runs\\\\"'),
        ("a&b", '"a&b"'),
        ("it's", '"it\'s"'),
        ("", '""'),
    ],
)
def test_commands_are_quoted_for_the_platform(monkeypatch, word, expected):
    monkeypatch.setattr(sys, "platform", "linux")
    assert shlex.split(format_command(["zugzero", word])) == ["zugzero", word]
    monkeypatch.setattr(sys, "platform", "win32")
    assert format_command(["zugzero", word]) == f"zugzero {expected}"


def test_piped_output_encodes_any_path():
    name = "партия-\udcff"
    code = f"import zugzero.cli as cli; cli.run = lambda _: print({name!a}); cli.main()"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert output.strip() == os.fsencode(name)


def test_the_uci_pipe_is_not_the_standard_input_of_libraries():
    code = (
        "import os, zugzero.protocols.uci as uci\n"
        "def handle_line(self, line):\n"
        "    self._send(f'{line.strip()} {os.path.samestat(os.fstat(0), os.stat(os.devnull))}')\n"
        "uci.UciSession.handle_line = handle_line\n"
        "uci.main()"
    )
    assert subprocess.check_output([sys.executable, "-c", code], input=b"uci\n") == b"uci True\n"

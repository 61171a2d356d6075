"""An in-process UCI client."""

import queue
import sys
from pathlib import Path

from zugzero.protocols.uci.commands import UciSession

PROGRAM = str(Path(sys.executable).with_name("zugzero-uci"))
TIMEOUT_SECONDS = 120  # only distinguishes a deadlock from a slow machine


class Client:
    def __init__(self, *, use_fallback=False):
        self.lines = queue.SimpleQueue()
        self.session = UciSession(self._receive_text, use_fallback=use_fallback)

    def _receive_text(self, text):
        for line in text.split("\n"):
            self.lines.put(line)

    def send(self, *lines):
        for line in lines:
            self.session.handle_line(line)

    def read_until(self, prefix):
        received = [self.lines.get(timeout=TIMEOUT_SECONDS)]
        while not received[-1].startswith(prefix):
            received.append(self.lines.get(timeout=TIMEOUT_SECONDS))
        return received

    def request(self, *lines, until="bestmove"):
        self.send(*lines)
        return self.read_until(until)

    def request_best_move(self, *lines):
        *info_lines, bestmove_line = self.request(*lines)
        assert any(" score " in line for line in info_lines)
        return bestmove_line.split()[1]

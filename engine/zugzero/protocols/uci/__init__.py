"""The UCI engine. Nothing heavy is imported before `uci` has been answered."""

import contextlib
import os

from zugzero.protocols import stdio
from zugzero.protocols.uci.commands import UciSession


def main() -> None:
    """Answer UCI commands from standard input until `quit` or the end of input, then exit."""
    stream = stdio.detach_standard_input()
    session = UciSession(stdio.detach_standard_output(), use_fallback=True)
    with contextlib.suppress(KeyboardInterrupt):
        for line, is_truncated in stdio.read_lines(stream):
            if is_truncated:
                session.drop_line(line)
            elif not session.handle_line(line):
                session.close()
                break
        else:
            session.close(wait_for_compilation=True)  # so that a script can fill the cache
    os._exit(0)  # a running compilation cannot be cancelled, and must not block the client

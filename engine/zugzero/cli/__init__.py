"""The `zugzero` command. Each command imports the engine only when it runs, so help is instant."""

import io
import os
import signal
import sys

import typer

from zugzero.cli import (
    analyse,
    annotate,
    bench,
    check,
    evaluate,
    export,
    match,
    perft,
    play,
    train,
    tune,
)
from zugzero.memory import translate_memory_errors
from zugzero_games import InputError

_INTERRUPTED_STATUS = 130  # the status into which typer turns Ctrl-C

app = typer.Typer(
    help="A board-game engine that teaches itself chess, connect-four and tic-tac-toe.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (
    play.play,
    train.train,
    train.report,
    analyse.analyse,
    annotate.annotate,
    match.match,
    evaluate.evaluate,
    tune.tune,
    export.export,
    check.check,
    perft.perft,
    bench.bench,
):
    app.command()(command)


@app.command()
def uci() -> None:
    """Run a UCI engine on standard input and output, like zugzero-uci."""
    from zugzero.protocols.uci import main

    main()


def _report_error(message: str, status: int) -> int:
    print("zugzero:", " ".join(message.split()), file=sys.stderr)
    return status


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status. Bad input gets one line."""
    try:
        with translate_memory_errors():
            status = app(arguments or ["--help"], prog_name="zugzero", standalone_mode=False) or 0
        return _report_error("stopped", status) if status == _INTERRUPTED_STATUS else status
    except InputError as error:
        return _report_error(str(error), 1)
    except typer.TyperException as error:
        return _report_error(error.format_message(), 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or exit flushes it again
        return 1
    except OSError as error:
        return _report_error(
            f"{error.filename}: {error.strerror}" if error.filename else str(error), 1
        )
    except MemoryError:
        return _report_error("out of memory", 1)


def _configure_output_encoding() -> None:
    """Write UTF-8. A pipe on Windows defaults to a code page that cannot encode every path."""
    error_handlers = {sys.stdout: sys.getfilesystemencodeerrors(), sys.stderr: "backslashreplace"}
    for stream, error_handler in error_handlers.items():
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors=error_handler)


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    _configure_output_encoding()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(run(sys.argv[1:]))

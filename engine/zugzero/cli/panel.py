"""Training progress: a live panel on a terminal, and otherwise periodic log lines."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from zugzero.cli.common import progress_console

if TYPE_CHECKING:
    from zugzero.training.metrics import Progress

_LOG_INTERVAL_SECONDS = 10
_SPARKLINE_BARS = "▁▂▃▄▅▆▇█"


def _format_duration(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _format_sparkline(values: Sequence[float]) -> str:
    minimum = min(values)
    scale = (len(_SPARKLINE_BARS) - 1) / (max(values) - minimum or 1)
    return "".join(_SPARKLINE_BARS[round((value - minimum) * scale)] for value in values)


def _format_stage(stage: str | None) -> str:
    from zugzero.training.checkpoint import AlphaGoStage

    return AlphaGoStage(stage).name.lower().replace("_", " ") if stage else ""


def _format_game_statistics(progress: Progress) -> str:
    templates = (
        ("{:.0f} plies", progress.game_length),
        ("{:.0%} draws", progress.draw_rate),
        ("first player {:.0%}", progress.first_player_score),
        ("entropy {:.2f}", progress.policy_entropy),
    )
    return ", ".join(template.format(value) for template, value in templates if value is not None)


def _format_rows(progress: Progress) -> list[tuple[str, str]]:
    """Return a label and a text for each measurement that the run has."""
    remaining = progress.elapsed * (1 / progress.completed - 1) if progress.completed else 0
    losses = {
        "value": progress.value_loss,
        "policy": progress.policy_loss,
        "reward": progress.reward_loss,
    }
    speed = f"{progress.simulations_per_second / 1e3:,.0f}k/s"
    rows = [
        ("time", f"{_format_duration(progress.elapsed)}, {_format_duration(remaining)} left"),
        ("stage", _format_stage(progress.stage)),
        ("phase", progress.phase or ""),
        ("steps", f"{progress.steps:,} on {progress.device}"),
        ("games", f"{progress.games:,} at {progress.games_per_second:,.1f}/s"),
        ("simulations", f"{speed}, {progress.simulations_per_move:,} per move"),
        ("workers", str(progress.workers or "")),
        ("self-play", _format_game_statistics(progress)),
        ("loss", ", ".join(f"{name} {loss:.3f}" for name, loss in losses.items() if loss)),
        ("return", "" if progress.mean_return is None else f"{progress.mean_return:.1f}"),
        ("Elo over", ", ".join(f"{name} {rating}" for name, rating in progress.ratings.items())),
        ("Elo", str(progress.elo_curve[-1]) if progress.elo_curve else ""),
    ]
    return [(label, text) for label, text in rows if text]


def format_summary(progress: Progress) -> str:
    """Return the panel's rows as one line."""
    return "  ".join(f"{label} {text}" for label, text in _format_rows(progress))


def format_stage_metrics(stages: dict[str, float]) -> list[str]:
    """Return a line with the metric of each finished AlphaGo stage."""
    return [f"{name}: {round(value, 3):,.10g}" for name, value in stages.items()]


def _create_panel(progress: Progress) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="dim")
    table.add_row("", ProgressBar(1, progress.completed, width=40))
    for label, text in _format_rows(progress):
        table.add_row(label, Text(text))
    if progress.elo_curve and not progress_console.options.ascii_only:
        table.add_row("", _format_sparkline([point.elo for point in progress.elo_curve]))
    for line in format_stage_metrics(progress.stages):
        table.add_row("", Text(line))
    return table


@contextmanager
def display_progress() -> Iterator[Callable[[Progress], None]]:
    """Yield a progress callback. Meanwhile, what libraries such as Ray print goes to stderr."""
    last_log_seconds = 0.0

    def log_progress(progress: Progress) -> None:
        nonlocal last_log_seconds
        if progress.elapsed >= last_log_seconds + _LOG_INTERVAL_SECONDS:
            last_log_seconds = progress.elapsed
            progress_console.print(format_summary(progress), soft_wrap=True)

    if not progress_console.is_terminal:
        with redirect_stdout(sys.stderr):
            yield log_progress
        return
    placeholder = Text("Compiling; later runs use the cache")
    with Live(placeholder, console=progress_console, transient=True, auto_refresh=False) as live:
        live.refresh()
        yield lambda progress: live.update(_create_panel(progress), refresh=True)

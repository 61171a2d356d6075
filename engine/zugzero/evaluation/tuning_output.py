"""The settings file and the plot that tuning writes. No existing file is overwritten."""

import contextlib
import itertools
import tempfile
from pathlib import Path

import msgspec

from zugzero.evaluation.plots import Chart, Series, render_charts
from zugzero.evaluation.tuning import TuningResult
from zugzero_games import InputError


def get_plot_path(settings_path: Path) -> Path:
    """Return the path of the plot that accompanies `settings_path`."""
    return settings_path.with_suffix(".svg")


def _is_output_available(path: Path) -> bool:
    return not any(target.exists(follow_symlinks=False) for target in (path, get_plot_path(path)))


def check_output(path: Path, *, is_explicit: bool) -> None:
    """Raise InputError if the settings file `path` or its plot cannot be created."""
    if not path.name or path.suffix.lower() == ".svg" or not path.parent.is_dir():
        raise InputError(f"cannot write settings to {path}")
    if is_explicit and not _is_output_available(path):
        raise InputError(f"{path} or its .svg plot exists already: give another --out")
    try:
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"cannot write settings to {path}: {error.strerror}") from None


def _format_settings(result: TuningResult) -> str:
    values = msgspec.structs.asdict(result.tuned if result.is_improved else result.initial)
    lines = (f"{name} = {str(value).lower()}\n" for name, value in values.items())
    return "[search]\n" + "".join(lines)


def _render_plot(result: TuningResult) -> str:
    iterations = result.iterations
    game_counts = [iteration.game_count for iteration in iterations]
    elos = [iteration.statistics.elo for iteration in iterations]
    errors = [iteration.statistics.elo_error for iteration in iterations]
    elo_series = Series(game_counts, elos, errors)
    charts = [Chart("Elo over the initial settings", "games", {"": elo_series})]
    for name in iterations[0].values:
        values = [iteration.values[name] for iteration in iterations]
        series = Series([0, *game_counts], [getattr(result.initial, name), *values])
        charts.append(Chart(name, "games", {name: series}))
    return render_charts(charts)


def write_output(requested_path: Path, result: TuningResult) -> Path:
    """Create a file of the better settings in `result` and its plot; return the former's path.

    If either name exists, which it may by the end of tuning, both get a numeric suffix.
    """
    path, settings, plot = requested_path, _format_settings(result), _render_plot(result)
    for number in itertools.count(2):
        if _is_output_available(path):
            with contextlib.suppress(FileExistsError):
                for target, text in (path, settings), (get_plot_path(path), plot):
                    with target.open("x", encoding="utf-8") as file:
                        file.write(text)
                break
        path = requested_path.with_stem(f"{requested_path.stem}-{number}")
    return path

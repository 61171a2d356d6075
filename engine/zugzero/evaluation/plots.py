"""Line charts in one style, for reports and tuning results."""

import io
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from zugzero_games.errors import require_extra

_PANEL_INCHES = 5.2, 3.0
_MAX_MARKED_POINTS = 30


class Series(NamedTuple):
    x: Sequence[float]
    y: Sequence[float]
    errors: Sequence[float] | None = None  # drawn as a band


class Chart(NamedTuple):
    title: str
    x_label: str
    series: Mapping[str, Series]
    x_scale: str = "linear"  # as matplotlib names it


def require_plots(purpose: str) -> None:
    """Raise InputError, naming `purpose`, unless matplotlib is installed."""
    require_extra(purpose, "train", "matplotlib")


def render_charts(charts: Sequence[Chart]) -> str:
    """Return an `<svg>` element with the charts in two columns."""
    from matplotlib.figure import Figure

    column_count, row_count = min(len(charts), 2), (len(charts) + 1) // 2
    figure = Figure(
        (_PANEL_INCHES[0] * column_count, _PANEL_INCHES[1] * row_count), layout="constrained"
    )
    for index, chart in enumerate(charts, 1):
        axes = figure.add_subplot(
            row_count, column_count, index, xlabel=chart.x_label, xscale=chart.x_scale
        )
        axes.set_title(chart.title, loc="left", fontweight="bold", fontsize=11)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        for name, (x, y, errors) in chart.series.items():
            axes.plot(x, y, label=name, marker="." if len(x) < _MAX_MARKED_POINTS else None)
            if errors is not None:
                axes.fill_between(x, np.subtract(y, errors), np.add(y, errors), alpha=0.15)
        if len(chart.series) > 1:
            axes.legend(frameon=False, fontsize=9, loc="upper left", bbox_to_anchor=(1, 1))
    buffer = io.StringIO()
    figure.savefig(
        buffer, format="svg", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
    )
    return "<svg" + buffer.getvalue().partition("<svg")[2]

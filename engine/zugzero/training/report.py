"""One self-contained HTML page about a run."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from html import escape
from pathlib import Path

from zugzero.evaluation.plots import Chart, Series, render_charts
from zugzero.training.checkpoint import RunState
from zugzero.training.elo_curve import EloModel, EloPoint
from zugzero.training.history import BASELINE_NODES, Point
from zugzero.training.report_games import GAMES_SCRIPT, GAMES_STYLE, render_game

_METRIC_TITLES = {
    "return/mean": "Mean return of the latest episodes",
    "loss/value": "Value loss",
    "loss/policy": "Policy loss",
    "loss/reward": "Reward loss",
    "selfplay/game_length": "Self-play game length, in plies",
    "selfplay/policy_entropy": "Search policy entropy, in nats",
    "selfplay/draw_rate": "Self-play draw rate",
    "selfplay/first_player_score": "Self-play score of the first player",
    "speed/games": "Games per second",
    "speed/simulations": "Simulations per second",
}
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #23262b; max-width: 66rem }
body { margin: 2rem auto; padding: 0 1rem }
svg { width: 100%; height: auto }
.facts { display: flex; flex-wrap: wrap; gap: 1rem }
.facts div, figure { background: #f3f4f6; border-radius: 8px; padding: .8rem 1.1rem; margin: 0 }
.facts b { display: block; font-size: 1.4rem }
td, th { padding: .1rem 1.5rem .1rem 0; text-align: left }
"""


def is_report(path: Path) -> bool:
    """Return whether `path` is a page from `render_report`, of this or an earlier release."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(16_384)
    return head.startswith(b"<!doctype html>") and b' net</h1><div class="facts">' in head


def _compute_elo_curve(state: RunState) -> list[EloPoint]:
    return EloModel(state.snapshots, state.matches).compute_curve()


def summarize_run(state: RunState) -> dict[str, object]:
    """Return the JSON fields of `zugzero report`."""
    counters = {name: getattr(state, name) for name in ("games", "positions", "steps", "seconds")}
    return counters | {"elo_curve": list(map(asdict, _compute_elo_curve(state)))}


def _create_series(rows: Iterable[Sequence[float]]) -> Series:
    return Series(*zip(*rows, strict=True))


def _create_elo_charts(curve: Sequence[EloPoint]) -> list[Chart]:
    by_time = _create_series((point.seconds / 60, point.elo, point.elo_error) for point in curve)
    by_step = _create_series((point.step, point.elo, point.elo_error) for point in curve)
    return [
        Chart("Elo over the first net, with 95% intervals", "minutes", {"elo": by_time}),
        Chart("The same, by learner step", "steps", {"elo": by_step}, "symlog"),
    ]


def _create_baseline_charts(history: Sequence[Point]) -> list[Chart]:
    scores, elos = {}, {}
    for name in dict.fromkeys(name for point in history for name in point.ratings):
        ratings = [
            (point.seconds / 60, point.ratings[name]) for point in history if name in point.ratings
        ]
        scores[name] = _create_series((minutes, 100 * rating.score) for minutes, rating in ratings)
        elos[name] = _create_series(
            (minutes, math.nan if rating.is_sweep else rating.elo, rating.error)
            for minutes, rating in ratings
        )
    if not scores:
        return []
    return [
        Chart(f"Score against opponents in percent, at {BASELINE_NODES} nodes", "minutes", scores),
        Chart("Elo over opponents, where neither won every game", "minutes", elos),
    ]


def _create_metric_charts(history: Sequence[Point]) -> list[Chart]:
    charts = []
    for tag, title in _METRIC_TITLES.items():
        rows = [
            (point.seconds / 60, point.metrics[tag]) for point in history if tag in point.metrics
        ]
        if rows:
            charts.append(Chart(title, "minutes", {tag: _create_series(rows)}))
    return charts


def _render_table(rows: Iterable[tuple[str, str]]) -> str:
    cells = "".join(f"<tr><th>{escape(label)}<td>{escape(text)}" for label, text in rows)
    return cells and f"<table>{cells}</table>"


def render_report(state: RunState) -> str:
    """Return the page, which loads no other resource."""
    title = escape(f"{state.game}: {state.algorithm}, {state.config.network.kind} net")
    curve = _compute_elo_curve(state)
    totals = [
        (f"{state.games:,}", "games"),
        (f"{state.positions:,}", "positions"),
        (f"{state.steps:,}", "learner steps"),
        (f"{state.seconds / 60:,.1f}", "minutes"),
    ]
    charts = _create_metric_charts(state.history) + _create_baseline_charts(state.history)
    if curve:
        charts[:0] = _create_elo_charts(curve)
        last = curve[-1]
        totals.append((f"{last.elo:+.0f} ± {last.elo_error:.0f}", f"Elo at step {last.step:,}"))
    stages = ((name, f"{round(value, 3):,.10g}") for name, value in state.stages.items())
    games = "".join(render_game(sample, state.game) for sample in state.samples)
    elo_by_step = {point.step: f"{point.elo:+.0f} ± {point.elo_error:.0f} Elo" for point in curve}
    snapshots = ((f"DIR@{kept.step}", elo_by_step.get(kept.step, "")) for kept in state.snapshots)
    ratings = ((f"over {name}", str(rating)) for name, rating in state.get_latest_ratings().items())
    sections = [
        ("Stages", _render_table(stages)),
        ("Curves", render_charts(charts) if charts else "<p>The run is too short to have any.</p>"),
        ("Sample games", games and f'<div class="games">{games}</div>'),
        ("Snapshots", _render_table(snapshots)),
        ("Latest Elo", _render_table(ratings)),
        ("Commands", "<br>".join(f"<code>{escape(command)}</code>" for command in state.commands)),
    ]
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>{title}</title><style>{_STYLE}{GAMES_STYLE}</style>",
            f'<h1>{title}</h1><div class="facts">',
            *(f"<div><b>{value}</b>{label}</div>" for value, label in totals),
            "</div>",
            *(f"<h2>{heading}</h2>{body}" for heading, body in sections if body),
            f"<script>{GAMES_SCRIPT}</script></html>",
        ]
    )

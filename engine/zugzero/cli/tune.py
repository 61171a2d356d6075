"""The tune command."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import zugzero
from zugzero.cli.common import (
    GameName,
    Json,
    ModelPath,
    NetName,
    Seed,
    format_match_statistics,
    print_progress,
    print_result,
)
from zugzero_games import load_game

if TYPE_CHECKING:
    from zugzero.evaluation.tuning import TuningIteration

_HASH_MB = 32


def _print_iteration(iteration: TuningIteration) -> None:
    values = "  ".join(f"{name} {value:g}" for name, value in iteration.values.items())
    print_progress(f"{iteration.game_count:,} games: {iteration.statistics.elo:+.0f} Elo  {values}")


def tune(
    game_name: GameName,
    minutes: Annotated[float, typer.Option(help="The total time, with validation.")] = 3.0,
    net: NetName = "default",
    model: ModelPath = None,
    nodes: Annotated[int, typer.Option(min=2, help="Simulations per move.")] = 1000,
    config: Annotated[Path | None, typer.Option(help="The settings to start from.")] = None,
    out: Annotated[Path | None, typer.Option(help="GAME-tuned.toml by default.")] = None,
    threads: Annotated[int | None, typer.Option(help="Every core by default.")] = None,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Tune the search settings by matches, and write them to a file for --config."""
    from zugzero.evaluation.plots import require_plots
    from zugzero.evaluation.tuning import Tuner
    from zugzero.evaluation.tuning_output import check_output, get_plot_path, write_output
    from zugzero.search.searcher import resolve_thread_count

    game = load_game(game_name)
    require_plots("tuning")
    requested_path = out or Path(f"{game.name}-tuned.toml")
    check_output(requested_path, is_explicit=out is not None)
    result = Tuner(
        lambda: zugzero.Player(game, net, model=model, hash_mb=_HASH_MB, config=config, seed=seed),
        zugzero.Limits(nodes=nodes),
        resolve_thread_count(threads),
        seed,
    ).run(minutes, _print_iteration)
    path = write_output(requested_path, result)
    plot_path = get_plot_path(path)
    winner = "tuned settings" if result.is_improved else "initial settings, which were no worse,"
    text = f"On held-out openings: {format_match_statistics(result.validation)}"
    text += f"\nWrote the {winner} to {path}, and a plot to {plot_path}."
    fields = {"improved": result.is_improved, "file": str(path), "plot": str(plot_path)}
    print_result(as_json, asdict(result.validation) | fields, text)

"""The commands about runs: train and report."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
import typer

import zugzero
from zugzero.cli.common import ConfigFile, GameName, Json, ModelPath, Seed, print_result
from zugzero.cli.panel import display_progress, format_stage_metrics, format_summary
from zugzero_games import GYM_PREFIX, InputError
from zugzero_games.errors import format_command

AlgorithmName = Annotated[
    Literal["alphazero", "muzero", "alphago"] | None,
    typer.Option(case_sensitive=False, help="alphazero by default; muzero for gym: tasks."),
]
NetworkName = Annotated[
    Literal["sparse", "resnet", "mlp"] | None,
    typer.Option(case_sensitive=False, help="sparse by default; mlp for muzero."),
]


def train(
    game: GameName,
    out: Annotated[Path, typer.Option(help="The run's directory. An existing run is resumed.")],
    minutes: Annotated[float | None, typer.Option(help="Minutes to train; 5 by default.")] = None,
    steps: Annotated[int | None, typer.Option(help="Or learner steps to take.")] = None,
    algorithm: AlgorithmName = None,
    network: NetworkName = None,
    model: ModelPath = None,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda, cuda:INDEX or mps; the fastest by default.")
    ] = None,
    init: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NET", help="Start a new run from this net, or default. Repeat it to average."
        ),
    ] = None,
    threads: Annotated[int | None, typer.Option(help="Every core by default.")] = None,
    seed: Seed = 0,
    config: ConfigFile = None,
    expert_games: Annotated[
        Path | None,
        typer.Option(help="For alphago: PGN, lines of moves, or a directory of either."),
    ] = None,
    stages: Annotated[
        int | None, typer.Option(help="For alphago: stop after this many of the 4.")
    ] = None,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Play on a Ray cluster: HOST:PORT, auto or local."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Train a net by self-play. Ctrl-C saves and stops."""
    with display_progress() as show_progress:
        progress = zugzero.train(
            game,
            out,
            minutes=minutes,
            steps=steps,
            algorithm=algorithm,
            network=network,
            model=model,
            device=device,
            init=init,
            threads=threads,
            seed=seed,
            config=config,
            expert_games=expert_games,
            stages=stages,
            ray=ray,
            on_progress=show_progress,
        )
    verb = "evaluate" if game.lower().startswith(GYM_PREFIX) else "play"
    model_option = ["--model", str(model)] if model else []
    command = format_command(["zugzero", verb, game, "--net", str(out), *model_option])
    lines = [
        format_summary(progress),
        *format_stage_metrics(progress.stages),
        f"Saved. Next: {command}",
    ]
    print_result(as_json, msgspec.to_builtins(progress), "\n".join(lines))


def report(
    directory: Annotated[Path, typer.Argument(metavar="DIR", help="A run's directory.")],
    out: Annotated[
        Path | None, typer.Option(help="report.html in that directory by default.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Write one HTML page with a run's curves and sample games."""
    from zugzero.evaluation.plots import require_plots
    from zugzero.files import write_atomically
    from zugzero.training.checkpoint import RunDirectory
    from zugzero.training.report import is_report, render_report, summarize_run

    checkpoint = RunDirectory(directory).load()
    if checkpoint is None:
        raise InputError(f"there is no training run in {directory}")
    if out and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--out must name an .html file, not {out}")
    require_plots("a report")
    state, page_path = checkpoint.state, out or directory / "report.html"
    if page_path.exists() and page_path.stat().st_size and not is_report(page_path):
        raise InputError(f"{page_path} exists and is not a Zugzero report: give another --out")
    write_atomically(page_path, render_report(state).encode(errors="replace"))
    fields = summarize_run(state)
    text = f"{state.games:,} games in {state.seconds / 60:.1f} minutes: see {page_path}"
    print_result(as_json, fields | {"page": str(page_path)}, text)

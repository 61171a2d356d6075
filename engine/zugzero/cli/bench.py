"""The bench command."""

from typing import Annotated

import typer

import zugzero
from zugzero.cli.common import Json, NetName, print_result
from zugzero.cli.train import AlgorithmName, NetworkName
from zugzero_games import GAME_NAMES, InputError, load_game

_SEARCH_SECONDS, _TRAINING_SECONDS = 1.0, 30.0  # the second includes a periodic save
_PART_FRACTION = 1 / 6  # of a training run's seconds, for the speed of each part


def _print_search_speeds(
    game_name: str, net_name: str, thread_count: int, seconds: float, as_json: bool
) -> None:
    from zugzero.evaluation.bench import BENCH_NODES, measure_perft_speed, run_search_benchmark
    from zugzero.networks.loader import load_net
    from zugzero.networks.network import find_net
    from zugzero.selfplay.speed import measure_selfplay_speed

    game = load_game(game_name)
    net, start = load_net(game, find_net(game, net_name)), zugzero.Position.start(game)
    search = single_threaded = run_search_benchmark(zugzero.Player(game, net), BENCH_NODES)
    if thread_count != 1:
        player = zugzero.Player(game, net, threads=thread_count)
        search = run_search_benchmark(player, BENCH_NODES * thread_count)
    rollout = zugzero.Player(game, "rollout").search(start, zugzero.Limits(movetime=1000 * seconds))
    speeds = {
        "perft": measure_perft_speed(start, seconds),
        "rollout": rollout.nodes / rollout.seconds,
        "search": search.nodes / search.seconds,
        "selfplay": measure_selfplay_speed(net, seconds, thread_count),
    }
    fields = {f"{name}_per_second": round(speed) for name, speed in speeds.items()}
    text = "  ".join(f"{name} {speed / 1e6:.3g}M/s" for name, speed in speeds.items())
    print_result(
        as_json,
        {"game": game.name, **fields, "signature": single_threaded.signature},
        f"{game.name:<10} {text}  signature {single_threaded.signature}",
    )


def _print_training_speeds(
    game_name: str,
    algorithm: AlgorithmName,
    network: NetworkName,
    thread_count: int,
    seconds: float,
    as_json: bool,
) -> None:
    from zugzero.search.searcher import resolve_thread_count
    from zugzero_games.errors import require_extra

    if algorithm == "alphago":
        raise InputError("--training measures --algorithm alphazero or muzero, got alphago")
    require_extra("--training", "train", "torch", "tensorboard")
    from zugzero.training.run_setup import RunRequest
    from zugzero.training.speed import measure_constant_backend, open_training_benchmark

    request = RunRequest(load_game(game_name), algorithm, network)
    part = _PART_FRACTION * seconds, resolve_thread_count(thread_count)
    with open_training_benchmark(request) as benchmark:
        fields = {
            "serial_fraction": benchmark.measure_serial_fraction(seconds),
            "learner_samples_per_second": benchmark.measure_learner_speed(*part),
            "selfplay_positions_per_second": benchmark.measure_selfplay_speed(*part),
        }
    constant_backend, gil_fraction = measure_constant_backend(load_game(game_name), part[0])
    fields |= {
        "constant_backend_per_second": constant_backend.simulations_per_second,
        "constant_backend_bytes_per_leaf": constant_backend.bytes_per_leaf,
        "gil_fraction": gil_fraction,
    }
    lines = [
        f"{name}: {'not measured' if value is None else f'{value:,.{3 * (value < 1)}f}'}"
        for name, value in fields.items()
    ]
    print_result(as_json, {"game": request.task.name, **fields}, "\n".join([game_name, *lines]))


def bench(
    game: Annotated[str | None, typer.Argument(help="Every game by default.")] = None,
    net: NetName = "default",
    threads: Annotated[int, typer.Option(help="For search, self-play and the learner.")] = 1,
    seconds: Annotated[
        float | None,
        typer.Option(min=0, max=600, help="For each timing: 1 by default, or 30 with --training."),
    ] = None,
    training: Annotated[
        bool, typer.Option("--training", help="Measure a default training run instead.")
    ] = False,
    algorithm: AlgorithmName = None,
    network: NetworkName = None,
    as_json: Json = False,
) -> None:
    """Measure speeds, and print a signature that changes if the search's behaviour does."""
    if net != "default" and (training or game is None):
        raise InputError("--net needs the GAME that it is for, and excludes --training")
    if (algorithm or network) and not training:
        raise InputError("--algorithm and --network need --training")
    if seconds is None:
        seconds = _TRAINING_SECONDS if training else _SEARCH_SECONDS
    for name in [game] if game else GAME_NAMES:
        if training:
            _print_training_speeds(name, algorithm, network, threads, seconds, as_json)
        else:
            _print_search_speeds(name, net, threads, seconds, as_json)

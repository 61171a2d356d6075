"""The evaluate command."""

import itertools
import statistics
from pathlib import Path
from typing import Annotated, Literal

import typer

import zugzero
from zugzero.cli.common import (
    ConfigFile,
    GameName,
    Json,
    ModelPath,
    NetName,
    Seed,
    create_limits,
    print_result,
)
from zugzero_games import InputError, load_task

_DEFAULT_EPISODES, _DEFAULT_TASK_NODES = 20, 50


def _print_suite_results(
    player: zugzero.Player, path: Path, limits: zugzero.Limits, max_count: int | None, as_json: bool
) -> None:
    from zugzero.evaluation.suites import read_suite, solve_problem
    from zugzero.formats.games import ErrorLog

    count, error_count, error_log = 0, 0, ErrorLog(path)
    for problem in itertools.islice(read_suite(player.game, path, error_log), max_count):
        is_solved, move = solve_problem(player, problem, limits)
        count, error_count = count + 1, error_count + (not is_solved)
        if as_json or not is_solved:
            fields = {"position": str(problem.position), "solved": is_solved, "move": move}
            print_result(as_json, fields, f"{count}: {move} is wrong in {problem.position}")
    summary = {"positions": count, "errors": error_count, "error_rate": error_count / count}
    text = f"{count - error_count:,} of {count:,} solved; {error_count / count:.1%} wrong"
    print_result(as_json, summary, text)
    error_log.raise_errors()


def _print_returns(episodes: list[tuple[float, int]], as_json: bool) -> None:
    for episode_return, step_count in episodes if as_json else ():
        print_result(as_json, {"return": episode_return, "steps": step_count}, "")
    returns = [episode_return for episode_return, _ in episodes]
    mean, deviation = statistics.fmean(returns), statistics.pstdev(returns)
    fields = {"episodes": len(returns), "mean_return": mean, "return_deviation": deviation}
    text = f"mean return {mean:.2f} over {len(returns)} episodes"
    print_result(as_json, fields, f"{text}, from {min(returns):g} to {max(returns):g}")


def evaluate(
    game: GameName,
    net: NetName = "default",
    model: ModelPath = None,
    suite: Annotated[
        Path | None, typer.Option(help="EPD, puzzle CSV, PGN problems, or labelled positions.")
    ] = None,
    episodes: Annotated[
        int | None,
        typer.Option(min=1, help="Episodes, or games against random moves; 20 by default."),
    ] = None,
    nodes: Annotated[
        int | None, typer.Option(min=1, help="Simulations per move; 50 in a task.")
    ] = None,
    movetime: Annotated[
        float | None, typer.Option(min=0, help="Milliseconds per move; 100 in a game.")
    ] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="The maximum number of the suite's problems.")
    ] = None,
    planner: Annotated[
        Literal["mcts", "cem"], typer.Option(case_sensitive=False, help="The planner in a task.")
    ] = "mcts",
    threads: Annotated[int, typer.Option(help="Threads that share a game's tree.")] = 1,
    seed: Seed = 0,
    config: ConfigFile = None,
    as_json: Json = False,
) -> None:
    """Measure a net on a test suite, or by its mean return."""
    from zugzero.evaluation.agent_factory import DEFAULT_MOVETIME
    from zugzero.evaluation.returns import measure_game_returns, measure_task_returns
    from zugzero_games.game import Game

    if suite and episodes:
        raise InputError("give --suite or --episodes, not both")
    task, episodes = load_task(game), episodes or _DEFAULT_EPISODES
    if not isinstance(task, Game):
        if suite or movetime is not None:
            raise InputError(f"{task.name} takes --episodes and --nodes, not --suite or --movetime")
        results = measure_task_returns(
            task,
            net,
            model=model,
            planner_name=planner,
            node_count=nodes or _DEFAULT_TASK_NODES,
            config=config,
            episode_count=episodes,
            seed=seed,
        )
        _print_returns(results, as_json)
        return
    if planner == "cem":
        raise InputError("the cem planner is for single-agent gym: tasks")
    limits = create_limits(nodes, movetime) or zugzero.Limits(movetime=DEFAULT_MOVETIME)
    player = zugzero.Player(task, net, model=model, threads=threads, config=config, seed=seed)
    if suite:
        _print_suite_results(player, suite, limits, limit, as_json)
    else:
        _print_returns(measure_game_returns(player, limits, episodes, seed), as_json)

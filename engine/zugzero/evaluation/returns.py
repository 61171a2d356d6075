"""The return and length of episodes, in a two-player game or a single-agent task."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.evaluation.agents import RandomAgent, SearchAgent
from zugzero.evaluation.episodes import create_cem_planner, create_tree_planner, play_episodes
from zugzero.evaluation.match import play_game
from zugzero.networks.family import create_batch_evaluator
from zugzero.networks.loader import load_net
from zugzero.networks.network import find_net
from zugzero.player import Player
from zugzero.search.limits import Limits
from zugzero_games.position import Position

if TYPE_CHECKING:
    from zugzero_games.environment import Environment


def measure_task_returns(
    task: Environment,
    net_name: str,
    *,
    model: Path | None,
    planner_name: Literal["mcts", "cem"],
    node_count: int,
    config: Path | None,
    episode_count: int,
    seed: int,
) -> list[tuple[float, int]]:
    """Return the (return, length) of each episode that the net plays in `task`."""
    net = load_net(task, find_net(task, net_name), model)
    defaults = get_default_config(task.name, net.architecture.kind, True)
    settings, evaluator = apply_overrides(defaults, config).search, create_batch_evaluator(net)
    if planner_name == "cem":
        planner = create_cem_planner(evaluator, seed)
    else:
        planner = create_tree_planner(evaluator, settings, node_count)
    return play_episodes(evaluator, planner, episode_count, seed)


def measure_game_returns(
    player: Player, limits: Limits, episode_count: int, seed: int
) -> list[tuple[float, int]]:
    """Return the (outcome, plies) of each game against random moves, with alternating sides."""
    agents, start = (SearchAgent(player, limits), RandomAgent()), Position.start(player.game)
    games = (play_game(agents, start, index, seed) for index in range(episode_count))
    return [(2 * played.points - 1, played.end.ply) for played in games]

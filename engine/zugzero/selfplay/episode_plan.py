"""The random decisions about a self-play episode: its opening, adjudication, opponent and side.

A plan is a function of a seed and the episode's number. Games 2k and 2k + 1 against a past network
share their plan and their opening, with the sides swapped.
"""

from typing import NamedTuple

from zugzero.config.schema import SelfPlaySettings
from zugzero_games.bits import mix_bits, shift_down
from zugzero_games.jit import inline, kernel

NO_OPPONENT = -1  # the latest network plays both sides
UNLIMITED_GAMES = 2**62
# Each decision has its own stream of random numbers. That of an opening move is its ply.
_HAS_OPPONENT, _OPPONENT, _ADJUDICATION, _OPENING_PLIES, _OPENING = range(-5, 0)


class EpisodeRules(NamedTuple):
    """The first six fields are those of `SelfPlaySettings`."""

    random_plies: int
    sampled_plies: int
    adjudication_threshold: float
    adjudication_fraction: float
    past_opponent_fraction: float
    tree_reuse: bool
    seed: int
    game_count: int  # the number of games to start
    opponent_count: int = 0  # the number of past networks that are available


class EpisodePlan(NamedTuple):
    opening_plies: int  # played uniformly at random
    opening_seed: int
    adjudication_threshold: float  # the game ends once a search value's magnitude exceeds it
    opponent: int  # an index of a past network, or NO_OPPONENT
    side: int  # the latest network's side against that opponent; 0 moves first


def create_episode_rules(
    settings: SelfPlaySettings, has_dynamics: bool, seed: int, game_count: int | None = None
) -> EpisodeRules:
    """MuZero learns its rewards from the ends of games and starts each tree from an observation,
    so with `has_dynamics` there is no adjudication and no tree reuse.
    """
    return EpisodeRules(
        random_plies=settings.random_plies,
        sampled_plies=settings.sampled_plies,
        adjudication_threshold=float(settings.adjudication_threshold),
        adjudication_fraction=0.0 if has_dynamics else float(settings.adjudication_fraction),
        past_opponent_fraction=float(settings.past_opponent_fraction),
        tree_reuse=settings.tree_reuse and not has_dynamics,
        seed=seed,
        game_count=UNLIMITED_GAMES if game_count is None else game_count,
    )


@inline
def _derive_seed(seed: int, stream: int) -> int:
    return mix_bits(mix_bits(seed) + stream)


@inline
def _sample_uniform(seed: int, stream: int) -> float:
    """Return a number in [0, 1)."""
    return shift_down(_derive_seed(seed, stream), 11) * 2.0**-53


@inline
def sample_episode_plan(rules: EpisodeRules, number: int, attempt: int) -> EpisodePlan:
    """`attempt` counts the openings that were discarded because they ended the game."""
    seed, opponent = _derive_seed(rules.seed, number & ~1), NO_OPPONENT
    if rules.opponent_count and _sample_uniform(seed, _HAS_OPPONENT) < rules.past_opponent_fraction:
        opponent = int(_sample_uniform(seed, _OPPONENT) * rules.opponent_count)
    else:
        seed = _derive_seed(rules.seed, number)
    is_adjudicated = _sample_uniform(seed, _ADJUDICATION) < rules.adjudication_fraction
    threshold = rules.adjudication_threshold if is_adjudicated else 2.0
    opening_seed = _derive_seed(_derive_seed(seed, _OPENING), attempt)
    opening_plies = int(_sample_uniform(opening_seed, _OPENING_PLIES) * (rules.random_plies + 1))
    return EpisodePlan(opening_plies, opening_seed, threshold, opponent, number & 1)


@inline
def sample_opening_move(plan: EpisodePlan, ply: int, move_count: int) -> int:
    """Return the index of the opening's move among the `move_count` legal ones at `ply`."""
    return int(_sample_uniform(plan.opening_seed, ply) * move_count)


@inline
def is_move_sampled(rules: EpisodeRules, ply: int) -> bool:
    """Return whether the move at `ply` is sampled from the search policy, and not greedy."""
    return ply < rules.sampled_plies


@kernel
def sample_task_opening(
    rules: EpisodeRules, number: int, attempt: int, action_count: int
) -> list[int]:
    """Return the random actions with which an episode of a Gymnasium task starts."""
    plan = sample_episode_plan(rules, number, attempt)
    return [sample_opening_move(plan, ply, action_count) for ply in range(plan.opening_plies)]

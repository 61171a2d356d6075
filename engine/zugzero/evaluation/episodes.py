"""Greedy play of a single-agent task, by tree search or by the cross-entropy method."""

import itertools
from collections.abc import Callable

import numpy as np

from zugzero.config.schema import SearchSettings
from zugzero.evaluation.cem import FloatArray, Gaussian, iterate_cem
from zugzero.search.batch_evaluator import BatchEvaluator
from zugzero.search.multi_root import MultiRootSearch
from zugzero.search.root import RootParameters
from zugzero_games import InputError
from zugzero_games.encoding import Frames
from zugzero_games.environment import Environment
from zugzero_games.episodes import Episode
from zugzero_games.jit import Int64Array, MoveArray

MAX_EPISODES = 100_000
MAX_NODES = 10_000
MAX_STEPS = 27_000  # of an episode that has no time limit of its own
_BATCH_SIZE = 32  # episodes
_CEM_HORIZON, _CEM_SAMPLE_COUNT, _CEM_ITERATION_COUNT = 5, 32, 3

type Planner = Callable[[Frames, Int64Array], MoveArray]  # an action for each of frames and ages


def create_tree_planner(
    evaluator: BatchEvaluator, settings: SearchSettings, node_count: int
) -> Planner:
    """Return a planner that runs `node_count` simulations for each action, with no noise."""
    if not 1 <= node_count <= MAX_NODES:
        raise InputError(f"nodes must be from 1 to {MAX_NODES:,} in a task, not {node_count}")
    search = MultiRootSearch(evaluator, _BATCH_SIZE, settings, RootParameters(node_count))
    rng = np.random.default_rng(0)

    def plan_actions(frames: Frames, ages: Int64Array) -> MoveArray:
        search.frames[: len(ages)], search.roots.ages[: len(ages)] = frames, ages
        sum(search.search_roots(evaluator, np.arange(len(ages)), rng))
        return search.policy_output.moves[: len(ages)]

    return plan_actions


def create_cem_planner(evaluator: BatchEvaluator, seed: int) -> Planner:
    """Return a planner that fits a Gaussian score to each action at each step of the horizon.

    A sample is the sequence of the actions with the highest scores.
    """
    rng, action_count = np.random.default_rng(seed), evaluator.encoder.action_count
    discount = evaluator.signed_discount

    def plan_actions(frames: Frames, ages: Int64Array) -> MoveArray:
        root_latents = evaluator.submit_initial_inference(frames, ages, None)().latents

        def predict_returns(samples: FloatArray) -> FloatArray:
            sequences = samples.reshape(-1, _CEM_HORIZON, action_count).argmax(2)
            latents, returns = np.tile(root_latents, (len(samples), 1)), np.zeros(len(sequences))
            for step in range(_CEM_HORIZON):
                output = evaluator.run_recurrent_inference(latents, sequences[:, step].copy())
                latents = output.latents
                returns += discount**step * output.rewards
            returns += discount**_CEM_HORIZON * output.values
            return returns.reshape(samples.shape[:2])

        zeros = np.zeros((len(ages), _CEM_HORIZON * action_count))
        distributions = iterate_cem(
            predict_returns, Gaussian(zeros, zeros + 1), rng, samples=_CEM_SAMPLE_COUNT
        )
        *_, distribution = itertools.islice(distributions, _CEM_ITERATION_COUNT)
        return np.asarray(distribution.mean[:, :action_count].argmax(1), np.uint16)

    return plan_actions


def _play_batch(evaluator: BatchEvaluator, planner: Planner, episodes: list[Episode]) -> None:
    frames, running = (
        evaluator.encoder.create_frame_buffer(len(episodes)),
        dict(enumerate(episodes)),
    )
    for episode in episodes:
        episode.reset()
    for age in range(MAX_STEPS):
        slots = list(running)
        frames[:, 1:] = frames[:, :-1]
        frames[slots, 0] = [episode.frame for episode in running.values()]
        actions = planner(frames[slots], np.full(len(slots), age, np.int64)).tolist()
        for slot, action in zip(slots, actions, strict=True):
            episodes[slot].step(action)
            if episodes[slot].is_terminated or episodes[slot].is_truncated:
                del running[slot]
        if not running:
            return


def play_episodes(
    evaluator: BatchEvaluator, planner: Planner, episode_count: int, seed: int
) -> list[tuple[float, int]]:
    """Return the undiscounted return and the length of each episode."""
    if not 1 <= episode_count <= MAX_EPISODES:
        raise InputError(f"episodes must be from 1 to {MAX_EPISODES:,}, not {episode_count}")
    task, results = evaluator.encoder.task, []
    assert isinstance(task, Environment)
    seeds = np.random.default_rng(seed).integers(2**31, size=episode_count).tolist()
    for batch_seeds in (
        seeds[first : first + _BATCH_SIZE] for first in range(0, len(seeds), _BATCH_SIZE)
    ):
        episodes = [Episode(task, episode_seed) for episode_seed in batch_seeds]
        _play_batch(evaluator, planner, episodes)
        for episode in episodes:
            results.append((episode.total_reward, episode.step_count))
            episode.close()
    return results

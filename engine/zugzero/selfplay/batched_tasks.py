"""Many episodes of a Gymnasium task whose searches share network calls. They move in lockstep."""

import itertools
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.config.schema import SelfPlaySettings
from zugzero.search.batch_evaluator import BatchEvaluator
from zugzero.search.multi_root import MultiRootSearch
from zugzero.search.root import create_root_parameters
from zugzero.selfplay.episode_plan import (
    NO_OPPONENT,
    EpisodeRules,
    is_move_sampled,
    sample_task_opening,
)
from zugzero.selfplay.trajectories import SelfPlayResult, Trajectories, concatenate_trajectories
from zugzero_games.environment import Environment
from zugzero_games.episodes import Episode
from zugzero_games.jit import Int64Array, MoveArray

_SEGMENT_STEPS = 100  # episodes are recorded in segments, because one may never end


class _Step(NamedTuple):
    action: int
    value: float
    reward: float
    policy_moves: MoveArray
    policy_weights: NDArray[np.uint16]


class _Segment(NamedTuple):
    steps: list[_Step]
    frames: list[NDArray[Any]]  # one more than `steps`


class BatchedTasks(MultiRootSearch):
    """The first `episode_count` slots run episodes; the others search the caller's roots."""

    def __init__(
        self,
        evaluator: BatchEvaluator,
        task: Environment,
        settings: SelfPlaySettings,
        rules: EpisodeRules,
        episode_count: int,
        slot_count: int,
        group_count: int,
    ) -> None:
        top_k = min(settings.policy_top_k, task.max_moves)
        root_parameters = create_root_parameters(settings)
        super().__init__(
            evaluator, slot_count, settings.search, root_parameters, top_k, group_count
        )
        self._rules, self._episode_numbers = rules, itertools.count()
        self._no_policy = np.zeros(top_k, np.uint16)
        seeds = np.random.default_rng(rules.seed).integers(2**31, size=episode_count).tolist()
        self._episodes = [Episode(task, seed) for seed in seeds]
        self._segments = [self._start_episode(episode) for episode in self._episodes]
        self._finished: list[Trajectories] = []
        self._returns: list[float] = []

    def _start_episode(self, episode: Episode) -> _Segment:
        """Reset `episode` and play its opening, again if that terminates it."""
        number, attempt, action_count = next(self._episode_numbers), 0, len(self._encoder.moves)
        while True:
            episode.reset()
            segment = _Segment([], [episode.frame])
            for action in sample_task_opening(self._rules, number, attempt, action_count):
                if not (episode.is_terminated or episode.is_truncated):
                    self._take_step(episode, segment, action, 0.0, self._no_policy, self._no_policy)
            if not episode.is_terminated:
                return segment
            attempt += 1

    @staticmethod
    def _take_step(
        episode: Episode, segment: _Segment, action: int, value: float, *policy: NDArray[np.uint16]
    ) -> None:
        segment.steps.append(_Step(action, value, episode.step(action), *policy))
        segment.frames.append(episode.frame)

    def _flush_segment(self, segment: _Segment, last_value: float, is_terminated: bool) -> None:
        actions, values, rewards, policy_moves, policy_weights = zip(*segment.steps, strict=True)
        trajectory = Trajectories(
            lengths=np.array([len(actions)], np.int32),
            results=np.array([last_value], np.float32),
            moves=np.array(actions, np.uint16),
            values=np.array(values, np.float32),
            policy_moves=np.array(policy_moves),
            policy_weights=np.array(policy_weights),
            rewards=np.array(rewards, np.float32),
            ended=np.array([is_terminated]),
            frames=np.array(segment.frames).ravel().view(np.uint8),
        )
        self._finished.append(trajectory)

    def _advance_episode(
        self, slot: int, action: int, value: float, *policy: NDArray[np.uint16]
    ) -> None:
        """Act on a search. A truncated episode gets one more search, to bootstrap its return."""
        episode, segment, history = (
            self._episodes[slot],
            self._segments[slot],
            self._encoder.history,
        )
        if not episode.is_truncated:
            if len(segment.steps) >= _SEGMENT_STEPS + history:
                self._flush_segment(segment, value, False)
                start = len(segment.steps) - (history - 1)  # kept as the next frame's history
                steps = segment.steps[start:]
                segment.steps[:] = [step._replace(policy_weights=self._no_policy) for step in steps]
                del segment.frames[:start]
            self._take_step(episode, segment, action, value, *policy)
            if not episode.is_terminated:
                return
        self._flush_segment(segment, 0.0 if episode.is_terminated else value, episode.is_terminated)
        self._returns.append(episode.total_reward)
        self._segments[slot] = self._start_episode(episode)

    def begin_round(self, opponent_count: int) -> Int64Array:
        """Write the roots, and return NO_OPPONENT for each episode."""
        for slot, (episode, segment) in enumerate(zip(self._episodes, self._segments, strict=True)):
            frames = segment.frames[: -self._encoder.history - 1 : -1]
            self.frames[slot, : len(frames)], self.roots.ages[slot] = frames, episode.step_count
            self.slots.is_sampled[slot] = is_move_sampled(self._rules, episode.step_count)
        return np.full(len(self._episodes), NO_OPPONENT)

    def end_round(self) -> list[SelfPlayResult]:
        """Take the searched step in each episode, and return the segments that it completes."""
        actions, values, *policies = (field.copy() for field in self.policy_output)
        for slot, action in enumerate(actions[: len(self._episodes)].tolist()):
            policy = policies[0][slot], policies[1][slot]
            self._advance_episode(slot, action, float(values[slot]), *policy)
        trajectories = concatenate_trajectories(self._finished) if self._finished else None
        returns, self._finished, self._returns = self._returns, [], []
        return [SelfPlayResult(trajectories, 0, returns=returns)]

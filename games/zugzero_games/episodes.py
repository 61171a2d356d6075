"""A running Gymnasium environment."""

from typing import Any

from numpy.typing import NDArray

from zugzero_games.environment import Environment


class Episode:
    """The current episode of one instance of a task. Call `reset` first."""

    frame: NDArray[Any]
    step_count: int
    total_reward: float
    is_terminated: bool
    is_truncated: bool  # stopped by a time limit

    def __init__(self, task: Environment, seed: int) -> None:
        self._task, self._env = task, task.create_env()
        self._env.reset(seed=seed)

    def reset(self) -> None:
        """Start a new episode."""
        self.frame = self._task.convert_observation(self._env.reset()[0])
        self.step_count, self.total_reward = 0, 0.0
        self.is_terminated = self.is_truncated = False

    def step(self, action: int) -> float:
        """Take the action with this index, counted from 0, and return its reward."""
        observation, reward, terminated, truncated, _ = self._env.step(
            self._task.first_action + action
        )
        self.frame = self._task.convert_observation(observation)
        self.is_terminated, self.is_truncated = bool(terminated), bool(truncated)
        self.step_count += 1
        self.total_reward += float(reward)
        return float(reward)

    def close(self) -> None:
        """Release the environment."""
        self._env.close()

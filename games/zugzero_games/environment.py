"""Single-agent tasks with rewards, from Gymnasium."""

import copy
import functools
import inspect
import math
import warnings
from collections.abc import Callable
from contextlib import ExitStack
from importlib import metadata
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero_games import GYM_PREFIX
from zugzero_games.errors import InputError, require_extra

MAX_ACTIONS = 1024
MAX_FRAME_SIZE = 1 << 20


def _load_plugins(identifier: str) -> None:
    """Load the entry points of packages such as MinAtar, which Gymnasium does not load itself."""
    import gymnasium

    namespace = identifier.partition("/")[0]
    if not any(spec.namespace == namespace for spec in gymnasium.registry.values()):
        for plugin in metadata.entry_points(group="gymnasium.envs", name=namespace):
            plugin.load()()


def _create_registered_env(identifier: str) -> Any:
    import gymnasium

    _load_plugins(identifier)
    try:
        with warnings.catch_warnings(action="ignore"):
            return gymnasium.make(identifier, disable_env_checker=True)
    except (gymnasium.error.Error, ImportError, ValueError) as error:
        raise InputError(f"cannot open {GYM_PREFIX}{identifier}: {error}") from None


def _derive_name(env: Any) -> str:
    """Return the identifier or class of `env`, then each wrapper that its user has added."""
    import gymnasium
    from gymnasium import wrappers

    standard = wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker
    names = []
    while isinstance(env, gymnasium.Wrapper):
        names += [type(env).__name__] * (type(env) not in standard)
        env = env.env
    return "+".join([env.spec.id if env.spec else type(env).__name__, *reversed(names)])


def _is_flattenable(space: Any) -> bool:
    try:
        return bool(space.is_np_flattenable)
    except NotImplementedError:  # a custom space, such as MiniGrid's mission text
        return False


class Environment:
    """A Gymnasium task. A frame is an image [row, column, channel], or a vector of floats.

    An image is of bytes if they represent its values exactly, and otherwise of floats.
    """

    def __init__(self, source: str | Callable[[], Any]) -> None:
        """`source` is a registered identifier, or a function that returns a new environment."""
        require_extra("a Gymnasium task", "gym", "gymnasium")
        is_registered = isinstance(source, str)
        self._factory = (
            functools.partial(_create_registered_env, source) if isinstance(source, str) else source
        )
        if not is_registered:
            self._check_factory()
        with self.create_env() as env:
            self.name = GYM_PREFIX + (env.spec.id if is_registered else _derive_name(env))
            actions, self._space = env.action_space, env.observation_space
        from gymnasium import spaces

        if not isinstance(actions, spaces.Discrete):
            kind = type(actions).__name__
            raise InputError(f"{self.name} has a {kind} action space: only Discrete is supported")
        if not _is_flattenable(self._space):
            kind = type(self._space).__name__
            raise InputError(f"{self.name} has {kind} observations that are not all numeric arrays")
        self.max_moves, self.first_action = int(actions.n), int(actions.start)
        space = self._space
        self.is_image = (
            isinstance(space, spaces.Box) and len(space.shape) in (2, 3) and space.is_bounded()
        )
        self.frame_shape: tuple[int, ...] = (spaces.flatdim(space),)
        self.frame_dtype: np.dtype[Any] = np.dtype(np.float32)
        if self.is_image:
            self.frame_shape = (*space.shape, 1)[:3]
            if space.dtype.kind in "biu" and (space.high - space.low.astype(float)).max() <= 255:
                self._use_bytes()
        self._flatten = spaces.flatten
        if self.max_moves > MAX_ACTIONS or math.prod(self.frame_shape) > MAX_FRAME_SIZE:
            raise InputError(
                f"{self.name} is too large: the limits are {MAX_ACTIONS:,} actions"
                f" and {MAX_FRAME_SIZE:,} numbers in an observation"
            )

    def _check_factory(self) -> None:
        import gymnasium

        try:
            inspect.signature(self._factory).bind()
        except TypeError as error:
            raise InputError(f"the environment factory must take no arguments: {error}") from None
        with ExitStack() as stack:
            envs = self.create_env(), self.create_env()
            for env in envs:
                if not isinstance(env, gymnasium.Env):
                    kind = type(env).__name__
                    raise InputError(f"the environment factory must return an Env, got {kind}")
                stack.enter_context(env)
            if envs[0].unwrapped is envs[1].unwrapped:
                raise InputError("the environment factory must return a new Env on each call")

    def _use_bytes(self) -> None:
        self.frame_dtype = np.dtype(np.uint8)
        self._low = self._space.low.astype(np.float32)
        self._scale = 255 / np.maximum(self._space.high - self._low, 1e-9)

    @functools.cached_property
    def quantized(self) -> Environment:
        """This task with its image's bounds mapped to bytes, for nets trained on those."""
        if not self.is_image or self.frame_dtype == np.uint8:
            return self
        task = copy.copy(self)
        task._use_bytes()
        return task

    def create_env(self) -> Any:
        """Return a new Gymnasium environment."""
        return self._factory()

    def convert_observation(self, observation: Any) -> NDArray[Any]:
        """Return an observation as an array of `frame_shape` and `frame_dtype`."""
        if not self.is_image:
            return np.asarray(self._flatten(self._space, observation), np.float32)
        if self.frame_dtype == np.float32:
            return np.array(observation, np.float32).reshape(self.frame_shape)
        levels: NDArray[Any] = (observation - self._low) * self._scale + 0.5
        return levels.astype(np.uint8).reshape(self.frame_shape)

"""States and observations as a dense net's inputs, and moves as indices of its policy.

A frame is a game's state or a task's observation. Callers pass `frames[sample, history]`, newest
first, and `ages[sample]`, the number of earlier frames that exist. Older ones repeat the oldest.
"""

import functools
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zugzero_games.bit_planes import (
    MAX_VALUE,
    create_board_layout,
    expand_planes,
    pack_board_planes,
    pack_feature_planes,
    write_repetition_values,
)
from zugzero_games.environment import Environment
from zugzero_games.errors import InputError
from zugzero_games.game import (
    Game,
    State,
    compute_row_offsets,
    features,
    legal_moves,
    select_feature_sets,
    transform,
    transform_move,
)
from zugzero_games.jit import Int32Array, Int64Array, MoveArray, kernel
from zugzero_games.jit.pointers import as_pointers, get_row_pointers, load_state

Task = Game | Environment
Frames = NDArray[Any]

_REPETITION_PLIES = 100  # extra frames for repetition planes; no chess position recurs later
_CHANNEL_ALIGNMENT = 4  # int8 convolutions are fastest on multiples of this


class ObservationEncoder(ABC):
    task: Task
    history: int  # the number of frames in a sample
    frame_shape: tuple[int, ...]
    frame_dtype: np.dtype[Any]
    shape: tuple[int, ...]  # of an observation: [row, column, channel], or a vector of floats
    actions: Int32Array  # [symmetry, move code] the move's index in a policy
    moves: MoveArray  # a move code for each action that has one
    action_count: int
    action_planes = 0

    def create_frame_buffer(self, sample_count: int) -> Frames:
        """Return zeroed frames [sample, history, *frame_shape]."""
        return np.zeros((sample_count, self.history, *self.frame_shape), self.frame_dtype)

    @abstractmethod
    def encode_frames(
        self, frames: Frames, ages: Int64Array, symmetries: Int64Array | None = None
    ) -> NDArray[Any]:
        """Return the observations [sample, *shape], each under its board symmetry if given."""

    def pack_frames(self, frames: Frames, ages: Int64Array) -> tuple[NDArray[Any], ...]:
        """Return the observations in a compact form for a device.

        That is either the observations alone, or two uint8 arrays of bit planes: little-endian
        masks of cells [sample, channel, byte], and the values [sample, channel] of the set cells.
        """
        return (self.encode_frames(frames, ages),)

    @abstractmethod
    def list_moves(self, frames: Frames, moves: MoveArray, counts: Int64Array) -> None:
        """Write each sample's legal moves and their count, ignoring any rule about history."""


@kernel
def _list_moves(
    state_prototype: State, frames: Int64Array, moves: MoveArray, counts: Int64Array
) -> None:
    for sample in range(len(frames)):
        state = load_state(state_prototype, get_row_pointers(frames, sample), 0)
        counts[sample] = legal_moves(state, get_row_pointers(moves, sample))


@kernel
def _transform_moves(state_prototype: State, moves: Int64Array, transformed: Int64Array) -> None:
    for symmetry in range(len(transformed)):
        for index in range(len(moves)):
            transformed[symmetry, index] = transform_move(state_prototype, moves[index], symmetry)


class _GameEncoder(ObservationEncoder):
    def __init__(self, game: Game, history: int) -> None:
        self.task, self._game, self.history = game, game, history
        self.frame_shape, self.frame_dtype = (len(game.start),), np.dtype(np.int64)
        table = game.actions() if game.actions else {code: code for code in range(game.max_moves)}
        codes, actions = map(np.array, zip(*sorted(table.items()), strict=True))
        self.action_planes = game.action_planes
        self.action_count = game.action_planes * math.prod(game.grid) or max(table.values()) + 1
        self.moves = codes[np.unique(actions, return_index=True)[1]].astype(np.uint16)
        transformed_codes = np.zeros((game.symmetries, len(codes)), np.int64)
        _transform_moves(game.start, np.ascontiguousarray(codes), transformed_codes)
        self.actions = np.zeros((game.symmetries, codes[-1] + 1), np.int32)
        self.actions[0, codes] = actions
        # A code that is never legal may be transformed to one that is out of range.
        self.actions[:, codes] = self.actions[0].take(transformed_codes % (codes[-1] + 1))

    def list_moves(self, frames: Frames, moves: MoveArray, counts: Int64Array) -> None:
        _list_moves(self._game.start, frames, moves, counts)


class _PlaneEncoder(_GameEncoder):
    """The channels are those of `pack_board_planes`, the repetitions, then the game's `planes`."""

    def __init__(self, game: Game, history: int, repetition_planes: bool) -> None:
        super().__init__(game, history + _REPETITION_PLIES * repetition_planes)
        self._layout = create_board_layout(game, history)
        self._has_repetition_planes = repetition_planes
        self._first_repetition_channel = 2 + 2 * game.kinds * history
        first_game_channel = self._first_repetition_channel + 2 * history * repetition_planes
        plane_sets = select_feature_sets(game.feature_sets, game.planes)
        self._plane_offsets = compute_row_offsets(game.feature_sets, plane_sets)
        plane_count = sum(math.prod(feature_set.shape[:-2]) for feature_set in plane_sets)
        self._game_channels = first_game_channel, first_game_channel + plane_count
        channel_count = self._game_channels[1]
        self.shape = (*game.grid, channel_count + -channel_count % _CHANNEL_ALIGNMENT)

    def _pack_planes(
        self, frames: Frames, ages: Int64Array, symmetries: Int64Array | None
    ) -> tuple[Int64Array, NDArray[np.uint8]]:
        game, layout, shape = self._game, self._layout, (len(frames), self.shape[2])
        masks = np.empty((*shape, layout.word_count), np.int64)
        values = np.empty(shape, np.uint8)
        symmetries = np.zeros(len(ages), np.int64) if symmetries is None else symmetries
        pack_board_planes(game.start, frames, ages, symmetries, layout, masks, values)
        if self._has_repetition_planes:
            channel = self._first_repetition_channel
            write_repetition_values(game.start, frames, ages, layout.step_count, channel, values)
        if game.planes:
            features_buffer = np.empty(game.max_features, np.int32)
            pack_feature_planes(
                game.start,
                frames,
                symmetries,
                self._plane_offsets,
                features_buffer,
                math.prod(game.grid),
                *self._game_channels,
                masks,
                values,
            )
        return masks, values

    def pack_frames(self, frames: Frames, ages: Int64Array) -> tuple[NDArray[Any], ...]:
        masks, values = self._pack_planes(frames, ages, None)
        return masks.view(np.uint8), values

    def encode_frames(
        self, frames: Frames, ages: Int64Array, symmetries: Int64Array | None = None
    ) -> NDArray[Any]:
        images = np.empty((len(frames), *self.shape), np.uint8)
        expand_planes(*self._pack_planes(frames, ages, symmetries), images)
        return images


@kernel
def _write_features(
    state_prototype: State,
    frames: Int64Array,
    ages: Int64Array,
    symmetries: Int64Array,
    offsets: Int32Array,
    indices: Int32Array,
    observations: NDArray[np.uint8],
) -> None:
    """Write the multi-hot `observations` [sample, 1, history, feature]."""
    for sample in range(len(frames)):
        observation = get_row_pointers(observations, sample)
        for index in range(observations.size // len(frames)):
            observation[index] = 0
        for step in range(frames.shape[1]):
            age = min(step, ages[sample])
            state = load_state(state_prototype, get_row_pointers(frames, sample), age)
            state = transform(state, symmetries[sample])
            for index in range(features(state, as_pointers(offsets), as_pointers(indices))):
                observations[sample, 0, step, indices[index]] = MAX_VALUE


class _FeatureEncoder(_GameEncoder):
    """One multi-hot row of the feature sets named by `inputs` for each frame."""

    def __init__(self, game: Game, history: int, inputs: tuple[str, ...]) -> None:
        super().__init__(game, history)
        feature_sets = select_feature_sets(game.feature_sets, inputs)
        self._offsets = compute_row_offsets(game.feature_sets, feature_sets)
        self.shape = (1, history, sum(feature_set.size for feature_set in feature_sets))

    def encode_frames(
        self, frames: Frames, ages: Int64Array, symmetries: Int64Array | None = None
    ) -> NDArray[Any]:
        game, observations = self._game, np.empty((len(frames), *self.shape), np.uint8)
        symmetries = np.zeros(len(ages), np.int64) if symmetries is None else symmetries
        indices = np.empty(game.max_features, np.int32)
        _write_features(game.start, frames, ages, symmetries, self._offsets, indices, observations)
        return observations


class _TaskEncoder(ObservationEncoder):
    """The frames, concatenated along their last axis."""

    def __init__(self, task: Environment, history: int) -> None:
        self.task, self.history = task, history
        self.frame_shape, self.frame_dtype = task.frame_shape, task.frame_dtype
        self.shape = (*task.frame_shape[:-1], task.frame_shape[-1] * history)
        self.action_count = task.max_moves
        self.moves = np.arange(task.max_moves, dtype=np.uint16)
        self.actions = self.moves[None].astype(np.int32)

    def encode_frames(
        self, frames: Frames, ages: Int64Array, symmetries: Int64Array | None = None
    ) -> NDArray[Any]:
        steps = np.minimum(np.arange(self.history), ages[:, None])
        padded_frames = frames[np.arange(len(frames))[:, None], steps]
        return np.ascontiguousarray(np.moveaxis(padded_frames, 1, -2)).reshape(-1, *self.shape)

    def list_moves(self, frames: Frames, moves: MoveArray, counts: Int64Array) -> None:
        moves[:], counts[:] = self.moves, len(self.moves)


@functools.lru_cache(maxsize=16)
def create_encoder(
    task: Task, history: int, inputs: tuple[str, ...] = (), repetition_planes: bool = False
) -> ObservationEncoder:
    """Return the encoder of `history` frames. A game is planes, unless `inputs` names features."""
    if not isinstance(task, Game):
        if repetition_planes:
            raise InputError(f"network.repetition_planes needs a board game, not {task.name}")
        return _TaskEncoder(task, history)
    if inputs:
        return _FeatureEncoder(task, history, inputs)
    return _PlaneEncoder(task, history, repetition_planes)

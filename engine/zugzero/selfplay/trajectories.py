"""Played episodes as moves and search results: what workers return and a run stores."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero_games.encoding import ObservationEncoder
from zugzero_games.game import Game
from zugzero_games.jit import Float32Array, Int64Array, MoveArray


class Trajectories(NamedTuple):
    """Concatenated games from the start position, or segments of a task's episodes.

    The field names are the tensor names of a run's replay files.
    """

    lengths: NDArray[np.int32]  # [game] plies
    # [game] For the side to move at the end: the search value, if the game was not played out.
    results: Float32Array
    moves: MoveArray  # [ply] the move played
    values: Float32Array  # [ply] the search value, for the side that played the move
    policy_moves: MoveArray  # [ply, top_k] the most probable moves of the search policy
    # [ply, top_k] Their probabilities times POLICY_WEIGHT_SCALE; the other moves have the rest.
    # A row of zeros marks a ply with no policy target: a random move, or a past network's.
    policy_weights: NDArray[np.uint16]
    # A task cannot be replayed from its actions, so it has these fields too.
    rewards: Float32Array = np.zeros(0, np.float32)  # [ply]
    ended: NDArray[np.bool_] = np.zeros(0, bool)  # [game] terminated, as opposed to truncated
    frames: NDArray[np.uint8] = np.zeros(0, np.uint8)  # the bytes of `length + 1` frames per game

    @property
    def position_count(self) -> int:
        """The number of plies that have a policy target."""
        return int(np.count_nonzero(self.policy_weights[:, 0]))

    def to_tensors(self) -> dict[str, NDArray[Any]]:
        """Return the fields by name, without a task's fields if they are empty."""
        optional = self._field_defaults
        fields = self._asdict().items()
        return {name: array for name, array in fields if array.size or name not in optional}


class GameSummaries(NamedTuple):
    """Who played each game of a `Trajectories`, and who won."""

    numbers: Int64Array  # [game] against an opponent, 2k and 2k + 1 have the same opening
    opponents: Int64Array  # [game] an index of a past network; -1 if the latest played both sides
    sides: Int64Array  # [game] the latest network's side against an opponent; 0 moves first
    first_player_results: Float32Array  # [game] in [-1, 1]

    @property
    def results(self) -> Float32Array:
        """[game] The results for the side in `sides`."""
        return np.where(self.sides, -self.first_player_results, self.first_player_results)


class SelfPlayResult(NamedTuple):
    """The output of one call of a worker's `play`."""

    trajectories: Trajectories | None
    simulation_count: int
    reanalysed_count: int = 0  # stored positions that were searched again
    returns: Sequence[float] = ()  # of the task episodes that ended
    core_seconds: float = 0.0  # spent in another process
    summaries: GameSummaries | None = None  # present with a board game's `trajectories`


def is_well_formed(arrays: Mapping[str, NDArray[Any]]) -> bool:
    """Return whether stored arrays have the names, shapes and dtypes of `Trajectories`."""
    fields = Trajectories._fields if "frames" in arrays else Trajectories._fields[:6]
    if set(arrays) != set(fields):
        return False
    stored = Trajectories(**arrays)
    games, plies = (stored.lengths.size,), (int(stored.lengths.sum()),)
    policies = (*plies, max(stored.policy_moves.shape[1:], default=0) or 1)
    shapes = games, games, plies, plies, policies, policies, plies, games, (stored.frames.size,)
    expected = list(zip(shapes, map(np.dtype, "ifHfHHf?B"), strict=True))[: len(fields)]
    actual = [(arrays[name].shape, arrays[name].dtype) for name in fields]
    return actual == expected and stored.moves.size > 0 and bool((stored.lengths >= 0).all())


def has_valid_values(
    trajectories: Trajectories, max_value: float, encoder: ObservationEncoder | None
) -> bool:
    """Return whether values are within ±`max_value`, and moves and frames fit any `encoder`."""
    lengths, results, moves, values, policy_moves, _, rewards, _, frames = trajectories
    if not all((np.abs(array) <= max_value).all() for array in (results, values, rewards)):
        return False
    if encoder is None:
        return True
    if max(moves.max(), policy_moves.max()) >= encoder.actions.shape[1]:
        return False
    frame_count = 0 if isinstance(encoder.task, Game) else moves.size + lengths.size
    byte_count = frame_count * math.prod(encoder.frame_shape) * encoder.frame_dtype.itemsize
    return frames.size == byte_count and bool(np.isfinite(frames.view(encoder.frame_dtype)).all())


def concatenate_trajectories(parts: Sequence[Trajectories]) -> Trajectories:
    """Return the games of all `parts`, of which there must be at least one, in new arrays."""
    return Trajectories._make(map(np.concatenate, zip(*parts, strict=True)))


def concatenate_results(results: Sequence[SelfPlayResult]) -> SelfPlayResult:
    """Return the games of all `results`, and the sums of their counts."""
    if len(results) == 1:
        return results[0]
    trajectories = [result.trajectories for result in results if result.trajectories]
    summary_fields = zip(*(result.summaries for result in results if result.summaries), strict=True)
    summaries = list(map(np.concatenate, summary_fields))
    return SelfPlayResult(
        trajectories=concatenate_trajectories(trajectories) if trajectories else None,
        simulation_count=sum(result.simulation_count for result in results),
        reanalysed_count=sum(result.reanalysed_count for result in results),
        returns=[value for result in results for value in result.returns],
        core_seconds=sum(result.core_seconds for result in results),
        summaries=GameSummaries._make(summaries) if summaries else None,
    )

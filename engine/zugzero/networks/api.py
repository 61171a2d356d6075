"""The public functions that use a net without a search. docs/python.md describes them."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from zugzero.config.loader import Overrides
from zugzero.networks.family import create_batch_evaluator, get_family
from zugzero.networks.inputs import PositionBatch
from zugzero.networks.loader import NetSource, get_custom_architecture, resolve_game, resolve_net
from zugzero.networks.model import Model, ModelSpec
from zugzero.networks.network import SHIPPED, Net, get_encoder
from zugzero.networks.observations import convert_to_planes, get_model_spec
from zugzero.networks.sparse.batch import evaluate_sparse_batch
from zugzero.networks.sparse.inference import MASKED_LOGIT
from zugzero.networks.sparse.inputs import SparseInputBuilder
from zugzero_games import InputError
from zugzero_games.encoding import ObservationEncoder
from zugzero_games.errors import require_extra
from zugzero_games.game import Game
from zugzero_games.jit import Float32Array, Int64Array
from zugzero_games.position import Position

if TYPE_CHECKING:
    from torch import nn

PADDING_INDEX = -1
_BATCH_SIZE = 256


class Evaluations(NamedTuple):
    values: Float32Array  # [position] for the side to move
    priors: Float32Array  # [position, move] in the order of `legal_moves`, padded with 0


def _parse_positions(game: Game, positions: Iterable[Position | str]) -> list[Position]:
    if isinstance(positions, str) or not isinstance(positions, Iterable):
        raise InputError(f"positions must be a list, got one {type(positions).__name__}")
    parsed = [Position.parse(game, item) if isinstance(item, str) else item for item in positions]
    for position in parsed:
        if not isinstance(position, Position) or position.game is not game:
            raise InputError(f"expected a {game.name} position, got {position!r:.80}")
    if not parsed:
        raise InputError("positions must not be empty")
    return parsed


def create_position_batch(encoder: ObservationEncoder, positions: list[Position]) -> PositionBatch:
    """Return `positions` as arrays, with the history that `encoder` reads and no symmetry."""
    count = len(positions)
    frames = encoder.create_frame_buffer(count)
    moves = np.zeros((count, encoder.task.max_moves), np.uint16)
    move_counts = np.array([len(position.legal_moves) for position in positions], np.int32)
    for index, position in enumerate(positions):
        moves[index, : move_counts[index]] = position.legal_moves
        for frame in frames[index]:
            frame[:], position = position.state, position.previous or position
    ages = np.array([position.ply for position in positions], np.int64)
    return PositionBatch(frames, ages, np.zeros_like(ages), frames[:, 0].copy(), moves, move_counts)


def _create_mask(counts: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Return [row, column], true in the first `counts[row]` columns. It has at least one column."""
    mask: NDArray[np.bool_] = np.arange(max(int(counts.max()), 1)) < counts[:, None]
    return mask


def _get_actions(encoder: ObservationEncoder, batch: PositionBatch) -> Int64Array:
    is_legal = _create_mask(batch.move_counts)
    actions = encoder.actions[0].take(batch.moves[:, : is_legal.shape[1]])
    return np.where(is_legal, actions, PADDING_INDEX).astype(np.int64)


def _encode_features(net: Net, batch: PositionBatch) -> dict[str, NDArray[Any]]:
    is_legal = _create_mask(batch.move_counts)
    builder = SparseInputBuilder(net, len(is_legal))
    rows, counts, move_rows, _ = builder.build_inputs(batch, is_legal.shape[1])
    return {
        "features": np.where(_create_mask(counts), rows, PADDING_INDEX).astype(np.int64),
        "move_features": np.where(is_legal[:, :, None], move_rows, PADDING_INDEX).astype(np.int64),
    }


def create_model_spec(game: str | Game, *, config: Overrides = None) -> ModelSpec:
    """Return the `spec` that `create_model` gets for `game` under the settings of `config`."""
    game = resolve_game(game)
    return get_model_spec(get_encoder(game, get_custom_architecture(game, config)))


def encode_positions(
    game: str | Game,
    positions: Iterable[Position | str],
    net: NetSource | None = None,
    *,
    model: Model | None = None,
    config: Overrides = None,
) -> dict[str, NDArray[Any]]:
    """Return the inputs of `net`, by default those of a user's model, under their ONNX names.

    They are `features` and `move_features` for a sparse net, and `observation` for any other.
    """
    game = resolve_game(game)
    network = None if net is None else resolve_net(game, net, model, config)
    architecture = network.architecture if network else get_custom_architecture(game, config)
    encoder = get_encoder(game, architecture)
    batch = create_position_batch(encoder, _parse_positions(game, positions))
    if network and get_family(architecture).is_inline:
        return _encode_features(network, batch)
    return {"observation": convert_to_planes(encoder.encode_frames(batch.frames, batch.ages))}


def encode_moves(game: str | Game, positions: Iterable[Position | str]) -> Int64Array:
    """Return the policy index of each of `legal_moves`, as [position, move] padded with -1."""
    game = resolve_game(game)
    encoder = get_encoder(game, get_custom_architecture(game))
    return _get_actions(encoder, create_position_batch(encoder, _parse_positions(game, positions)))


def _evaluate_on_backend(net: Net, batch: PositionBatch) -> tuple[Float32Array, Float32Array]:
    evaluator, actions = create_batch_evaluator(net), _get_actions(net.encoder, batch)
    values, logits = np.empty(len(actions), np.float32), np.empty(actions.shape, np.float32)
    for start in range(0, len(actions), _BATCH_SIZE):
        rows = slice(start, start + _BATCH_SIZE)
        observations = net.encoder.encode_frames(batch.frames[rows], batch.ages[rows])
        output = evaluator.run_initial_inference(observations)
        values[rows] = output.values
        logits[rows] = np.take_along_axis(output.logits, actions[rows], 1)
    return values, logits


def evaluate_positions(
    game: str | Game,
    positions: Iterable[Position | str],
    net: NetSource = SHIPPED,
    *,
    model: Model | None = None,
    config: Overrides = None,
) -> Evaluations:
    """Return the values and priors that the search gets from `net`, before any temperature.

    A position with no legal move has its outcome as its value.
    """
    game = resolve_game(game)
    network, parsed = resolve_net(game, net, model, config), _parse_positions(game, positions)
    batch = create_position_batch(network.encoder, parsed)
    is_inline = get_family(network.architecture).is_inline
    values, logits = (evaluate_sparse_batch if is_inline else _evaluate_on_backend)(network, batch)
    for index in np.flatnonzero(batch.move_counts == 0):
        values[index] = parsed[index].outcome or 0
    is_legal = _create_mask(batch.move_counts)
    logits = np.where(is_legal, logits[:, : is_legal.shape[1]], MASKED_LOGIT)
    weights: Any = np.exp(logits - logits.max(1, keepdims=True))
    return Evaluations(values, is_legal * weights / weights.sum(1, keepdims=True))


def load_network(
    game: str | Game, net: NetSource = SHIPPED, *, model: Model | None = None
) -> "nn.Module":  # noqa: UP037 (`inspect.signature` evaluates it)
    """Return `net` as a float32 torch module on the CPU, in evaluation mode.

    It maps the arrays of `encode_positions`, as tensors, to policy logits and value logits.
    """
    require_extra("load_network", "train", "torch")
    from zugzero.networks.custom.module import CustomModule
    from zugzero.networks.module import BatchedModule
    from zugzero.networks.standalone import DenseNetwork, SparseNetwork

    network = resolve_net(resolve_game(game), net, model)
    match module := get_family(network.architecture).create_module(network):
        case CustomModule():
            return module.model.eval()
        case BatchedModule():
            return DenseNetwork(module).eval()
        case _:
            return SparseNetwork(module).eval()

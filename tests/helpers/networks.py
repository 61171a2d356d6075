"""Random nets, and reference computations of their inputs and outputs."""

import importlib.util
import random

import numpy as np
import pytest
import torch

from zugzero.config.schema import Architecture
from zugzero.evaluation.bench import generate_benchmark_positions
from zugzero.networks.dense.module import DenseModule
from zugzero.networks.initialization import create_random_network
from zugzero.networks.network import get_embedding_tables
from zugzero.networks.sparse.inference import ONE
from zugzero.networks.sparse.module import SparseModule
from zugzero_games.conformance import read_inputs
from zugzero_games.position import Position

HAS_ONNX_RUNTIME = bool(importlib.util.find_spec("onnxruntime"))
requires_onnx_runtime = pytest.mark.skipif(not HAS_ONNX_RUNTIME, reason="needs ONNX Runtime")


def create_sparse_net(game, *, rounded=False, **settings):
    """Return a sparse net with large random weights, optionally exact in the search's int16."""
    net, rng = create_random_network(game, Architecture(**settings), 0), np.random.default_rng(1)
    for name, tensor in net.tensors.items():
        tensor += rng.normal(0, 0.06, tensor.shape)
        if rounded and not name.startswith(("hidden", "output")):
            tensor[:] = np.rint(tensor * ONE) / ONE
    return net


def build_sparse_inputs(net, position):
    """Return a sparse module's inputs, assembled from one feature set at a time."""
    game, tables = net.game, get_embedding_tables(net.game, net.architecture)

    def list_rows(table, all_sets, field):
        offset = 0
        for feature_set in tables[table][0]:
            yield read_inputs(position, all_sets.index(feature_set))[field] + offset
            offset += feature_set.size

    rows = np.concatenate(list(list_rows("value", game.feature_sets, 1)))
    move_rows = np.stack(list(list_rows("moves", game.move_feature_sets, 2)), 1)[:-1]
    arrays = rows, len(rows), move_rows, len(move_rows)
    return [torch.tensor(np.array([array]), dtype=torch.int32) for array in arrays]


@torch.no_grad()
def compute_torch_outputs(net, position):
    """Return a sparse net's value and priors, computed in float32."""
    value_logits, move_logits = SparseModule(net)(*build_sparse_inputs(net, position))
    wdl = value_logits[0].softmax(0)
    value = wdl[0] - wdl[2] if net.architecture.draw_head else value_logits[0, 0].tanh()
    return value.item(), move_logits[0].softmax(0).tolist()


def encode_observations(encoder, positions):
    """Return the encoder's observations of `positions`."""
    frames = encoder.create_frame_buffer(len(positions))
    for sample, position in zip(frames, positions, strict=True):
        for frame, earlier in zip(sample, position.history()[::-1], strict=False):
            frame[:] = earlier.state
    return encoder.encode_frames(frames, np.array([position.ply for position in positions]))


def create_dense_net(game, **settings):
    """Return a random dense net with nonzero heads and calibrated running statistics."""
    net = create_random_network(game, Architecture(width=16, **settings), 0)
    for name in {"value_weight", "policy_weight", "reward_weight"} & set(net.tensors):
        net.tensors[name][:] = np.random.default_rng(1).normal(0, 0.1, net.tensors[name].shape)
    module, rng = DenseModule(net).requires_grad_(False), np.random.default_rng(0)
    observations = torch.from_numpy(
        encode_observations(net.encoder, generate_benchmark_positions(game))
    )
    for _ in range(100 if net.architecture.kind == "resnet" else 0):
        outputs = module.run_initial_inference(observations)
        if net.architecture.dynamics:
            actions = rng.integers(net.encoder.action_count, size=len(observations))
            module.run_recurrent_inference(outputs[2], torch.from_numpy(actions))
    net.tensors.update(module.export_tensors())
    return net


def generate_random_positions(game, count):
    """Return `count` unfinished positions from consecutive random games."""
    rng, position, positions = random.Random(0), Position.start(game), []
    while len(positions) < count:
        positions.append(position)
        position = position.play(rng.choice(position.legal_moves))
        if position.outcome is not None:
            position = Position.start(game)
    return positions

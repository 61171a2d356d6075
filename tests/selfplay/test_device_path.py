"""Bit planes, logit selection, folded weights and static batches: on the CPU, and on any GPU."""

import numpy as np
import pytest
import torch

from helpers.networks import create_dense_net, encode_observations
from zugzero import Position, load_game
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.config.schema import Architecture
from zugzero.evaluation.bench import generate_benchmark_positions
from zugzero.networks.backends.static_batch import StaticBatch, capture_lock
from zugzero.networks.backends.torch import TorchBackend, expand_bit_planes
from zugzero.networks.dense.evaluator import DenseEvaluator
from zugzero.networks.dense.folded import FoldedModule
from zugzero.networks.dense.module import DenseModule
from zugzero.networks.devices import find_accelerator
from zugzero.networks.initialization import create_random_network
from zugzero.search.root import POLICY_WEIGHT_SCALE
from zugzero.selfplay import batched
from zugzero.selfplay.speed import ConstantBackendBenchmark
from zugzero.selfplay.worker import create_worker
from zugzero_games.position import get_occupants

CHESS, CONNECT4 = load_game("chess"), load_game("connect4")
DEVICES = ["cpu", *filter(None, [find_accelerator()])]
MODELS = [{}, {"dynamics": True}, {"dynamics": True, "lstm": True}]


def create_frames(encoder):
    positions = generate_benchmark_positions(encoder.task)
    frames = encoder.create_frame_buffer(len(positions))
    for sample, position in zip(frames, positions, strict=True):
        for frame, earlier in zip(sample, position.history()[::-1], strict=False):
            frame[:] = earlier.state
    return frames, np.array([position.ply for position in positions])


def create_device_evaluator(net, device, create_module=FoldedModule):
    backend = TorchBackend(net, create_module, device, 16)
    backend.uses_static_batches = device != "mps"
    return DenseEvaluator(net, backend)


def create_reference_evaluator(net):
    return DenseEvaluator(net, TorchBackend(net, DenseModule, "cpu", 16))


def assert_outputs_are_close(actual, expected, tolerance=0.02):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        assert (actual_array.shape, actual_array.dtype) == (expected_array.shape, np.float32)
        if expected_array.size:
            error = np.abs(actual_array - expected_array).mean()
            assert error <= tolerance * expected_array.std()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("game", [CHESS, CONNECT4], ids=str)
def test_the_device_expands_bit_planes_to_the_observations(game, device):
    architecture = Architecture(kind="resnet", history=3, width=8, repetition_planes=True)
    encoder = create_random_network(game, architecture, 0).encoder
    frames, ages = create_frames(encoder)
    masks, values = (torch.tensor(array).to(device) for array in encoder.pack_frames(frames, ages))
    observations = expand_bit_planes(masks, values, encoder.shape).cpu().numpy()
    assert np.array_equal(observations, encoder.encode_frames(frames, ages))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_folded_half_precision_weights_match_the_trained_module(model, device):
    net = create_dense_net(CONNECT4, kind="resnet", history=2, **model)
    evaluators = create_device_evaluator(net, device), create_reference_evaluator(net)
    frames, ages = create_frames(net.encoder)
    expected = evaluators[1].run_initial_inference(net.encoder.encode_frames(frames, ages))
    assert_outputs_are_close(evaluators[0].submit_initial_inference(frames, ages, None)(), expected)
    if model:
        inputs = expected.latents, np.arange(len(ages)) % 7
        assert_outputs_are_close(
            *(evaluator.submit_recurrent_inference(*inputs)() for evaluator in evaluators)
        )


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("create_module", [FoldedModule, DenseModule])
def test_batches_in_flight_keep_their_inputs_and_weights(create_module, device):
    """Static batches are reused at several sizes, and the weights change between submissions."""
    nets = (
        create_dense_net(CHESS, kind="resnet", history=2),
        create_dense_net(CHESS, kind="resnet", history=2),
    )
    nets[1].tensors["stem_scale"] *= -1
    evaluator, rng = (
        create_device_evaluator(nets[0], device, create_module),
        np.random.default_rng(0),
    )
    all_frames, all_ages = create_frames(nets[0].encoder)
    pending, expected = [], []
    for index, row_count in enumerate([20, 30, 17, 32, 3, 25]):
        rows, net = rng.integers(len(all_ages), size=row_count), nets[index % 2]
        frames, ages = all_frames[rows], all_ages[rows]
        indices = rng.integers(row_count * 4672, size=40 * row_count, dtype=np.int32)
        observations = net.encoder.encode_frames(frames, ages)
        output = create_reference_evaluator(net).run_initial_inference(observations)
        expected.append(output._replace(logits=output.logits.ravel()[indices][None]))
        evaluator = evaluator.update_weights(net)
        pending.append(evaluator.submit_initial_inference(frames, ages, indices))
        frames[:] = indices[:] = 0
        if len(pending) == 3:
            while pending:
                assert_outputs_are_close(pending.pop()(), expected.pop(), 0.05)


@pytest.mark.parametrize("device", DEVICES)
def test_selfplay_through_the_device_records_the_networks_policy(device):
    net = create_dense_net(CONNECT4, kind="resnet")
    overrides = {"simulations": 1, "dirichlet_fraction": 0, "tree_reuse": False, "random_plies": 0}
    overrides |= {"search": {"policy_temperature": 1}}
    settings = apply_overrides(get_default_config("connect4", "resnet"), {"selfplay": overrides})
    evaluator = create_device_evaluator(net, device)
    evaluator.is_on_gpu = True
    worker = create_worker(net, evaluator, settings.selfplay, np.random.SeedSequence(0), None, 20)
    while not (trajectories := worker.play(evaluator, []).trajectories):
        pass
    position = Position.start(CONNECT4)
    for row, move in enumerate(trajectories.moves[: trajectories.lengths[0]]):
        observations = encode_observations(net.encoder, [position])
        logits = create_reference_evaluator(net).run_initial_inference(observations).logits[0]
        move_count = len(position.legal_moves)
        weights = np.exp(logits[trajectories.policy_moves[row, :move_count]])
        recorded = trajectories.policy_weights[row, :move_count] / POLICY_WEIGHT_SCALE
        assert recorded == pytest.approx(weights / weights.sum(), abs=0.01)
        position = position.play(move)
    assert position.outcome is not None


@pytest.mark.parametrize("game", [CHESS, CONNECT4], ids=str)
def test_a_games_own_piece_masks_match_its_occupants(game):
    encoder = create_random_network(
        game, Architecture(kind="resnet", history=2, width=8), 0
    ).encoder
    positions = [*generate_benchmark_positions(game)]
    if game is CHESS:  # en passant in the newer frame, and then in the older one
        positions += [Position.parse(game, f"e4 a6 e5 d5 {move}") for move in ("", "a3")]
    for position in filter(lambda position: position.previous, positions):
        image = encode_observations(encoder, [position])[0]
        older = -get_occupants(game, position.previous.state).reshape(game.grid)
        boards = get_occupants(game, position.state), older[::-1] if game.turns_board else older
        kinds = np.arange(1, game.kinds + 1)
        expected = [board.reshape(*game.grid, 1) == [*kinds, *-kinds] for board in boards]
        assert np.array_equal(image[..., 2 : 2 + 4 * game.kinds], 255 * np.dstack(expected))


def test_a_static_batch_runs_only_under_the_capture_lock():
    lock_states = []

    def double_values(values):
        lock_states.append(capture_lock.locked())
        return [2 * values]

    values = np.float32([1, 2, 3])
    batch = StaticBatch(double_values, [values], [8], torch.device("cpu"), False)
    batch.launch([values], [2])
    assert batch.wait_for_outputs()[0].tolist() == [2, 4]
    assert lock_states == [True] * 3
    assert not capture_lock.locked()


def test_a_chess_leaf_transfers_under_1500_bytes(monkeypatch):
    monkeypatch.setattr(batched, "compute_gpu_batch_size", lambda *_: 64)
    assert 1000 < ConstantBackendBenchmark(CHESS).measure_speed(0).bytes_per_leaf < 1500

"""The dense nets, their backends, and the batched search."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from helpers import reference_implementations as reference
from helpers.networks import HAS_ONNX_RUNTIME, create_dense_net, encode_observations
from helpers.settings import TEXTBOOK
from helpers.training import count_policy_errors
from zugzero import InputError, Limits, Player, Position, load_game, train
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.config.schema import Architecture, SearchSettings
from zugzero.evaluation.bench import generate_benchmark_positions
from zugzero.networks.dense.weights import list_dense_weights
from zugzero.networks.devices import find_accelerator
from zugzero.networks.family import create_batch_evaluator, get_family
from zugzero.networks.initialization import create_random_network
from zugzero.networks.loader import load_net
from zugzero.networks.network import find_net, get_encoder
from zugzero.search.multi_root import MultiRootSearch
from zugzero.search.root import POLICY_WEIGHT_SCALE, RootParameters
from zugzero_games import load_task

CHESS, CONNECT4, TICTACTOE = map(load_game, ("chess", "connect4", "tictactoe"))
ARCHITECTURES = [
    {"kind": kind, **settings}
    for kind in ("mlp", "resnet")
    for settings in ({}, {"dynamics": True}, {"dynamics": True, "lstm": True})
]


def create_reference_backend(net):
    """Return the float32 torch module behind the backend interface."""
    module = get_family(net.architecture).create_module(net).eval().requires_grad_(False)

    def wrap_method(method):
        return lambda *inputs: [x.numpy() for x in method(*map(torch.from_numpy, inputs))]

    return SimpleNamespace(
        run_initial_inference=wrap_method(module.run_initial_inference),
        run_recurrent_inference=wrap_method(module.run_recurrent_inference),
    )


def assert_matches_torch(net, backend, observations, tolerance):
    """`tolerance` bounds each output's mean error, in standard deviations of that output."""
    reference_backend = create_reference_backend(net)
    calls = {"run_initial_inference": (observations,)}
    if net.architecture.dynamics:
        latents = reference_backend.run_initial_inference(observations)[2]
        actions = np.arange(len(observations)) % net.encoder.action_count
        calls["run_recurrent_inference"] = latents, actions
    for method, inputs in calls.items():
        outputs = getattr(backend, method)(*inputs), getattr(reference_backend, method)(*inputs)
        for actual, expected in zip(*outputs, strict=True):
            assert np.abs(actual - expected).mean() < tolerance * expected.std()


@pytest.mark.parametrize("settings", ARCHITECTURES, ids=str)
def test_cpu_backend_matches_torch(settings):
    net = create_dense_net(CONNECT4, history=2, **settings)
    backend = get_family(net.architecture).create_backend(net, "cpu")
    assert type(backend).__name__ == ("OnnxBackend" if HAS_ONNX_RUNTIME else "TorchBackend")
    observations = encode_observations(net.encoder, generate_benchmark_positions(CONNECT4))
    assert_matches_torch(net, backend, observations, 0.1 if settings["kind"] == "resnet" else 1e-4)


@pytest.mark.parametrize(("has_build", "package"), [(True, "onnxruntime"), (False, "torch")])
def test_missing_backend_names_an_installable_package(monkeypatch, has_build, package):
    net = create_dense_net(CONNECT4, kind="mlp")
    monkeypatch.setattr("zugzero.networks.dense.family._HAS_ONNX_RUNTIME_BUILD", has_build)
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    assert Player(CONNECT4, net, hash_mb=1).search("121212", Limits(nodes=100)).best == "1"
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(InputError, match=f"pip install.* {package}$"):
        Player(CONNECT4, net, hash_mb=1)


@pytest.mark.skipif(find_accelerator() is None, reason="needs CUDA or MPS")
@pytest.mark.parametrize("settings", ARCHITECTURES[3:], ids=str)
def test_gpu_backend_matches_torch_and_trains(settings, tmp_path):
    net = create_dense_net(CONNECT4, **settings)
    previous = create_random_network(CONNECT4, net.architecture, 1)
    backend = get_family(net.architecture).create_backend(previous)
    observations = encode_observations(net.encoder, generate_benchmark_positions(CONNECT4))
    backend.run_initial_inference(observations)  # captures a graph with the previous weights
    assert_matches_torch(net, backend.update_weights(net), observations, 0.02)
    algorithm = "muzero" if "dynamics" in settings else "alphazero"
    assert train("connect4", tmp_path, steps=40, network="resnet", algorithm=algorithm).steps == 40


@pytest.mark.slow
def test_resnet_learns_and_matches_torch_in_int8(tmp_path):
    config = {"network": {"blocks": 1}, "selfplay": {"simulations": 32}}
    train("tictactoe", tmp_path, steps=300, threads=1, network="resnet", config=config)
    net = load_net(TICTACTOE, find_net(TICTACTOE, tmp_path))
    untrained = create_random_network(TICTACTOE, net.architecture, 0)
    assert count_policy_errors(net) < count_policy_errors(untrained) / 3
    backend = get_family(net.architecture).create_backend(net, "cpu")
    observations = encode_observations(net.encoder, reference.list_ongoing_positions(TICTACTOE))
    assert_matches_torch(net, backend, observations, 0.03)


def run_reference_search(evaluator, root_position, simulation_count):
    def evaluate_position(position):
        output = evaluator.run_initial_inference(encode_observations(evaluator.encoder, [position]))
        weights = np.exp(output.logits[0, list(position.legal_moves)])
        return output.values[0], weights / weights.sum()

    root = reference.Node(root_position)
    for _ in range(simulation_count):
        reference.simulate(root, evaluate_position, reference.compute_puct_score)
    return root


def test_batched_search_matches_reference():
    net = create_dense_net(CONNECT4, kind="mlp", history=3)
    root = run_reference_search(create_batch_evaluator(net), Position.parse(CONNECT4, "41"), 60)
    result = Player(CONNECT4, net, config={"search": TEXTBOOK}).search("41", Limits(nodes=60))
    assert {move.code: move.visits for move in result.moves} == dict(
        enumerate(child.visits for child in root.children)
    )


def test_multi_root_search_matches_reference():
    evaluator = create_batch_evaluator(create_dense_net(CONNECT4, kind="mlp"))
    positions = [Position.parse(CONNECT4, text) for text in ("startpos", "4", "17")]
    search = MultiRootSearch(evaluator, 3, SearchSettings(**TEXTBOOK), RootParameters(50), top_k=7)
    search.frames[:, 0] = [position.state for position in positions]
    assert sum(search.search_roots(evaluator, np.arange(3), np.random.default_rng(0))) == 150
    for position, moves, weights in zip(positions, *search.policy_output[2:], strict=True):
        children = run_reference_search(evaluator, position, 50).children
        assert weights / POLICY_WEIGHT_SCALE * 49 == pytest.approx(
            [children[move].visits for move in moves], abs=0.01
        )


@pytest.mark.parametrize("threads", [1, 3])
def test_minibatches_count_each_visit_once(threads):
    config = {"search": {"multivisit_fraction": 0.5}}
    player = Player(
        CONNECT4, create_dense_net(CONNECT4, kind="mlp"), threads=threads, config=config
    )
    for _ in range(20):  # a race needs several trials
        player.new_game()
        result = player.search("startpos", Limits(nodes=2000))
        assert (result.nodes, sum(move.visits for move in result.moves)) == (2000, 1999)
    assert player.search("121212", Limits(nodes=100)).moves[0].plies_to_end == 1


def test_chess_planes_and_actions():
    net = create_random_network(CHESS, Architecture(kind="resnet", history=2, width=8), 0)
    positions = [Position.parse(CHESS, text) for text in ("e4", "e4 e5")]
    black, white = (
        encode_observations(net.encoder, positions)[..., 2:][..., : 4 * CHESS.kinds].reshape(
            2, 8, 8, 2, 2, -1
        )
        > 0
    )
    assert black.sum() == white.sum() == 64
    # One ply later, the older frame holds the same pieces, flipped, with the sides swapped.
    assert np.array_equal(white[:, :, 1], black[::-1, :, 0, ::-1])
    for position in generate_benchmark_positions(CHESS):
        assert len(set(net.encoder.actions[0, list(position.legal_moves)])) == len(
            position.legal_moves
        )


def test_task_observation_stacks_latest_frames():
    encoder = create_random_network(
        load_task("gym:CartPole-v1"), Architecture(kind="mlp", dynamics=True, history=3), 0
    ).encoder
    frames = np.arange(12, dtype=np.float32).reshape(1, 3, 4)
    assert encoder.encode_frames(frames, np.array([1])).tolist() == [
        [0, 1, 2, 3, 4, 5, 6, 7, 4, 5, 6, 7]
    ]


def test_paper_preset_has_19_blocks_of_256_channels():
    architecture = apply_overrides(get_default_config("chess", "resnet"), "paper").network
    specs = list_dense_weights(architecture, get_encoder(CHESS, architecture))
    assert [name for name, spec in specs.items() if spec.shape == (256, 256, 3, 3)] == [
        f"tower_{block}{layer}_weight" for block in range(19) for layer in "ab"
    ]

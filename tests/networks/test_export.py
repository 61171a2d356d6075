"""Nets without a search: ONNX export, torch modules, and batches of positions."""

import json
import sys

import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator

from helpers.networks import (
    HAS_ONNX_RUNTIME,
    create_dense_net,
    create_sparse_net,
    generate_random_positions,
)
from zugzero import (
    InputError,
    Limits,
    Player,
    encode_moves,
    encode_positions,
    evaluate_positions,
    load_game,
    load_network,
)
from zugzero.config.schema import Architecture
from zugzero.networks.export import export_network
from zugzero.networks.family import create_batch_evaluator
from zugzero.networks.initialization import create_random_network
from zugzero.networks.loader import resolve_net
from zugzero.networks.network import save_net
from zugzero_games import load_task

CHESS, CONNECT4 = load_game("chess"), load_game("connect4")
NET_FACTORIES = {
    "shipped chess": lambda: resolve_net(CHESS),
    "shipped connect4": lambda: resolve_net(CONNECT4),
    "sparse, one value": lambda: create_sparse_net(CONNECT4, draw_head=False),
    "mlp": lambda: create_dense_net(CONNECT4, kind="mlp", history=2, draw_head=False),
    "chess resnet": lambda: create_dense_net(CHESS, kind="resnet", history=2),
    "muzero resnet": lambda: create_dense_net(CONNECT4, kind="resnet", dynamics=True, lstm=True),
}


def run_onnx_file(path, inputs):
    """Return the outputs by name, after checking that the model is standard ONNX."""
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert [opset.domain for opset in model.opset_import] == [""]
    if HAS_ONNX_RUNTIME:
        import onnxruntime

        outputs = onnxruntime.InferenceSession(path).run(None, inputs)
    else:
        outputs = ReferenceEvaluator(model).run(None, inputs)
    return {output.name: array for output, array in zip(model.graph.output, outputs, strict=True)}


@pytest.mark.parametrize("name", NET_FACTORIES)
def test_export_matches_the_engine_on_1000_positions(name, tmp_path, monkeypatch):
    net = NET_FACTORIES[name]()
    game, positions = net.game, generate_random_positions(net.game, 1000)
    inputs = encode_positions(game, positions, net)
    outputs = run_onnx_file(export_network(net, tmp_path / "net.onnx")[0], inputs)
    logits = outputs["policy_logits"]
    with torch.no_grad():
        torch_logits, _ = load_network(game, net)(*map(torch.from_numpy, inputs.values()))
    np.testing.assert_allclose(logits, torch_logits, atol=1e-3)

    if "observation" in inputs:
        actions = encode_moves(game, positions)
        logits = np.where(actions >= 0, np.take_along_axis(logits, actions, 1), -np.inf)
    if net.architecture.kind == "resnet":  # test_dense.py bounds the int8 backend's rounding
        monkeypatch.setitem(sys.modules, "onnxruntime", None)
    values, priors = evaluate_positions(game, positions, net)
    tolerance = 0.02 if net.architecture.kind == "sparse" else 1e-4  # the engine's is in int16
    assert values.std() > 2 * tolerance
    np.testing.assert_allclose(outputs["value"], values, atol=tolerance)
    np.testing.assert_allclose(torch.tensor(logits).softmax(1), priors, atol=tolerance)


@pytest.mark.parametrize("name", ["shipped chess", "mlp"])
def test_evaluate_positions_matches_the_search_root(name):
    net = NET_FACTORIES[name]()
    positions = generate_random_positions(net.game, 12)
    player = Player(net.game, net, hash_mb=1, config={"search": {"policy_temperature": 1}})
    evaluations = evaluate_positions(net.game, positions, net)
    for position, value, priors in zip(positions, *evaluations, strict=True):
        player.new_game()
        result = player.search(position, Limits(nodes=1))
        expected = {move.code: move.prior for move in result.moves}
        assert value == pytest.approx(result.value, abs=1e-3)
        actual = dict(zip(position.legal_moves, priors, strict=False))
        assert actual == pytest.approx(expected, abs=1e-3)


def test_finished_position_has_its_outcome_and_no_priors():
    values, priors = evaluate_positions("connect4", ["1212121", "111111"])
    assert values[0] == -1
    assert np.count_nonzero(priors, 1).tolist() == [0, 6]


@pytest.mark.parametrize("positions", ["44", [], [3], ["8"], generate_random_positions(CHESS, 1)])
def test_invalid_positions_are_rejected(positions):
    with pytest.raises(InputError):
        evaluate_positions("connect4", positions)


def test_exported_dynamics_decode_transformed_values(tmp_path, cli):
    task = load_task("gym:CartPole-v1")
    architecture = Architecture(kind="mlp", dynamics=True, bins=9, value_limit=100)
    net, rng = create_random_network(task, architecture, 0), np.random.default_rng(0)
    for name in "value_weight", "reward_weight":
        net.tensors[name][:] = rng.normal(0, 0.3, net.tensors[name].shape)
    save_net(net, tmp_path / "net")
    (paths,) = cli("export", task.name, "--net", tmp_path / "net", "--out", tmp_path / "a.onnx")
    observations, actions = rng.normal(size=(20, 4)).astype(np.float32), np.arange(20) % 2
    evaluator = create_batch_evaluator(net)
    expected = evaluator.run_initial_inference(observations)
    actual = run_onnx_file(paths["file"], {"observation": observations})
    np.testing.assert_allclose(actual["value"], expected.values, rtol=1e-3, atol=1e-3)
    expected = evaluator.run_recurrent_inference(expected.latents, actions)
    actual = run_onnx_file(paths["dynamics_file"], {"latent": actual["latent"], "action": actions})
    np.testing.assert_allclose(actual["reward"], expected.rewards, rtol=1e-3, atol=1e-3)
    np.testing.assert_allclose(actual["next_latent"], expected.latents, atol=1e-4)


def test_export_command(tmp_path, cli, run_failing_command):
    path = tmp_path / "net.onnx"
    assert cli("export", "connect4", "--out", path) == [{"file": str(path)}]
    metadata = {entry.key: entry.value for entry in onnx.load(path).metadata_props}
    assert set(json.loads(metadata["features"])) == set(resolve_net(CONNECT4).architecture.inputs)
    assert "must end in .onnx" in run_failing_command("export", "connect4", "--out", tmp_path)
    assert "No such" in run_failing_command("export", "connect4", "--out", tmp_path / "a/b.onnx")

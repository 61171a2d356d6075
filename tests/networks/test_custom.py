"""Users' torch modules and batched functions as nets."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

from helpers.networks import generate_random_positions
from zugzero import (
    InputError,
    Limits,
    Player,
    create_model_spec,
    encode_positions,
    evaluate_positions,
    load_game,
    load_network,
    train,
)
from zugzero.config.schema import Architecture
from zugzero.networks.initialization import create_random_network
from zugzero.networks.loader import load_net, resolve_net
from zugzero.networks.model import resolve_model
from zugzero.networks.network import find_net, save_net
from zugzero.training.checkpoint import RunDirectory

CONNECT4 = load_game("connect4")
MODEL_PATH = Path(__file__).with_name("custom_model.py")
SOURCE = MODEL_PATH.read_text()


def create_net(model, seed=0):
    return create_random_network(CONNECT4, Architecture(kind="custom"), seed, resolve_model(model))


@pytest.fixture(scope="module")
def net_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("custom") / "net.safetensors"
    save_net(create_net(MODEL_PATH, seed=3), path)
    return path


@pytest.fixture
def edit_model(tmp_path):
    """Return a function that writes the model file with one replacement, and returns its path."""

    def write_model(old, new):
        assert old in SOURCE
        (tmp_path / "edited.py").write_text(SOURCE.replace(old, new))
        return tmp_path / "edited.py"

    return write_model


def test_net_file_round_trip_names_no_code(net_path):
    expected, actual = create_net(MODEL_PATH, seed=3), load_net(CONNECT4, net_path, MODEL_PATH)
    np.testing.assert_equal(actual.tensors, expected.tensors)
    assert actual.tensors["model.large_integer"].item() == 2**53 + 1
    assert b"custom_model" not in net_path.read_bytes()


def test_seed_determines_weights_and_preserves_global_rng():
    state = torch.get_rng_state()
    weights = [create_net(MODEL_PATH, seed).tensors["model.hidden.weight"] for seed in (0, 1)]
    assert not np.array_equal(*weights)
    assert torch.equal(state, torch.get_rng_state())


def test_every_form_of_a_model_searches_identically(net_path):
    module = load_network(CONNECT4, net_path, model=MODEL_PATH)

    @torch.no_grad()
    def evaluate_batch(observations):
        logits, values = module(torch.from_numpy(observations))
        return logits, values.tanh()

    players = [
        Player(CONNECT4, net_path, model=MODEL_PATH, hash_mb=1),
        Player(CONNECT4, net_path, model=type(module), hash_mb=1),
        Player(CONNECT4, module, hash_mb=1),
        Player(CONNECT4, model=module, hash_mb=1),
        Player(CONNECT4, evaluate_batch, hash_mb=1),
    ]
    first, *others = (player.search("44", Limits(nodes=200)) for player in players)
    for result in others:
        assert [move.visits for move in result.moves] == [move.visits for move in first.moves]
        assert result.value == pytest.approx(first.value, abs=1e-5)


def test_engine_computes_the_modules_outputs(net_path):
    positions = generate_random_positions(CONNECT4, 5)
    observations = encode_positions(CONNECT4, positions)["observation"]
    assert observations.shape[1:] == create_model_spec(CONNECT4).observation_shape == (4, 6, 7)
    assert observations[:, 2:].sum((1, 2, 3)).tolist() == [0, 1, 2, 3, 4]
    module = load_network(CONNECT4, net_path, model=MODEL_PATH).requires_grad_(False)
    logits, value_logits = module(torch.from_numpy(observations))
    values, priors = evaluate_positions(CONNECT4, positions, net_path, model=MODEL_PATH)
    np.testing.assert_allclose(values, value_logits[:, 0].tanh(), atol=1e-5)
    np.testing.assert_allclose(priors, logits.softmax(1), atol=1e-5)


def test_memory_format_does_not_change_outputs(net_path, edit_model):
    """The model file's `view` excludes channels_last. With `reshape`, the signature is the same."""
    modules = [
        load_network(CONNECT4, net_path, model=path)
        for path in (MODEL_PATH, edit_model(".view(", ".reshape("))
    ]
    assert [module.convolution.weight.is_contiguous() for module in modules] == [True, False]
    expected, actual = (evaluate_positions(CONNECT4, ["4453"], module) for module in modules)
    np.testing.assert_allclose(actual.priors, expected.priors, atol=1e-5)
    assert resolve_net(CONNECT4, modules[1]).tensors["model.norm.num_batches_tracked"] == 0


def test_model_file_is_pickled_with_its_source(edit_model):
    path = edit_model("import torch\n", "import torch  # a copy\n")
    data = pickle.dumps(resolve_model(path))
    path.unlink()
    assert isinstance(pickle.loads(data)(create_model_spec(CONNECT4)), nn.Module)


def test_model_file_may_have_a_bom_and_import_siblings(net_path, tmp_path):
    (tmp_path / "sibling_layers.py").write_text(SOURCE)
    (tmp_path / "Model.PY").write_bytes(b"\xef\xbb\xbffrom sibling_layers import create_model\r\n")
    assert load_net(CONNECT4, net_path, tmp_path / "Model.PY").tensors["signature"].any()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("spec.action_count", "8", r"policy logits \[5, 7\] .* got \[5, 8\] and \[5, 1\]"),
        ("self.value(x)", "self.value(x)[:, 0]", r"\[5, 1\] or \[5, 3\], got \[5, 7\] and \[5\]"),
        (", self.value(x)", "", "got one Tensor"),
        ("self.value(x)", "self.value(x), *[x] * self.training", r"got \(Tensor, Tensor, Tensor\)"),
        ("nn.LazyLinear(32)", "nn.Linear(9, 32)", r"edited.py, line 27: RuntimeError: .*mat1"),
        ("return Network(spec)", "Network(spec)", "must return a torch.nn.Module, got NoneType"),
        ("def create_model", "def build_model", r"must define create_model\(spec\)"),
        ("import torch\n", "import torch)\n", "edited.py, line 3: unmatched"),
        ("    def forward", "    @torch.no_grad()\n    def forward", "no trainable parameter"),
        ("torch.ones(2)", "torch.ones(2) / 0", "model.unused must be finite"),
    ],
)
def test_invalid_model_is_explained(edit_model, old, new, message):
    with pytest.raises(InputError, match=message):
        create_net(edit_model(old, new))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("32", "48", r"model.frozen has shape \[32\], expected \[48\]"),
        ("self.unused", "self.spare", "model.spare is missing"),
        ("self.unused =", "_ =", "'model.unused' is unexpected"),
        ("floor).relu()", "floor).tanh()", "a different function"),
    ],
)
def test_mismatched_model_is_rejected(net_path, edit_model, old, new, message):
    with pytest.raises(InputError, match=f"does not match .*edited.py: .*{message}"):
        Player(CONNECT4, net_path, model=edit_model(old, new))


def test_missing_or_superfluous_model_is_rejected(net_path):
    shipped_path = find_net(CONNECT4, "default")
    for net, model, message in [
        (net_path, None, "was trained with --model"),
        (net_path, "absent.py", "no model file at absent.py"),
        (net_path, net_path, "must be Python source"),
        (net_path, 3, "got int"),
        (shipped_path, MODEL_PATH, "is a built-in sparse net"),
        ("default", MODEL_PATH, "holds no weights"),
        ("rollout", MODEL_PATH, "uses no net"),
    ]:
        with pytest.raises(InputError, match=message):
            Player(CONNECT4, net, model=model)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: (np.zeros((len(x), 6)), np.zeros(len(x))), r"logits \[1, 7\] .* got \[1, 6\]"),
        (lambda x: (np.zeros((len(x), 7)), np.full(len(x), 2)), r"values in \[-1, 1\]"),
        (lambda x: (np.full((len(x), 7), np.nan), np.zeros(len(x))), "no NaN"),
        (lambda x: None, "two arrays"),
    ],
)
def test_invalid_function_is_explained(function, message):
    with pytest.raises(InputError, match=message):
        Player(CONNECT4, function, hash_mb=1).search("4", Limits(nodes=10))


def test_run_resumes_and_plays_through_the_commands(tmp_path, cli, run_failing_command, edit_model):
    run, training = tmp_path / "run", {"batch_size": 32, "network_update_interval": 2}
    config = {"training": training, "selfplay": {"simulations": 4}}
    train("connect4", run, model=MODEL_PATH, steps=6, threads=1, config=config)
    arguments = "train", "connect4", "--out", run, "--steps", 4, "--threads", 1
    assert "--model" in run_failing_command(*arguments)
    assert "does not match" in run_failing_command(*arguments, "--model", edit_model("32", "48"))
    assert cli(*arguments, "--model", MODEL_PATH)[-1]["steps"] == 10

    _, weights, _, optimizer_state = RunDirectory(run).load()
    assert optimizer_state["step.model.norm.weight"] == 10
    assert weights["model.norm.num_batches_tracked"] == 10
    net, initial = load_net(CONNECT4, find_net(CONNECT4, run), MODEL_PATH), create_net(MODEL_PATH)
    unchanged = {
        name for name, x in net.tensors.items() if np.array_equal(x, initial.tensors[name])
    }
    constants = "frozen", "unused", "permutation", "large_integer", "is_kept"
    assert unchanged == {"signature", *(f"model.{name}" for name in constants)}
    assert b"custom_model" not in find_net(CONNECT4, run).read_bytes()

    options = "--net", run, "--model", MODEL_PATH, "--nodes", 100
    assert cli("analyse", "connect4", "121212", *options)[0]["best"] == "1"
    player = f"{run},model={MODEL_PATH},nodes=20"
    result = cli("match", "connect4", player, "random", "--games", 2)[-1]
    assert result["wins"] + result["draws"] + result["losses"] == 2
    onnx_path = tmp_path / "net.onnx"
    assert "torch.onnx" in run_failing_command(
        "export", "connect4", "--net", run, "--out", onnx_path
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "must return policy logits"),
        (["--algorithm", "muzero"], "--algorithm alphazero"),
        (["--network", "resnet"], "--network resnet"),
    ],
)
def test_train_rejects_a_model_before_creating_the_run(
    tmp_path, run_failing_command, edit_model, options, message
):
    run, model = tmp_path / "run", edit_model("spec.action_count", "8")
    assert message in run_failing_command(
        "train", "connect4", "--out", run, "--model", model, *options
    )
    assert not run.exists()

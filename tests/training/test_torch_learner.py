"""The torch learner: its optimizers, its shards, and its CUDA graph."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import gymnasium
import numpy as np
import pytest
import torch
from torch import nn
from torch.utils._python_dispatch import TorchDispatchMode

from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.networks.devices import _may_have_cuda
from zugzero.networks.initialization import create_random_network
from zugzero.networks.network import Net
from zugzero.selfplay.trajectories import Trajectories
from zugzero.training import devices
from zugzero.training.captured_step import StaticInputs
from zugzero.training.checkpoint import RunDirectory
from zugzero.training.learner_factory import create_learner
from zugzero.training.losses import compute_alphazero_losses, compute_muzero_losses, unroll_dynamics
from zugzero.training.muon import Muon, orthogonalize
from zugzero.training.muzero_batches import MuZeroBatchBuilder
from zugzero.training.prefetch import create_batch_builder
from zugzero.training.replay import ReplayBuffer
from zugzero.training.team import ThreadTeam
from zugzero.training.tensor_batches import MuZeroTensors, flatten_batch, unflatten_alphazero_batch
from zugzero.training.torch_learner import TorchLearner
from zugzero_games import InputError, load_task
from zugzero_games.environment import Environment
from zugzero_games.position import Position

STORED_DIRECTORY = Path(__file__).parents[1] / "stored" / "1"
BATCH_SIZE = 100
NETWORKS = [("sparse", False), ("resnet", False), ("mlp", True), ("resnet", True)]
requires_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


def create_random_trajectories(game, game_count, rng):
    """Return random games whose policy targets are the played moves."""
    lengths, moves = [], []
    for _ in range(game_count):
        position, first = Position.start(game), len(moves)
        while position.outcome is None and position.ply < 60:
            moves.append(rng.choice(position.legal_moves))
            position = position.play(int(moves[-1]))
        lengths.append(len(moves) - first)
    codes, results = np.array(moves, np.uint16), -np.ones(game_count, np.float32)
    values = rng.uniform(-1, 1, len(codes)).astype(np.float32)
    weights = np.full((len(codes), 1), 50_000, np.uint16)
    return Trajectories(
        np.array(lengths, np.int32), results, codes, values, codes[:, None], weights
    )


def create_fixture(kind, has_dynamics, game_name="connect4", model=None, **training):
    """Return a net with no zero weight, its training settings, and a function that samples."""
    game, rng = load_task(game_name), np.random.default_rng(0)
    training = {"batch_size": BATCH_SIZE, "replay_capacity": 1000} | training
    config = apply_overrides(
        get_default_config(game_name, kind, has_dynamics),
        {"network": {"width": 32, "blocks": 1}, "training": training},
    )
    net = create_random_network(game, config.network, 0, model)
    for tensor in net.tensors.values():
        if tensor.ndim > 1:
            tensor += rng.normal(0, 0.02, tensor.shape)
    replay = ReplayBuffer(net.encoder, config)
    replay.add(create_random_trajectories(game, 12, rng))

    def iterate_batches(count):
        builder, rng = create_batch_builder(replay, net, config), np.random.default_rng(1)
        return (builder.sample_batch(rng) for _ in range(count))

    return net, config.training, iterate_batches


def take_steps(learner, batches, team=None):
    """The learning rate changes at each step, which a captured graph must follow."""
    return [
        learner.step(batch, 0.001 * (1 + index % 3), 0.5, team or ThreadTeam())
        for index, batch in enumerate(batches)
    ]


def assert_same_updates(net, learner, reference, tolerance):
    weights, expected = (x.export_weights(ThreadTeam()) for x in (learner, reference))
    for name, tensor in expected.items():
        update_norm = np.linalg.norm(tensor - net.tensors[name])
        assert np.linalg.norm(weights[name] - tensor) <= tolerance * update_norm + 1e-6, name


@pytest.fixture(autouse=True)
def use_float32(monkeypatch):
    monkeypatch.setattr("zugzero.training.torch_learner._has_bfloat16", lambda _: False)
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def test_orthogonalization_equalizes_singular_values():
    matrices = np.random.default_rng(0).normal(size=(2, 64, 32)) * np.geomspace(1, 20, 32)
    matrices[1] *= 1000
    values = torch.linalg.svdvals(orthogonalize(torch.tensor(matrices), torch.float32))
    assert 0.6 < values.min() < values.max() < 1.25


@pytest.mark.parametrize("rank", [0, 1, 5, 32])
def test_a_wide_matrix_gets_the_polynomial_of_its_singular_values(rank):
    rng = np.random.default_rng(0)
    matrix = (
        rng.normal(size=(32, rank)) * np.geomspace(1, 1e-4, rank) @ rng.normal(size=(rank, 300))
    )
    left, values, right = np.linalg.svd(matrix / (np.linalg.norm(matrix) + 1e-7), False)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    actual = orthogonalize(torch.tensor(matrix)[None], torch.float32)[0]
    assert np.linalg.norm(actual.numpy() - left * values @ right, 2) < 0.02


def test_muon_matches_torchs_on_matrices():
    rng = np.random.default_rng(0)
    initial = [rng.normal(size=shape) for shape in [(32, 64), (48, 32), (32, 64)]]
    actual, expected = ([torch.tensor(x, dtype=torch.float32) for x in initial] for _ in range(2))
    optimizers = [
        Muon(actual, torch.tensor(0.1), 0.2, torch.float32),
        # Torch scales its update to an RMS of 0.2, and ours to 0.4.
        torch.optim.Muon(expected, 0.2, 0.1, adjust_lr_fn="match_rms_adamw"),
    ]
    for _ in range(3):
        for tensor, reference in zip(actual, expected, strict=True):
            tensor.grad = torch.tensor(rng.normal(size=tensor.shape), dtype=torch.float32)
            reference.grad = tensor.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for tensor, reference, start in zip(actual, expected, initial, strict=True):
        assert (tensor - reference).norm() < 0.03 * np.linalg.norm(reference.numpy() - start)


def test_each_dynamics_step_halves_the_gradient():
    class IdentityDynamics:
        def compute_initial_latent(self, observations):
            return (observations,)

        def compute_next_latent(self, latent, _actions):
            return latent

    observation = torch.ones(1, requires_grad=True)
    states = unroll_dynamics(IdentityDynamics(), observation, torch.zeros(3, 1))
    gradients = [torch.autograd.grad(state, observation, retain_graph=True) for state in states]
    assert [gradient.item() for (gradient,) in gradients] == [1, 1, 0.5, 0.25]


def test_extra_turns_are_learned_only_for_played_moves():
    game, rng = load_task("connect4"), np.random.default_rng(0)
    config = apply_overrides(
        get_default_config("connect4", "mlp", True), {"training": {"replay_capacity": 1000}}
    )
    net = create_random_network(game, config.network, 0)
    module, replay = (
        TorchLearner(net, config.training, {}).module,
        ReplayBuffer(net.encoder, config),
    )
    replay.add(create_random_trajectories(game, 1, rng))
    rows = np.array([replay.row_count - 4])  # three moves before the end
    replay.ring.signs[rows + 1] = 1
    batch = MuZeroBatchBuilder(replay, config).build_batch(rows, 0 * rows, np.ones(1, "f"), rng)
    tensors, logits = MuZeroTensors(*flatten_batch(batch)), torch.zeros(5, 1, requires_grad=True)
    module.predict_extra_turn = lambda _: logits
    compute_muzero_losses(module, tensors).sum().backward()
    assert (5 * logits.grad[:, 0]).tolist() == pytest.approx([0.5, -0.5, 0.5, 0, 0])


class IrregularModel(nn.Module):
    """Has each kind of parameter and buffer that a built-in net lacks."""

    def __init__(self, spec):
        super().__init__()
        self.stem = nn.Sequential(nn.Flatten(), nn.LazyLinear(32), nn.BatchNorm1d(32), nn.Dropout())
        self.first, self.tied = nn.Linear(32, 32), nn.Linear(32, 32)
        self.tied.weight = self.first.weight
        self.frozen, self.unused = nn.Linear(32, 32).requires_grad_(False), nn.Linear(32, 32)
        self.embedding, self.recurrent = nn.Embedding(3, 32, sparse=True), nn.GRU(32, 32)
        self.head = nn.utils.parametrizations.weight_norm(nn.Linear(32, spec.action_count + 1))
        self.scale = nn.Parameter(torch.tensor(1.0))

    def forward(self, planes):
        x = self.stem(planes) + self.embedding(planes[:, 2, 0, 0].long())
        x = self.recurrent(self.frozen(self.tied(self.first(x).relu()))[None])[0][0]
        outputs = self.head(x) * self.scale
        return outputs[:, 1:], outputs[:, :1]


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_cuda)])
def test_a_users_model_trains_all_its_used_parameters(device, optimizer):
    net, settings, iterate_batches = create_fixture(
        "custom", False, model=IrregularModel, optimiser=optimizer
    )
    learner, team = TorchLearner(net, settings, {}, None, device), ThreadTeam()
    team.size = learner.max_threads = 2  # with no helper, the caller computes both shards
    take_steps(learner, iterate_batches(2), team)
    weights = learner.export_weights(team)
    unchanged = {name for name in weights if np.array_equal(weights[name], net.tensors[name])}
    layers = [f"model.{layer}.{x}" for layer in ("frozen", "unused") for x in ("weight", "bias")]
    assert unchanged == {"signature", *layers}
    assert weights["model.stem.2.num_batches_tracked"] == 2
    for replica in learner._replicas:
        assert list(map(id, replica.parameters())) == list(map(id, learner.module.parameters()))
    state = learner.export_optimizer_state()
    np.testing.assert_equal(TorchLearner(net, settings, state).export_optimizer_state(), state)


def test_dropout_is_reproducible_and_keeps_the_callers_generator():
    net, settings, iterate_batches = create_fixture("custom", False, model=IrregularModel)
    losses = []
    for seed in 1, 2:
        expected_state = torch.manual_seed(seed).get_state()
        losses.append(take_steps(TorchLearner(net, settings, {}), iterate_batches(2)))
        assert torch.equal(torch.get_rng_state(), expected_state)
    assert losses[0] == losses[1]


class FloatGrid(gymnasium.Env):
    action_space = gymnasium.spaces.Discrete(2)
    observation_space = gymnasium.spaces.Box(-1000, 1000, (2, 3))


@pytest.mark.parametrize("name", ["run", "task-run", "float-image-run"])
def test_a_stored_run_keeps_its_optimizer_state(name):
    state, weights, _, optimizer_state = RunDirectory(STORED_DIRECTORY / name).load()
    task = Environment(FloatGrid) if name == "float-image-run" else load_task(state.game)
    net = Net(task, state.config.network, weights, state.parent_provenance)
    assert any(np.any(tensor) for tensor in optimizer_state.values())
    for create in create_learner, TorchLearner:
        learner = create(net, state.config.training, optimizer_state, None)
        np.testing.assert_equal(learner.export_optimizer_state(), optimizer_state)


@pytest.mark.parametrize("optimizer", ["muon", "adamw", "sgd"])
def test_a_restored_learner_continues_exactly(optimizer):
    net, settings, iterate_batches = create_fixture("resnet", True, optimiser=optimizer)
    learner = TorchLearner(net, settings, {})
    take_steps(learner, iterate_batches(2))
    saved = Net(net.game, net.architecture, learner.export_weights(ThreadTeam()), net.provenance)
    optimizer_state = learner.export_optimizer_state()
    assert ("momentum_buffer.tower_0a_weight" in optimizer_state) == (optimizer != "adamw")
    assert ("exp_avg.policy_weight" in optimizer_state) == (optimizer != "sgd")
    expected_losses = take_steps(learner, iterate_batches(2))
    restored = TorchLearner(saved, settings, optimizer_state)
    assert take_steps(restored, iterate_batches(2)) == expected_losses


@pytest.mark.parametrize("has_dynamics", [False, True])
def test_shards_sum_to_the_whole_batch(has_dynamics):
    net, settings, iterate_batches = create_fixture("mlp", has_dynamics, optimiser="sgd")
    whole, sharded = (TorchLearner(net, settings, {}) for _ in range(2))
    sharded.max_threads = 3
    expected_losses = take_steps(whole, iterate_batches(10))
    with ThreadPoolExecutor(3) as executor:
        team = SimpleNamespace(size=3, map=lambda *arguments: list(executor.map(*arguments)))
        losses = take_steps(sharded, iterate_batches(10), team)
    assert len(sharded._replicas) == 3
    np.testing.assert_allclose(losses, expected_losses, rtol=1e-5)
    assert_same_updates(net, sharded, whole, 1e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=requires_cuda)])
@pytest.mark.parametrize("has_dynamics", [False, True])
def test_mixed_precision_approximates_float32(monkeypatch, has_dynamics, device):
    net, settings, iterate_batches = create_fixture("mlp", has_dynamics)
    reference = TorchLearner(net, settings, {}, None, device)
    monkeypatch.setattr("zugzero.training.torch_learner._has_bfloat16", lambda _: True)
    learner = TorchLearner(net, settings, {}, None, device)
    expected_losses, losses = (take_steps(x, iterate_batches(5)) for x in (reference, learner))
    assert losses != expected_losses
    np.testing.assert_allclose(losses, expected_losses, rtol=0.02)


@pytest.mark.parametrize("game_name", ["connect4", "chess"])
def test_padded_matrix_products_match_embedding_bag(game_name):
    net, settings, iterate_batches = create_fixture("sparse", False, game_name)
    module, static = TorchLearner(net, settings, {}).module, StaticInputs(torch.device("cpu"))
    tensors = flatten_batch(next(iterate_batches(1)))
    narrower = [x[:, :1] if x.ndim > 1 else x for x in tensors]
    wider = [torch.cat([x, x[:, :1]], 1) if x.ndim > 1 else x for x in tensors]
    loaded = [static.load_tensors(x) for x in (narrower, wider, tensors)]
    assert loaded == [True, True, False]
    assert static.tensors[0].shape[1] > tensors[0].shape[1]

    def differentiate(inputs):
        losses = compute_alphazero_losses(module, unflatten_alphazero_batch(inputs), 10.0)
        return losses, torch.autograd.grad(losses.sum(), list(module.parameters()))

    expected = differentiate(tensors)
    module.bag_device_types = set()
    torch.testing.assert_close(differentiate(static.tensors), expected)


@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
@pytest.mark.parametrize(("kind", "has_dynamics"), NETWORKS)
def test_a_step_has_no_operation_that_a_graph_cannot_capture(kind, has_dynamics, optimizer):
    class OperationRecorder(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            operations.add(operation)
            return operation(*args, **kwargs or {})

    net, settings, iterate_batches = create_fixture(kind, has_dynamics, optimiser=optimizer)
    learner, operations = TorchLearner(net, settings, {}), set()
    learner.module.bag_device_types = set()
    inputs = [torch.full((4,), 0.001), *flatten_batch(next(iterate_batches(1)))]
    with OperationRecorder():
        learner._step_on_accelerator(inputs)
    assert any("_fused_" in str(operation) for operation in operations)
    synchronizing = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    assert not [operation for operation in operations if synchronizing & set(operation.tags)]
    assert torch.ops.aten.lift_fresh.default not in operations  # a tensor of host data


@requires_cuda
@pytest.mark.parametrize("optimizer", ["muon", "sgd"])
@pytest.mark.parametrize("is_captured", [True, False])
@pytest.mark.parametrize(
    "arguments", [*NETWORKS, ("sparse", False, "chess"), ("resnet", False, "chess")]
)
def test_cuda_steps_match_the_cpu(arguments, is_captured, optimizer):
    net, settings, iterate_batches = create_fixture(*arguments, optimiser=optimizer)
    reference, learner = (TorchLearner(net, settings, {}, None, x) for x in ("cpu", "cuda"))
    if not is_captured:
        learner._captured_step = None
    expected_losses, losses = (take_steps(x, iterate_batches(12)) for x in (reference, learner))
    for step, step_losses in enumerate(losses):  # a graph reports its losses two steps late
        recent = expected_losses[max(step - 2 * is_captured, 0) : step + 1]
        assert any(np.allclose(step_losses, candidate, rtol=0.01) for candidate in recent)
    assert_same_updates(net, learner, reference, 0.15)
    assert learner.export_optimizer_state().keys() == reference.export_optimizer_state().keys()


def test_a_machine_without_a_gpu_driver_is_detected_without_torch(monkeypatch):
    if _may_have_cuda() or sys.platform == "darwin":
        pytest.skip("needs a machine without a GPU driver")
    assert not torch.cuda.is_available()
    net, settings, _ = create_fixture("sparse", False)
    monkeypatch.setitem(sys.modules, "torch", None)  # so that an import fails
    assert create_learner(net, settings, {}, None).device == "cpu"


@pytest.mark.parametrize("name", ["tpu", "", "cuda:-1", "cuda:999", "cpu:0", "mps:1"])
def test_an_invalid_device_is_rejected(name):
    with pytest.raises(InputError, match=r"^(unknown device|device \S+ is not available)"):
        devices.parse_device(name)


@pytest.mark.parametrize(
    ("kind", "present", "expected"),
    [
        ("sparse", "cuda", "cuda"),
        ("sparse", "mps", "cpu"),
        ("mlp", "cuda", "cuda"),
        ("mlp", "mps", "cpu"),
        ("resnet", "mps", "mps"),
        ("resnet", None, "cpu"),
    ],
)
def test_the_default_device_suits_the_net(monkeypatch, kind, present, expected):
    monkeypatch.setattr(devices, "count_devices", lambda device_type: device_type == present)
    net = create_random_network(load_task("connect4"), get_default_config("", kind).network, 0)
    assert devices.select_device(net.architecture) == expected
    assert devices.select_device(net.architecture, " CPU") == "cpu"

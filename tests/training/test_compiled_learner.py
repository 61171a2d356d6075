"""The compiled learner against torch's autograd and optimizers."""

import functools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest
from msgspec.structs import replace

from helpers.networks import create_sparse_net
from zugzero import load_game
from zugzero.config.loader import apply_overrides, get_default_config
from zugzero.networks.family import get_family
from zugzero.networks.sparse.module import SparseModule
from zugzero.selfplay.worker import create_worker
from zugzero.training import losses
from zugzero.training.batches import AlphaZeroBatchBuilder
from zugzero.training.compiled.learner import CompiledLearner
from zugzero.training.prefetch import BatchPrefetcher
from zugzero.training.replay import ReplayBuffer
from zugzero.training.team import ThreadTeam
from zugzero.training.torch_learner import TorchLearner

BATCH_SIZE = 150  # not a multiple of any tile


def create_fixture(game_name, training=None, **sizes):
    """Return a network, its settings, and a replay of its games."""
    net = create_sparse_net(load_game(game_name), **sizes)
    changes = {"batch_size": BATCH_SIZE, "replay_capacity": 1000, "value_weight": 0.7}
    config = apply_overrides(
        replace(get_default_config(game_name), network=net.architecture),
        {"training": changes | (training or {}), "selfplay": {"simulations": 8, "policy_top_k": 3}},
    )
    network, replay = (
        get_family(net.architecture).create_inference_network(net),
        ReplayBuffer(net.encoder, config),
    )
    worker = create_worker(net, network, config.selfplay, np.random.SeedSequence(0))
    replay.add(worker.play(network, []).trajectories)
    return net, config, replay


def take_steps(learner, net, replay, team=None, step_count=3):
    builder, rng = AlphaZeroBatchBuilder(replay, net, BATCH_SIZE), np.random.default_rng(0)
    team = team or ThreadTeam()
    return [learner.step(builder.sample_batch(rng), 0.003, 0.5, team) for _ in range(step_count)]


def assert_same_updates(net, learner, reference):
    """Moments agree closely. Adam amplifies rounding errors where a gradient is exactly 0."""
    moments, expected = learner.export_optimizer_state(), reference.export_optimizer_state()
    for name, moment in expected.items():
        error = np.linalg.norm(moments[name] - moment)
        assert error <= 1e-3 * np.linalg.norm(moment) + 1e-7, name
    weights, expected = learner.export_weights(ThreadTeam()), reference.export_weights(ThreadTeam())
    assert weights.keys() == expected.keys()
    for name, tensor in expected.items():
        update_norm = np.linalg.norm(tensor - net.tensors[name])
        assert np.linalg.norm(weights[name] - tensor) <= 0.05 * update_norm + 1e-5, name


@pytest.mark.parametrize(
    ("game_name", "training", "sizes"),
    [
        ("chess", {"value_embedding_weight_decay": 2.0}, {"hidden_width": 32}),
        ("connect4", {"priority_alpha": 1.0}, {"value_width": 48, "draw_head": False}),
        ("connect4", {"optimiser": "sgd", "learning_rate": 0.1}, {"policy_width": 48}),
    ],
)
def test_compiled_steps_match_torch_and_share_its_optimizer_state(game_name, training, sizes):
    net, config, replay = create_fixture(game_name, training, **sizes)
    compiled, reference = (cls(net, config.training, {}) for cls in (CompiledLearner, TorchLearner))
    expected_losses = take_steps(reference, net, replay)
    np.testing.assert_allclose(take_steps(compiled, net, replay), expected_losses, rtol=1e-3)
    assert_same_updates(net, compiled, reference)

    states = compiled.export_optimizer_state(), reference.export_optimizer_state()
    assert states[0].keys() == states[1].keys()
    compiled = CompiledLearner(net, config.training, states[1])
    reference = TorchLearner(net, config.training, states[0])
    for learner in compiled, reference:
        take_steps(learner, net, replay, step_count=1)
    assert_same_updates(net, compiled, reference)


@pytest.mark.parametrize("stage", ["supervised", "regression", "policy_gradient"])
def test_a_custom_objective_matches_torch(stage):
    net, config, replay = create_fixture("connect4")
    objective = getattr(losses, f"compute_{stage}_losses")
    if stage == "policy_gradient":
        objective = functools.partial(objective, SparseModule(net))
    learners = [cls(net, config.training, {}, objective) for cls in (CompiledLearner, TorchLearner)]
    for learner in learners:
        take_steps(learner, net, replay)
    assert_same_updates(net, *learners)


def test_only_the_value_embedding_gets_its_extra_decay():
    weights = []
    for decay in 0.0, 100 / 15:
        net, config, replay = create_fixture("connect4", {"value_embedding_weight_decay": decay})
        learner = CompiledLearner(net, config.training, {})
        take_steps(learner, net, replay, step_count=1)
        weights.append(learner.export_weights(ThreadTeam()))
    for name, tensor in net.tensors.items():
        expected = 0.02 * tensor * name.startswith("value.")
        np.testing.assert_allclose(weights[0][name] - weights[1][name], expected, atol=1e-6)


@contextmanager
def run_helpers(team, count, do_background_work=lambda: False):
    stop = threading.Event()
    with ThreadPoolExecutor(count) as executor:
        arguments = lambda: 1 if stop.is_set() else 1 + count, do_background_work
        jobs = [executor.submit(team.assist, *arguments) for _ in range(count)]
        try:
            while team.size <= count:
                stop.wait(0.001)
            yield
        finally:
            stop.set()
    for job in jobs:
        job.result()


def test_a_team_runs_a_job_on_every_thread():
    team, barrier = ThreadTeam(), threading.Barrier(4, timeout=60)
    with run_helpers(team, 3):
        assert sorted(team.map(lambda _: barrier.wait(), range(4))) == [0, 1, 2, 3]
        with pytest.raises(ZeroDivisionError):
            team.map(lambda divisor: 1 / divisor, [2, 1, 0, 3])
    assert team.size == 1


def test_a_step_does_not_depend_on_the_number_of_threads():
    net, config, replay = create_fixture("connect4")
    alone, shared = (CompiledLearner(net, config.training, {}) for _ in range(2))
    expected_losses, team = take_steps(alone, net, replay, step_count=30), ThreadTeam()
    with run_helpers(team, 3):
        assert take_steps(shared, net, replay, team, step_count=30) == expected_losses
        weights = shared.export_weights(team)
    np.testing.assert_equal(weights, alone.export_weights(ThreadTeam()))


def test_prefetched_batches_do_not_overwrite_the_one_in_use():
    net, config, replay = create_fixture("connect4")
    prefetcher = BatchPrefetcher(replay, net, config, np.random.SeedSequence(0))
    for _ in range(5):
        batch = prefetcher.take_batch()
        expected = [array.copy() for array in (*batch.inputs, batch.policies)]
        assert 1 <= sum(prefetcher.prefetch_batch(3) for _ in range(5)) <= 3
        np.testing.assert_equal([*batch.inputs, batch.policies], expected)

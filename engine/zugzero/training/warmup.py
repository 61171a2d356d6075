"""Compilation before the training clock starts."""

import numpy as np

from zugzero.config.loader import apply_overrides
from zugzero.config.schema import Config
from zugzero.networks.network import Net
from zugzero.selfplay.worker import InferenceNetwork, create_worker
from zugzero.training.learner_factory import create_learner
from zugzero.training.prefetch import create_batch_builder
from zugzero.training.replay import ReplayBuffer
from zugzero.training.team import ThreadTeam

_JIT_WARMUP_OVERRIDES = {
    "selfplay": {"simulations": 2, "batch": 1},
    "training": {"replay_capacity": 1000},
}


def warm_up_kernels(
    net: Net, inference_network: InferenceNetwork, config: Config, device: str | None
) -> None:
    """Run self-play and one learner step on throwaway state.

    The step has the full `batch_size`, so a lack of memory shows before anything is saved.
    """
    config, team = apply_overrides(config, _JIT_WARMUP_OVERRIDES), ThreadTeam()
    replay = ReplayBuffer(net.encoder, config)
    worker = create_worker(net, inference_network, config.selfplay, np.random.SeedSequence(0))
    while not replay.position_count:
        if trajectories := worker.play(inference_network, []).trajectories:
            replay.add(trajectories)
    batch = create_batch_builder(replay, net, config).sample_batch(np.random.default_rng(0))
    learner = create_learner(net, config.training, {}, None, device)
    learner.step(batch, 0.0, 1.0, team)
    learner.export_weights(team)

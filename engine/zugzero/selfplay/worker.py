"""The interface of a self-play worker, and the choice of one for a net."""

from collections.abc import Sequence
from typing import Protocol, cast

import numpy as np

from zugzero.config.schema import SelfPlaySettings
from zugzero.networks.evaluators import InferenceNetwork as InferenceNetwork
from zugzero.networks.network import Net
from zugzero.search.batch_evaluator import BatchEvaluator
from zugzero.selfplay.batched import BatchedSelfPlayWorker
from zugzero.selfplay.inline import InlineSelfPlayWorker
from zugzero.selfplay.reanalysis import ReanalysisSource
from zugzero.selfplay.trajectories import SelfPlayResult


class SelfPlayWorker(Protocol):
    """One thread's self-play. Every network passed to it must have the same architecture."""

    def play(
        self, net: InferenceNetwork, past: Sequence[InferenceNetwork], simulation_count: int = 0
    ) -> SelfPlayResult:
        """Play for a fraction of a second, and return the episodes that have finished.

        `past` holds the opponents for `past_opponent_fraction`. A nonzero `simulation_count`
        replaces the setting `simulations`.
        """


def create_worker(
    net: Net,
    inference_network: InferenceNetwork,
    settings: SelfPlaySettings,
    seed: np.random.SeedSequence,
    replay: ReanalysisSource | None = None,
    game_count: int | None = None,
    thread_count: int = 1,
) -> SelfPlayWorker:
    """Return a worker for networks like `inference_network`, which was created from `net`.

    Without `replay`, MuZero does not reanalyse. With `game_count`, the worker plays exactly that
    many board games and then returns empty results. `thread_count` workers share the device.
    """
    worker: object
    if isinstance(inference_network, BatchEvaluator):
        worker = BatchedSelfPlayWorker(
            inference_network, settings, seed, replay, game_count, thread_count
        )
    else:
        worker = InlineSelfPlayWorker(net.rules, settings, seed, game_count)
    return cast(SelfPlayWorker, worker)

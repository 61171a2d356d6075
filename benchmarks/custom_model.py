"""Self-play speed of the built-in ResNet, and of a copy written as a user's model.

python benchmarks/custom_model.py [GAME]

Both run on torch, on a GPU if there is one, with random weights and the ResNet's default settings.
"""

import statistics
import sys
import time

import numpy as np
from msgspec.structs import replace
from torch import nn

from zugzero import load_game
from zugzero.config.loader import get_default_config
from zugzero.networks.family import create_batch_evaluator
from zugzero.networks.initialization import create_random_network
from zugzero.selfplay.worker import create_worker

ROUND_COUNT = 15
HEAD_CHANNELS = 4

sys.modules["onnxruntime"] = None  # so that the built-in net runs on torch too
game = load_game(sys.argv[1] if sys.argv[1:] else "connect4")
config = get_default_config(game.name, "resnet")
width, block_count = config.network.width, config.network.blocks


def create_conv(in_channels, out_channels, kernel_size, relu=True):
    conv = nn.Conv2d(in_channels, out_channels, kernel_size, padding=kernel_size // 2, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(out_channels), *[nn.ReLU(inplace=True)] * relu)


class ResNet(nn.Module):
    def __init__(self, spec):
        super().__init__()
        channels, rows, columns = spec.observation_shape
        self.stem = create_conv(channels, width, 3)
        self.blocks = nn.ModuleList(
            nn.Sequential(create_conv(width, width, 3), create_conv(width, width, 3, relu=False))
            for _ in range(block_count)
        )

        def create_head(*layers):
            return nn.Sequential(create_conv(width, HEAD_CHANNELS, 1), nn.Flatten(), *layers)

        size = HEAD_CHANNELS * rows * columns
        self.value = create_head(nn.Linear(size, width), nn.ReLU(), nn.Linear(width, 3))
        if game.action_planes:
            planes = nn.Conv2d(width, game.action_planes, 1)
            self.policy = nn.Sequential(create_conv(width, width, 1), planes, nn.Flatten())
        else:
            self.policy = create_head(nn.Linear(size, spec.action_count))

    def forward(self, observations):
        x = self.stem(observations)
        for block in self.blocks:
            x = (x + block(x)).relu_()
        return self.policy(x), self.value(x)


def create_timer(net):
    """Return a function that plays one round, and returns its simulations per second."""
    evaluator = create_batch_evaluator(net)
    worker = create_worker(net, evaluator, config.selfplay, np.random.SeedSequence(0))
    get_time = time.perf_counter if evaluator.is_on_gpu else time.process_time

    def measure_speed():
        start = get_time()
        return worker.play(evaluator, []).simulation_count / (get_time() - start)

    for _ in range(3):  # compile
        measure_speed()
    return measure_speed


timers = [
    create_timer(create_random_network(game, config.network, 0)),
    create_timer(create_random_network(game, replace(config.network, kind="custom"), 0, ResNet)),
]
rounds = [[measure_speed() for measure_speed in timers] for _ in range(ROUND_COUNT)]
built_in, custom = map(statistics.median, zip(*rounds, strict=True))
print(
    f"{game.name}, {block_count}x{width}: built-in {built_in:,.0f}, user's copy {custom:,.0f}"
    f" simulations per second ({custom / built_in:.0%})"
)

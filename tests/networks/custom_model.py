"""A model file with the features that complicate storage and training."""

import torch
from torch import nn


class Network(nn.Module):
    def __init__(self, spec):
        super().__init__()
        channels, rows, columns = spec.observation_shape
        self.convolution = nn.Conv2d(channels, 8, 3, padding=1)
        self.norm = nn.BatchNorm2d(8)
        self.hidden = nn.LazyLinear(32)
        self.dropout = nn.Dropout(0.1)
        self.policy, self.value = nn.Linear(32, spec.action_count), nn.Linear(32, 1)
        self.log_variance = nn.Parameter(torch.tensor(-1.0))
        self.unused = nn.Parameter(torch.ones(2))
        self.frozen = nn.Parameter(torch.ones(32), requires_grad=False)
        self.register_buffer("permutation", torch.arange(8 * rows * columns).flip(0))
        self.register_buffer("large_integer", torch.tensor(2**53 + 1))
        self.register_buffer("is_kept", torch.arange(32) > 0)
        self.register_buffer("floor", torch.full([32], -torch.inf))

    def forward(self, observations):
        batch_size = len(observations)
        x = self.norm(self.convolution(observations)).relu().view(batch_size, -1)
        x = self.hidden(x[:, self.permutation]).maximum(self.floor).relu()
        x = self.dropout(x * self.is_kept * self.frozen)
        return self.policy(x) * self.log_variance.exp(), self.value(x)


def create_model(spec):
    return Network(spec)

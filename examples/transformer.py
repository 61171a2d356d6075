"""A small transformer as a user's model: `zugzero train connect4 --model transformer.py --out run`.

Each cell of the board is a token. docs/own-model.md is the tutorial.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

WIDTH, HEAD_COUNT, BLOCK_COUNT = 32, 2, 2
SUMMARY_CHANNELS = 8


class Block(nn.Module):
    """Self-attention, then a feed-forward layer, each with pre-normalization and a residual."""

    def __init__(self) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(WIDTH)
        self.query_key_value = nn.Linear(WIDTH, 3 * WIDTH)
        self.projection = nn.Linear(WIDTH, WIDTH)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, WIDTH)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        heads = self.query_key_value(self.attention_norm(tokens)).unflatten(2, (3, HEAD_COUNT, -1))
        attended = functional.scaled_dot_product_attention(*heads.permute(2, 0, 3, 1, 4))
        tokens = tokens + self.projection(attended.transpose(1, 2).flatten(2))
        return tokens + self.feed_forward(tokens)


class Transformer(nn.Module):
    def __init__(self, observation_shape: tuple[int, int, int], action_count: int) -> None:
        super().__init__()
        channels, rows, columns = observation_shape
        # A token starts from its cell's 5x5 neighborhood, which learns faster than the cell alone.
        self.embedding = nn.Conv2d(channels, WIDTH, 5, padding=2)
        self.position_embedding = nn.Parameter(0.02 * torch.randn(rows * columns, WIDTH))
        self.blocks = nn.Sequential(*(Block() for _ in range(BLOCK_COUNT)))
        self.summary = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, SUMMARY_CHANNELS), nn.ReLU(), nn.Flatten()
        )
        summary_size = rows * columns * SUMMARY_CHANNELS
        self.policy_head = nn.Linear(summary_size, action_count)
        self.value_head = nn.Sequential(
            nn.Linear(summary_size, WIDTH), nn.ReLU(), nn.Linear(WIDTH, 3)
        )

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        """Return the policy logits, and the logits of a win, a draw and a loss."""
        tokens = self.embedding(observations).flatten(2).transpose(1, 2) + self.position_embedding
        summary = self.summary(self.blocks(tokens))
        return self.policy_head(summary), self.value_head(summary)


def create_model(spec) -> nn.Module:
    return Transformer(spec.observation_shape, spec.action_count)

"""The built-in nets as torch modules with the inputs of `encode_positions`."""

from torch import Tensor, nn

from zugzero.networks.module import BatchedModule, TrainableModule
from zugzero.networks.observations import PIXEL_SCALE
from zugzero.networks.sparse.inference import MASKED_LOGIT


class DenseNetwork(nn.Module):
    def __init__(self, network: BatchedModule) -> None:
        super().__init__()
        self.network = network

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        """Return the policy logits [sample, action] and the value logits."""
        pixels = observation.permute(0, 2, 3, 1) / PIXEL_SCALE
        value_logits, policy_logits = self.network.compute_logits(pixels)
        return policy_logits, value_logits


class SparseNetwork(nn.Module):
    def __init__(self, network: TrainableModule) -> None:
        super().__init__()
        self.network = network

    def forward(self, features: Tensor, move_features: Tensor) -> tuple[Tensor, Tensor]:
        """Return the policy logits [sample, legal move] and the value logits."""
        is_move = move_features[:, :, 0] >= 0
        value_logits, policy_logits = self.network(
            features.clamp(min=0),
            (features >= 0).sum(1),
            move_features.clamp(min=0),
            is_move.sum(1),
        )
        return policy_logits.masked_fill(~is_move, MASKED_LOGIT), value_logits

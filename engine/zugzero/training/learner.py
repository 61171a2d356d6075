"""What the trainer needs of a learner, and the hyperparameters that all learners share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from zugzero.config.schema import TrainingSettings
from zugzero.networks.sparse.factors import ParameterGroup
from zugzero.networks.tensor_file import Tensors
from zugzero.training.prefetch import Batch
from zugzero.training.team import ThreadTeam

if TYPE_CHECKING:
    from torch import Tensor

    from zugzero.training.tensor_batches import AlphaZeroTensors

type ForwardFunction = Callable[..., tuple[Tensor, Tensor]]  # as `TrainableModule.forward`
# Returns the losses on a batch: value, then policy, then reward.
type Objective = Callable[[ForwardFunction, AlphaZeroTensors], Tensor]

ADAM_BETAS, ADAM_EPSILON = (0.9, 0.99), 1e-7
SGD_MOMENTUM = 0.9
DRAW_WEIGHT = 0.1  # how far the draw target moves from the prediction towards the game's result
MAX_OPTIMISM_GAIN = 0.4  # a larger rise in value adds no more weight to a policy target


class Learner(Protocol):
    """A network's weights and optimizer. Only one thread may call it."""

    device: str  # as torch names it
    max_threads: int  # more than this do not make a step faster

    def step(
        self,
        batch: Batch,
        learning_rate: float,
        policy_learning_rate_scale: float,
        team: ThreadTeam,
    ) -> list[float]:
        """Take one optimizer step. Return the latest known losses, in `Objective`'s order.

        `batch` may be overwritten once this returns.
        """

    def export_weights(self, team: ThreadTeam) -> Tensors:
        """Return a copy of the weights, as a network file names them."""

    def export_optimizer_state(self) -> Tensors:
        """Return a copy of the optimizer's state, under the keys `MOMENT.PARAMETER`."""


def get_learning_rate_scale(
    group: ParameterGroup, settings: TrainingSettings, policy_scale: float
) -> float:
    """Return the factor of the learning rate for `group`."""
    return {
        ParameterGroup.VALUE_EMBEDDING: settings.value_embedding_lr_scale,
        ParameterGroup.POLICY_EMBEDDING: settings.policy_embedding_lr_scale * policy_scale,
        ParameterGroup.MOVE_EMBEDDING: policy_scale,
    }.get(group, 1.0)


def get_weight_decay(group: ParameterGroup, settings: TrainingSettings) -> float:
    is_value_embedding = group == ParameterGroup.VALUE_EMBEDDING
    return settings.weight_decay + is_value_embedding * settings.value_embedding_weight_decay

"""The loss functions of each algorithm, in torch."""

import torch
from torch import Tensor
from torch.nn import functional

from zugzero.networks.module import DynamicsModule, TrainableModule
from zugzero.training.batches import UNLISTED, AlphaZeroBatch
from zugzero.training.learner import DRAW_WEIGHT, MAX_OPTIMISM_GAIN, ForwardFunction, Objective
from zugzero.training.tensor_batches import (
    AlphaZeroTensors,
    MuZeroTensors,
    flatten_batch,
    unflatten_alphazero_batch,
)
from zugzero_games.jit import Float32Array

_MASKED_LOGIT = -1e4
_KL_COEFFICIENT = 0.03
_DYNAMICS_GRADIENT_SCALE = 0.5


def compute_value_loss(logits: Tensor, values: Tensor, drawn: Tensor) -> Tensor:
    """Return each sample's squared error for one logit, or cross-entropy for win, draw and loss."""
    if logits.shape[1] == 1:
        return (logits[:, 0].tanh() - values).square()
    # `drawn` is one label per game and overfits easily, so the draw target interpolates from the
    # prediction towards it by DRAW_WEIGHT. It is scaled so that win - loss can equal `values`.
    win, draw, loss = logits.detach().softmax(1).unbind(1)
    predicted = draw / (1 - (win - loss).abs()).clamp(min=1e-6)
    draws = predicted.clamp(max=1).lerp(drawn, DRAW_WEIGHT) * (1 - values.abs())
    targets = torch.stack([(1 - draws + values) / 2, draws, (1 - draws - values) / 2], 1)
    return functional.cross_entropy(logits, targets, reduction="none")


def compute_policy_loss(logits: Tensor, policies: Tensor) -> Tensor:
    """Return each sample's cross-entropy.

    The probability that `policies` does not assign is divided among the UNLISTED moves in the
    predicted proportions, so only their total is learned.
    """
    with torch.no_grad():
        listed, is_unlisted = policies.clamp(min=0), policies == UNLISTED
        remainder = (1 - listed.sum(1, keepdim=True)).clamp(min=0)
        proportions = logits.where(is_unlisted, _MASKED_LOGIT).softmax(1)
        targets = listed + remainder * is_unlisted * proportions
    return functional.cross_entropy(logits, targets, reduction="none")


def compute_outputs(forward: ForwardFunction, batch: AlphaZeroTensors) -> tuple[Tensor, Tensor]:
    """Return the value logits, and the move logits with those past the legal moves masked."""
    value_logits, move_logits = forward(*batch.inputs)
    return value_logits.float(), move_logits.float().where(batch.is_legal, _MASKED_LOGIT)


def compute_expected_value(logits: Tensor) -> Tensor:
    """Return the value in [-1, 1] that each sample's logits predict, with no gradient."""
    if logits.shape[1] == 1:
        return logits[:, 0].detach().tanh()
    win, _, loss = logits.detach().softmax(1).unbind(1)
    return win - loss


def convert_to_tensors(batch: AlphaZeroBatch, device: torch.device) -> AlphaZeroTensors:
    """Return `batch` on `device`. On the CPU it shares the memory of the arrays."""
    return unflatten_alphazero_batch([tensor.to(device) for tensor in flatten_batch(batch)])


def compute_total_loss(losses: Tensor, value_weight: float) -> Tensor:
    """Return the sum of `losses`, with the first, the value loss, times `value_weight`."""
    return value_weight * losses[0] + losses[1:].sum()


def differentiate_logits(
    objective: Objective, batch: AlphaZeroBatch, logits: list[Float32Array], value_weight: float
) -> tuple[list[float], list[Float32Array | None]]:
    """Return the losses for the value and move `logits`, and their gradients or None if unused."""
    value_logits, move_logits = outputs = [torch.tensor(x, requires_grad=True) for x in logits]
    tensors = convert_to_tensors(batch, value_logits.device)
    losses = objective(lambda *_: (value_logits, move_logits), tensors)
    compute_total_loss(losses, value_weight).backward()
    return losses.tolist(), [None if x.grad is None else x.grad.numpy() for x in outputs]


def compute_optimism_weights(advantages: Tensor, policy_optimism: float) -> Tensor:
    """Return policy loss weights with a mean of 1, larger where the value was underestimated."""
    weights = 1 + (policy_optimism * advantages.clamp(0, MAX_OPTIMISM_GAIN)) ** 3
    return weights / weights.mean()


def compute_alphazero_losses(
    forward: ForwardFunction, batch: AlphaZeroTensors, policy_optimism: float = 0.0
) -> Tensor:
    """Return the value loss and the policy loss."""
    value_logits, move_logits = compute_outputs(forward, batch)
    value_losses = compute_value_loss(value_logits, batch.values, batch.drawn)
    policy_losses = compute_policy_loss(move_logits, batch.policies)
    if policy_optimism:
        advantages = batch.near_values - compute_expected_value(value_logits)
        policy_losses = policy_losses * compute_optimism_weights(advantages, policy_optimism)
    return torch.stack([value_losses, policy_losses]).mul(batch.weights).mean(1)


def compute_supervised_losses(forward: ForwardFunction, batch: AlphaZeroTensors) -> Tensor:
    """Return a value loss of 0, and the policy loss."""
    loss = compute_policy_loss(compute_outputs(forward, batch)[1], batch.policies).mean()
    return torch.stack([torch.zeros_like(loss), loss])


def compute_policy_gradient_losses(
    reference: TrainableModule, forward: ForwardFunction, batch: AlphaZeroTensors
) -> Tensor:
    """Return the value loss, and REINFORCE's loss on the played moves with the value as baseline.

    The latter includes a KL penalty towards the policy of `reference`. Without it, the entropy
    collapses and the policy forgets its supervised training.
    """
    value_logits, move_logits = compute_outputs(forward, batch)
    advantages = batch.values - compute_expected_value(value_logits)
    with torch.no_grad():
        reference_policy = compute_outputs(reference.to(advantages.device), batch)[1].softmax(1)
    divergences = functional.kl_div(move_logits.log_softmax(1), reference_policy, reduction="none")
    policy_losses = (advantages - advantages.mean()) * compute_policy_loss(
        move_logits, batch.policies
    ) + _KL_COEFFICIENT * divergences.sum(1)
    value_losses = compute_value_loss(value_logits, batch.values, batch.drawn)
    return torch.stack([value_losses, policy_losses]).mean(1)


def compute_regression_losses(forward: ForwardFunction, batch: AlphaZeroTensors) -> Tensor:
    """Return the value loss alone."""
    value_logits = compute_outputs(forward, batch)[0]
    return compute_value_loss(value_logits, batch.values, batch.drawn).mean(0, keepdim=True)


def compute_two_hot_loss(logits: Tensor, bin_positions: Tensor) -> Tensor:
    """Return the cross-entropy against the two bins around each of `bin_positions`."""
    bins = torch.arange(logits.shape[-1], dtype=torch.float32, device=logits.device)
    negated_targets = (bin_positions.unsqueeze(-1) - bins).abs_().sub_(1).clamp_(max=0)
    return (logits.log_softmax(-1, torch.float32) * negated_targets).sum(-1)


def unroll_dynamics(module: DynamicsModule, observations: Tensor, actions: Tensor) -> Tensor:
    """Return the states of steps 0 to K, concatenated. Each step after 1 halves the gradient."""
    latent = module.compute_initial_latent(observations)
    states = [latent[0]]
    for step, step_actions in enumerate(actions):
        if step:
            latent = tuple(x.detach().lerp(x, _DYNAMICS_GRADIENT_SCALE) for x in latent)
        latent = module.compute_next_latent(latent, step_actions)
        states.append(latent[0])
    return torch.cat(states)


def compute_muzero_losses(module: DynamicsModule, batch: MuZeroTensors) -> Tensor:
    """Return the value, policy and reward losses. Each of the K unrolled steps has weight 1 / K.

    If a player may move twice, the reward loss includes that of predicting who moves next.
    """
    step_count, sample_count = batch.values.shape
    states = unroll_dynamics(module, batch.observations, batch.actions)
    next_states = states[sample_count:]
    value_logits, policy_logits, reward_logits = (
        logits.view(-1, sample_count, logits.shape[1])
        for logits in (
            *module.predict_value_and_policy(states),
            module.predict_reward(next_states),
        )
    )
    unroll_weights = batch.weights / (sample_count * (step_count - 1))
    weights = torch.stack([batch.weights / sample_count, *[unroll_weights] * (step_count - 1)])
    # The softmax is over every action, so illegal ones are trained towards probability 0.
    log_policies = policy_logits.log_softmax(2, torch.float32).gather(2, batch.policy_actions)
    reward_losses = compute_two_hot_loss(reward_logits, batch.rewards) * batch.has_reward
    if (extra_turn_logits := module.predict_extra_turn(next_states)) is not None:
        reward_losses = reward_losses + functional.binary_cross_entropy_with_logits(
            extra_turn_logits.float().view_as(reward_losses),
            batch.is_extra_turn.float(),
            weight=batch.is_played.float(),
            reduction="none",
        )
    losses = [
        (compute_two_hot_loss(value_logits, batch.values) * (batch.has_value * weights)).sum(),
        -((log_policies * batch.policies).sum(2) * weights).sum(),
        (reward_losses * unroll_weights).sum(),
    ]
    return torch.stack(losses)

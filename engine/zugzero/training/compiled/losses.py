"""`compute_alphazero_losses` and its gradients, compiled. All arguments are raw pointers."""

import math
from typing import NamedTuple

from zugzero.training.batches import UNLISTED
from zugzero.training.compiled.passes import Activations, Inputs
from zugzero.training.learner import DRAW_WEIGHT, MAX_OPTIMISM_GAIN
from zugzero_games.jit import Float32Array, inline, noinline
from zugzero_games.jit.pointers import offset_pointer


class Targets(NamedTuple):
    """The first five are the fields of an `AlphaZeroBatch`."""

    policies: Float32Array
    values: Float32Array
    near_values: Float32Array
    drawn: Float32Array
    weights: Float32Array
    optimism_weights: Float32Array  # [sample] written by `write_optimism_weights`
    losses: Float32Array  # [2, sample] each sample's part of the value loss and the policy loss
    value_weight: float
    policy_optimism: float


@inline
def _compute_wdl(logits: Float32Array) -> tuple[float, float, float]:
    top = max(logits[0], logits[1], logits[2])
    win, draw = math.exp(float(logits[0] - top)), math.exp(float(logits[1] - top))
    loss = math.exp(float(logits[2] - top))
    total = win + draw + loss
    return win / total, draw / total, loss / total


@noinline
def write_optimism_weights(
    activations: Activations, targets: Targets, first: int, end: int
) -> None:
    """Write the weights of the samples from `first` to `end`, before their normalization."""
    for sample in range(first, end):
        if activations.output_count == 1:
            expected = math.tanh(activations.value_logits[sample])
        else:
            win, _, loss = _compute_wdl(offset_pointer(activations.value_logits, 3 * sample))
            expected = win - loss
        gain = min(max(targets.near_values[sample] - expected, 0.0), MAX_OPTIMISM_GAIN)
        gain *= targets.policy_optimism
        targets.optimism_weights[sample] = 1 + gain * gain * gain


@inline
def _compute_wdl_loss(
    logits: Float32Array, value: float, drawn: float, scale: float, gradients: Float32Array
) -> float:
    win, draw, loss = predictions = _compute_wdl(logits)
    draw = min(draw / max(1 - abs(win - loss), 1e-6), 1.0)
    draw = (draw + DRAW_WEIGHT * (drawn - draw)) * (1 - abs(value))
    probabilities, total = ((1 - draw + value) / 2, draw, (1 - draw - value) / 2), 0.0
    for index in range(3):
        gradients[index] = scale * (predictions[index] - probabilities[index])
        total -= probabilities[index] * math.log(predictions[index] + 1e-300)
    return total


@inline
def _compute_policy_loss(
    logits: Float32Array, policy: Float32Array, count: int, scale: float, gradients: Float32Array
) -> float:
    top = logits[0]
    for move in range(count):
        top = max(top, logits[move])
    partition, listed_mass, unlisted_partition = 0.0, 0.0, 0.0
    for move in range(count):
        gradients[move] = math.exp(logits[move] - top) + 1e-30
        partition += gradients[move]
        listed_mass += max(policy[move], 0.0)
        unlisted_partition += gradients[move] if policy[move] == UNLISTED else 0.0
    unlisted_mass = max(1 - listed_mass, 0.0) if unlisted_partition else 0.0
    mass = listed_mass + unlisted_mass
    total = mass * math.log(partition)
    for move in range(count):
        target = float(policy[move])
        if target == UNLISTED:
            target = unlisted_mass * gradients[move] / unlisted_partition
        total -= target * (logits[move] - top)
        gradients[move] = scale * (mass * gradients[move] / partition - target)
    return total


@noinline
def write_loss_gradients(
    inputs: Inputs, activations: Activations, targets: Targets, first: int, end: int
) -> None:
    """Write the losses and the logits' gradients of the samples from `first` to `end`."""
    optimism_sum = 0.0
    for sample in range(inputs.sample_count):
        optimism_sum += targets.optimism_weights[sample]
    for sample in range(first, end):
        weight, value = targets.weights[sample] / inputs.sample_count, targets.values[sample]
        logits = offset_pointer(activations.value_logits, sample * activations.output_count)
        gradients = offset_pointer(activations.value_gradients, sample * activations.output_count)
        scale = weight * targets.value_weight
        if activations.output_count == 1:
            predicted = math.tanh(logits[0])
            gradients[0] = scale * 2 * (predicted - value) * (1 - predicted * predicted)
            loss = float(predicted - value) * (predicted - value)
        else:
            loss = _compute_wdl_loss(logits, value, targets.drawn[sample], scale, gradients)
        targets.losses[sample] = weight * loss
        weight = targets.weights[sample] * targets.optimism_weights[sample] / optimism_sum
        offset = sample * inputs.max_moves
        targets.losses[inputs.sample_count + sample] = weight * _compute_policy_loss(
            offset_pointer(activations.move_logits, offset),
            offset_pointer(targets.policies, offset),
            inputs.move_counts[sample],
            weight,
            offset_pointer(activations.move_gradients, offset),
        )

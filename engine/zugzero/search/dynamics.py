"""Rewards and latent states, for a search of MuZero's learned model, and each edge's return.

Where the search uses the rules, `dynamics` is None and the code that reads it is compiled out.
"""

from typing import NamedTuple

import numpy as np

from zugzero.search.parameters import SearchParameters
from zugzero.search.tree import Tree, decode_children_pointer, get_value_sign
from zugzero_games import game
from zugzero_games.jit import Float32Array, inline, register_implementation
from zugzero_games.jit.pointers import offset_pointer

VALUE_RANGE = 2.0  # of a game's values, which lie in [-1, 1]
MAX_CHILDREN = 32  # below the root, a node keeps only its most probable actions


class PlaceholderState(NamedTuple):
    """The state under a learned model. Its rules do nothing, so the real ones are never used."""

    unused: int = 0


register_implementation(game.legal_moves, PlaceholderState, lambda state, moves: 1)
register_implementation(game.count_moves, PlaceholderState, lambda state, moves: 1)
register_implementation(game.repetition_key, PlaceholderState, lambda state: 0)
register_implementation(game.reversible_plies, PlaceholderState, lambda state: 0)
register_implementation(game.check_ply, PlaceholderState, lambda state, ply: None)
register_implementation(game.play, PlaceholderState, lambda state, move: state)
register_implementation(game.outcome, PlaceholderState, lambda state, count: game.ONGOING)


class DynamicsBuffers(NamedTuple):
    reward: Float32Array  # [edge], for the player who makes the move
    latents: Float32Array  # [edge * stride]; a node's state is at the index of its block
    q_bounds: Float32Array  # [2] the minimum and maximum Q so far
    stride: int
    child_count: int  # the child count of every node below the root
    signed_discount: float  # the discount, negated in a two-player game


def compute_dynamics_shape(latent_size: int, action_count: int) -> tuple[int, int]:
    """Return the latent state's floats per edge, and the child count of a node below the root."""
    child_count = min(action_count, MAX_CHILDREN)
    return -(-latent_size // child_count), child_count


def create_dynamics_buffers(
    tree: Tree, latent_size: int, action_count: int, signed_discount: float
) -> DynamicsBuffers:
    """Return zeroed buffers for every edge of `tree`."""
    stride, child_count = compute_dynamics_shape(latent_size, action_count)
    return DynamicsBuffers(
        np.zeros(tree.root + 1, np.float32),
        np.zeros((tree.root + child_count) * stride, np.float32),
        np.zeros(2, np.float32),
        stride,
        child_count,
        signed_discount,
    )


@inline
def reset_bounds(dynamics: DynamicsBuffers) -> None:
    """Set `q_bounds` to [-1, 1] in a game, and to an empty range in a single-player task."""
    is_game = dynamics.signed_discount < 0
    dynamics.q_bounds[0], dynamics.q_bounds[1] = (-1.0, 1.0) if is_game else (1e30, -1e30)


@inline
def get_latent_pointer(
    tree: Tree, dynamics: DynamicsBuffers, edge: int, children_pointer: int
) -> Float32Array:
    """Return the latent state after `edge`. The root's is past the ring: its block may be short."""
    first = tree.root if edge == tree.root else decode_children_pointer(tree, children_pointer)[0]
    latent: Float32Array = offset_pointer(dynamics.latents, first * dynamics.stride)
    return latent


@inline
def _get_edge_discount(tree: Tree, dynamics: DynamicsBuffers, edge: int) -> float:
    """Return mctx's `children_discounts`: an extra turn cancels the sign of `signed_discount`."""
    return -get_value_sign(tree, edge) * dynamics.signed_discount


@inline
def compute_edge_return(
    tree: Tree, dynamics: DynamicsBuffers | None, edge: int, value_sum: float, count: int
) -> float:
    """Return the sum of `count` returns for the mover of `edge`.

    `value_sum` is their sum for the side to move after it. Back-up changes signs only here.
    """
    if dynamics is not None:  # noqa: SIM102 (Numba prunes only a simple test)
        if edge != tree.root:
            discount = _get_edge_discount(tree, dynamics, edge)
            return count * float(dynamics.reward[edge]) + discount * value_sum
    return get_value_sign(tree, edge) * value_sum


@inline
def get_node_value(tree: Tree, dynamics: DynamicsBuffers | None, edge: int) -> float:
    """Return the mean value for the side to move after `edge`; inverts `compute_edge_return`."""
    if dynamics is not None:  # noqa: SIM102
        if edge != tree.root:
            discount = _get_edge_discount(tree, dynamics, edge)
            return float(tree.value[edge] - dynamics.reward[edge]) / discount
    return get_value_sign(tree, edge) * float(tree.value[edge])


@inline
def update_q_bounds(tree: Tree, dynamics: DynamicsBuffers | None, edge: int) -> None:
    """Extend `q_bounds` to include the value of `edge`."""
    if dynamics is not None:  # noqa: SIM102
        if edge != tree.root:
            dynamics.q_bounds[0] = min(dynamics.q_bounds[0], tree.value[edge])
            dynamics.q_bounds[1] = max(dynamics.q_bounds[1], tree.value[edge])


@inline
def get_q_range(
    dynamics: DynamicsBuffers | None, parameters: SearchParameters
) -> tuple[float, float]:
    """Return the center and the width of the range of Q that is normalized to [0, 1]."""
    if dynamics is None:
        return 0.0, VALUE_RANGE
    min_q, max_q = float(dynamics.q_bounds[0]), float(dynamics.q_bounds[1])
    return (min_q + max_q) / 2, max(max_q - min_q, parameters.min_q_range)


@inline
def copy_dynamics_block(
    tree: Tree, dynamics: DynamicsBuffers | None, source_pointer: int, target_pointer: int
) -> None:
    """Copy the rewards and the latent state that belong to a block; see `copy_block`."""
    if dynamics is not None:
        source, count = decode_children_pointer(tree, source_pointer)
        target, _ = decode_children_pointer(tree, target_pointer)
        for index in range(count):
            dynamics.reward[target + index] = dynamics.reward[source + index]
        source, target = source * dynamics.stride, target * dynamics.stride
        for index in range(count * dynamics.stride):
            dynamics.latents[target + index] = dynamics.latents[source + index]

"""The buffers of a batched search, and its calls of the network."""

import numpy as np

from zugzero.search.batch_evaluator import EMPTY_OUTPUT, BatchEvaluator, PendingOutput
from zugzero.search.dynamics import DynamicsBuffers, PlaceholderState
from zugzero.search.minibatch import (
    NO_ACTION,
    Minibatch,
    Roots,
    back_up_minibatch,
    gather_minibatch,
)
from zugzero.search.parameters import SearchParameters
from zugzero.search.stack import create_stack
from zugzero.search.tree import Tree
from zugzero_games.game import Game
from zugzero_games.jit.pointers import stack_arrays
from zugzero_games.position import Position


class BatchBuffers:
    """One thread's roots, slots and minibatch."""

    def __init__(
        self, evaluator: BatchEvaluator, root_count: int, slot_count: int, **thread_info: int
    ) -> None:
        """`evaluator` provides only the shapes. `thread_info` is passed to `create_stack`."""
        encoder, task = evaluator.encoder, evaluator.encoder.task
        self._encoder, self.has_dynamics = encoder, evaluator.latent_size > 0
        game = task if isinstance(task, Game) and not self.has_dynamics else None
        self.state_prototype = game.start if game else PlaceholderState()
        stack = create_stack(self.state_prototype, task.max_moves, **thread_info)
        self.stacks = stack_arrays(stack, slot_count)
        self.frames = encoder.create_frame_buffer(root_count)
        no_frames = np.zeros((slot_count, 0, 0), np.int64)
        self.roots = Roots(
            budgets=np.zeros(root_count, np.int64),
            frames=self.frames if game else no_frames,
            ages=np.zeros(root_count, np.int64),
            moves=np.zeros((root_count, task.max_moves), np.uint16),
            move_counts=np.zeros(root_count, np.int64),
        )
        self.minibatch = Minibatch(
            move_counts=np.zeros(slot_count, np.int64),
            frames=encoder.create_frame_buffer(slot_count) if game else no_frames,
            ages=np.zeros(slot_count, np.int64),
            logit_indices=np.zeros(slot_count * task.max_moves, np.int32),
            latents=np.zeros((slot_count, evaluator.latent_size), np.float32),
            actions=np.zeros(slot_count, np.int64),
            actions_by_move=encoder.actions[0],
            moves=encoder.moves,
            move_count=len(encoder.moves),
            action_count=encoder.action_count,
            history=encoder.history,
            latent_size=evaluator.latent_size,
        )

    def submit_minibatch(
        self, evaluator: BatchEvaluator, slots: slice, row_count: int, logit_count: int
    ) -> PendingOutput:
        """Submit the leaves of `slots`. Under a learned model, all or none of them are roots."""
        batch = self.minibatch
        if not self.has_dynamics:
            return evaluator.submit_initial_inference(
                batch.frames[:row_count], batch.ages[:row_count], batch.logit_indices[:logit_count]
            )
        if batch.actions[0] != NO_ACTION:
            return evaluator.submit_recurrent_inference(
                batch.latents[:row_count], batch.actions[:row_count]
            )
        roots = slots.start + np.flatnonzero(batch.move_counts[slots])
        return evaluator.submit_initial_inference(self.frames[roots], self.roots.ages[roots], None)


class BatchedSearch(BatchBuffers):
    """One thread's minibatches of leaves from a single tree, which other threads may share."""

    def __init__(
        self,
        evaluator: BatchEvaluator,
        tree: Tree,
        dynamics: DynamicsBuffers | None,
        **thread_info: int,
    ) -> None:
        super().__init__(evaluator, 1, evaluator.batch_size, **thread_info)
        self._evaluator = evaluator
        self._buffers = tree, dynamics, self.stacks, self.roots, self.minibatch

    def set_root(self, position: Position) -> None:
        """Write `position`, its earlier frames, its repetition keys and its legal moves."""
        self.stacks.keys[:, : len(position.keys)] = position.keys
        self.stacks.counters["root_ply"] = len(position.keys) - 1
        self.roots.ages[0] = position.ply
        self.roots.move_counts[0] = len(position.legal_moves)
        self.roots.moves[0, : len(position.legal_moves)] = position.legal_moves
        for frame in self.frames[0]:
            frame[:], position = position.state, position.previous or position

    def run_minibatch(
        self, parameters: SearchParameters, slot_count: int, use_halving: bool
    ) -> int:
        """Spend some of `roots.budgets` on one network call. Return the simulations that ran."""
        row_count, logit_count, simulation_count = gather_minibatch(
            self.state_prototype, *self._buffers, parameters, slot_count, use_halving
        )
        output = EMPTY_OUTPUT
        if row_count:
            slots = slice(0, slot_count)
            output = self.submit_minibatch(self._evaluator, slots, row_count, logit_count)()
        back_up_minibatch(*self._buffers, parameters, slot_count, output)
        return simulation_count

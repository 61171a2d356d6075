"""The learner of a sparse network on a CPU."""

import functools
import math
import threading
import time

import numpy as np
from numpy.typing import NDArray

from zugzero.config.schema import TrainingSettings
from zugzero.networks.network import Net
from zugzero.networks.sparse.factors import ParameterGroup
from zugzero.networks.sparse.inference import allocate_aligned
from zugzero.networks.tensor_file import Tensors
from zugzero.training.batches import AlphaZeroBatch
from zugzero.training.compiled.blocks import UpdateRule
from zugzero.training.compiled.layout import FIRST_MOMENT, SECOND_MOMENT, BlockLayout
from zugzero.training.compiled.losses import Targets
from zugzero.training.compiled.passes import Activations, Inputs, Scratch
from zugzero.training.compiled.tasks import (
    SAMPLES_PER_TASK,
    TaskKind,
    create_schedule,
    export_block,
    run_tasks,
)
from zugzero.training.learner import (
    Objective,
    get_learning_rate_scale,
    get_weight_decay,
)
from zugzero.training.prefetch import Batch
from zugzero.training.team import ThreadTeam
from zugzero_games.jit import Float32Array, Int64Array
from zugzero_games.jit.simd import LANES
from zugzero_games.jit.specialize import specialize

_ADAM_MOMENTS = {"exp_avg": FIRST_MOMENT, "exp_avg_sq": SECOND_MOMENT}
_SGD_MOMENTS = {"momentum_buffer": FIRST_MOMENT}
_VALUE_GROUPS = (ParameterGroup.VALUE_EMBEDDING, ParameterGroup.DENSE)


def _allocate_floats(*shape: int) -> Float32Array:
    return allocate_aligned((math.prod(shape),), np.float32)


class CompiledLearner:
    """Takes the same steps as `TorchLearner`. Torch is needed only for a custom `objective`."""

    device = "cpu"

    def __init__(
        self,
        net: Net,
        settings: TrainingSettings,
        optimizer_state: Tensors,
        objective: Objective | None = None,
    ) -> None:
        self._settings, self._objective, self._layout = settings, objective, BlockLayout(net)
        tables, parameters = self._layout.tables, self._layout.parameters
        self.max_threads = tables.value.block_count + tables.policy.block_count
        self._is_adam = settings.optimiser != "sgd"
        self._moments = _ADAM_MOMENTS if self._is_adam else _SGD_MOMENTS
        self._get_learning_rate_scales = functools.lru_cache(1)(self._compute_learning_rate_scales)
        self._is_value = np.array([p.group in _VALUE_GROUPS for p in parameters])
        self._decays = np.array([get_weight_decay(p.group, settings) for p in parameters], float)
        self._step_counts = np.zeros(len(parameters))
        self._load_optimizer_state(optimizer_state)

        range_count = math.ceil(settings.batch_size / SAMPLES_PER_TASK)
        self._activations = self._create_activations(net, range_count * SAMPLES_PER_TASK)
        self._sample_buffers = _allocate_floats(3, settings.batch_size).reshape(3, -1)
        self._thread_data = threading.local()
        self._range_count, self._run_tasks = range_count, specialize(run_tasks)

    def _load_optimizer_state(self, state: Tensors) -> None:
        """A parameter that is new or has been widened starts with no state."""
        for index, (name, _, values) in enumerate(self._layout.parameters):
            moments = {
                slot: state.get(f"{key}.{name}", np.empty(0)) for key, slot in self._moments.items()
            }
            if all(moment.shape == values.shape for moment in moments.values()):
                self._step_counts[index] = state.get(f"step.{name}", 0)
                for slot, moment in moments.items():
                    self._layout.write_parameter(slot, name, moment)

    def _create_activations(self, net: Net, capacity: int) -> Activations:
        architecture, max_moves = net.architecture, net.rules.max_moves
        hidden_width, output_count = architecture.hidden_width, len(net.tensors["output_bias"])
        policy_blocks = self._layout.tables.policy.block_count
        return Activations(
            value_units=_allocate_floats(capacity, architecture.value_width),
            policy_units=_allocate_floats(capacity, architecture.policy_width),
            hidden_weight=_allocate_floats(architecture.value_width, hidden_width),
            hidden_units=_allocate_floats(capacity, hidden_width),
            hidden_gradients=_allocate_floats(capacity, hidden_width),
            value_logits=_allocate_floats(capacity, output_count),
            value_gradients=_allocate_floats(capacity, output_count),
            partial_move_logits=_allocate_floats(policy_blocks, capacity, max_moves),
            move_logits=_allocate_floats(capacity, max_moves),
            move_gradients=_allocate_floats(capacity, max_moves),
            capacity=capacity,
            hidden_width=hidden_width,
            output_count=output_count,
        )

    def _get_scratch(self) -> Scratch:
        """Return the calling thread's buffers."""
        if not hasattr(self._thread_data, "scratch"):
            row_count = max(table.row_count for table in self._layout.tables)
            counts = row_count, row_count, self._activations.capacity
            self._thread_data.scratch = Scratch(*(_allocate_floats(n, LANES) for n in counts))
        scratch: Scratch = self._thread_data.scratch
        return scratch

    @functools.cached_property
    def _forward_phases(self) -> list[dict[TaskKind, int]]:
        tables = self._layout.tables
        return [
            {
                TaskKind.FORWARD_POLICY: tables.policy.block_count,
                TaskKind.FORWARD_VALUE: tables.value.block_count,
            },
            {TaskKind.FORWARD_HEADS: self._range_count},
        ]

    def _create_update_phase(self, has_value: bool, has_policy: bool) -> dict[TaskKind, int]:
        """The longest tasks come first, so that the threads finish together."""
        tables = self._layout.tables
        return {
            TaskKind.UPDATE_POLICY: has_policy * tables.policy.block_count,
            TaskKind.UPDATE_VALUE: has_value * tables.value.block_count,
            TaskKind.UPDATE_HEAD: has_value,
        }

    @functools.cached_property
    def _alphazero_schedule(self) -> Int64Array:
        loss_phase = {TaskKind.LOSS_AND_BACKWARD_OUTPUT: self._range_count}
        update_phase = self._create_update_phase(True, True)
        return create_schedule([*self._forward_phases, loss_phase, update_phase])

    def _compute_learning_rate_scales(self, policy_scale: float) -> NDArray[np.float64]:
        groups = (parameter.group for parameter in self._layout.parameters)
        return np.array([get_learning_rate_scale(g, self._settings, policy_scale) for g in groups])

    def step(
        self,
        batch: Batch,
        learning_rate: float,
        policy_learning_rate_scale: float,
        team: ThreadTeam,
    ) -> list[float]:
        assert isinstance(batch, AlphaZeroBatch)
        rows, counts, move_rows, move_counts = batch.inputs
        settings, losses = self._settings, self._sample_buffers[1:]
        scales = self._get_learning_rate_scales(policy_learning_rate_scale)
        arrays = (
            self._layout.tables,
            Inputs(rows, counts, move_rows, move_counts, *rows.shape, *move_rows.shape[1:]),
            self._activations,
            Targets(
                batch.policies,
                batch.values,
                batch.near_values,
                batch.drawn,
                batch.weights,
                self._sample_buffers[0],
                losses,
                settings.value_weight,
                settings.policy_optimism,
            ),
            UpdateRule(
                self._is_adam, float(learning_rate), scales, self._decays, self._step_counts
            ),
        )
        leader = threading.get_ident()

        def run_schedule(schedule: Int64Array) -> None:
            counters = np.zeros(2, np.int64)

            def run_on_thread() -> None:
                scratch, is_leader = self._get_scratch(), threading.get_ident() == leader
                while not self._run_tasks(schedule, counters, arrays, scratch, is_leader):
                    time.sleep(0)

            team.run(run_on_thread)

        if self._objective is None:
            run_schedule(self._alphazero_schedule)
            self._step_counts += 1
            return list(losses.sum(1).tolist())
        run_schedule(create_schedule(self._forward_phases))
        custom_losses, has_value, has_policy = self._differentiate(self._objective, batch)
        backward_phase = {TaskKind.BACKWARD_OUTPUT: has_value * self._range_count}
        run_schedule(
            create_schedule([backward_phase, self._create_update_phase(has_value, has_policy)])
        )
        self._step_counts += np.where(self._is_value, has_value, has_policy)
        return custom_losses

    def _differentiate(
        self, objective: Objective, batch: AlphaZeroBatch
    ) -> tuple[list[float], bool, bool]:
        """Write the logits' gradients. Return the losses, and whether they depend on each head."""
        from zugzero.training.losses import differentiate_logits

        activations = self._activations

        def view(flat: Float32Array, width: int) -> Float32Array:
            return flat[: len(batch.values) * width].reshape(-1, width)

        widths = activations.output_count, batch.policies.shape[1]
        logits = list(
            map(view, (activations.value_logits, activations.move_logits), widths, strict=True)
        )
        losses, gradients = differentiate_logits(
            objective, batch, logits, self._settings.value_weight
        )
        outputs = map(
            view, (activations.value_gradients, activations.move_gradients), widths, strict=True
        )
        for output, gradient in zip(outputs, gradients, strict=True):
            if gradient is not None:
                output[:] = gradient
        return losses, gradients[0] is not None, gradients[1] is not None

    def export_weights(self, team: ThreadTeam) -> Tensors:
        tables = self._layout.tables._asdict()
        embeddings = {
            name: np.empty((table.embedding_row_count, table.block_count * LANES), np.float32)
            for name, table in tables.items()
        }

        def export(task: tuple[str, int]) -> None:
            export_block(tables[task[0]], task[1], self._get_scratch(), embeddings[task[0]])

        team.map(export, [(name, n) for name in tables for n in range(tables[name].block_count)])
        return self._layout.collect_tensors(embeddings)

    def export_optimizer_state(self) -> Tensors:
        state = {}
        for (name, _, _), count in zip(self._layout.parameters, self._step_counts, strict=True):
            for key, slot in self._moments.items():
                state[f"{key}.{name}"] = self._layout.read_parameter(slot, name)
            if self._is_adam:
                state[f"step.{name}"] = np.array(count, np.float32)
        return state

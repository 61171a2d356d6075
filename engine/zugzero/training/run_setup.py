"""The checkpoint that a call of `train` starts from: a new one, or a stored one with changes."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from zugzero.config.loader import Overrides, apply_overrides, get_default_config
from zugzero.config.schema import Architecture, Config, NetworkKind
from zugzero.networks.family import get_default_kind, get_family
from zugzero.networks.initialization import average_networks, create_random_network, widen_network
from zugzero.networks.loader import check_net, load_net
from zugzero.networks.model import ModelFactory
from zugzero.networks.network import Net, find_net
from zugzero.training.checkpoint import FORMAT_VERSION, Algorithm, Checkpoint, RunState
from zugzero.training.devices import CPU, select_device
from zugzero.training.phases import amend_phases, plan_phases, reconfigure_checkpoint
from zugzero_games import InputError
from zugzero_games.encoding import Task
from zugzero_games.errors import format_command
from zugzero_games.game import Game


def format_train_command(task: Task, options: Mapping[str, object]) -> str:
    """Return a command for a net's provenance. Nets are shared, so it omits directories."""
    words = ["zugzero", "train", task.name]
    for name, values in options.items():
        for value in values if isinstance(values, list) else [values]:
            if value is not None and not isinstance(value, Mapping):
                text = Path(value).name if isinstance(value, str | Path) else str(value)
                words += [f"--{name}", text]
    return format_command(words).encode(errors="replace").decode()  # a name may not be UTF-8


@dataclass(frozen=True)
class RunRequest:
    """What the user asked for. None and empty fields take the run's value, or a default."""

    task: Task
    algorithm: Algorithm | None = None
    kind: NetworkKind | None = None
    init: Sequence[str | Path] = ()
    overrides: Overrides = None
    seed: int = 0
    model: ModelFactory | None = None
    device: str | None = None

    def _apply_overrides(self, config: Config) -> Config:
        changed = apply_overrides(config, self.overrides)
        for setting, option in ("kind", "--network"), ("dynamics", "--algorithm"):
            if getattr(changed.network, setting) != getattr(config.network, setting):
                raise InputError(f"network.{setting} cannot differ from what {option} chose")
        return changed

    def _load_parent(self) -> Net:
        task, model = self.task, self.model
        return average_networks([load_net(task, find_net(task, name), model) for name in self.init])

    def _select_algorithm_and_kind(self, parent: Net | None) -> tuple[Algorithm, NetworkKind]:
        if parent is None:
            algorithm = self.algorithm or ("alphazero" if isinstance(self.task, Game) else "muzero")
            has_dynamics, has_model = algorithm == "muzero", self.model is not None
            return algorithm, self.kind or get_default_kind(self.task, has_dynamics, has_model)
        kind, has_dynamics = parent.architecture.kind, parent.architecture.dynamics
        default: Algorithm = "muzero" if has_dynamics else "alphazero"
        algorithm = self.algorithm or default
        if (algorithm == "muzero") != has_dynamics or self.kind not in (None, kind):
            raise InputError(f"{self.init[0]} is for --algorithm {default} --network {kind}")
        return algorithm, kind

    def create_checkpoint(self) -> Checkpoint:
        """Return the first checkpoint of a new run."""
        task, parent = self.task, self._load_parent() if self.init else None
        algorithm, kind = self._select_algorithm_and_kind(parent)

        def customize(config: Config) -> Config:
            network = parent.architecture if parent else config.network
            return self._apply_overrides(replace(config, network=network))

        is_image = not isinstance(task, Game) and task.is_image
        has_gpu = select_device(Architecture(kind=kind), self.device) != CPU
        defaults = get_default_config(
            task.name, kind, algorithm == "muzero", is_image=is_image, has_gpu=has_gpu
        )
        has_phases = algorithm == "alphazero" and get_family(defaults.network).can_widen
        config = customize(defaults)
        if parent:
            net = widen_network(parent, config.network, self.seed)
        else:
            net = create_random_network(task, config.network, self.seed, self.model)
        state = RunState(
            format=FORMAT_VERSION,
            game=task.name,
            algorithm=algorithm,
            config=replace(config, network=net.architecture),
            pending_phases=amend_phases(
                plan_phases(task.name, defaults) if has_phases else [], customize
            ),
            parent_provenance=net.provenance,
        )
        return Checkpoint(state, net.tensors, net.tensors, {})

    def _check_repeated_init(self, state: RunState, will_train: bool) -> None:
        """Repeating a run's first command resumes it. Any other `init` would have no effect."""
        arguments = format_train_command(self.task, {"init": list(self.init)}).partition(" --init")
        first_command = "".join(state.commands[:1]) + " "
        has_same_names = "".join(arguments[1:]) + " " in first_command
        has_same_names &= first_command.count(" --init ") == len(self.init)
        has_same_weights = self._load_parent().provenance == state.parent_provenance
        if will_train:
            is_repeated = has_same_names or (has_same_weights and len(self.init) == 1)
        else:  # only the weights of `init` are asked for
            is_repeated = has_same_names and has_same_weights
        if not is_repeated:
            raise InputError(
                "--out holds a run that did not start from the current weights of --init:"
                " give a new --out, or omit --init to resume"
            )
        logging.getLogger(__name__).warning(
            "Resuming at step %d: --init applies only to a new run", state.steps
        )

    def resume_checkpoint(self, checkpoint: Checkpoint, path: Path, will_train: bool) -> Checkpoint:
        """Validate the `checkpoint` of the run at `path`, and apply the overrides to it."""
        state, architecture = checkpoint.state, checkpoint.state.config.network
        for tensors in checkpoint.weights, checkpoint.average:
            check_net(
                Net(self.task, architecture, tensors, state.parent_provenance, model=self.model),
                path,
            )
        if self.init:
            self._check_repeated_init(state, will_train)
        if self.algorithm not in (None, state.algorithm) or self.kind not in (
            None,
            architecture.kind,
        ):
            raise InputError(
                f"this run is --algorithm {state.algorithm} --network {architecture.kind}:"
                " give another --out"
            )
        state.pending_phases = amend_phases(state.pending_phases, self._apply_overrides)
        return reconfigure_checkpoint(
            self.task, checkpoint, self._apply_overrides(state.config), self.seed
        )

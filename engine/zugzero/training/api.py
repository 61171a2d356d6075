"""The public `train` function."""

import math
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from zugzero.config.loader import Overrides, read_overrides
from zugzero.config.schema import NetworkKind
from zugzero.memory import translate_memory_errors
from zugzero.networks.family import get_family
from zugzero.networks.model import Model, resolve_model
from zugzero.search.searcher import resolve_thread_count
from zugzero.selfplay.ray_pool import check_address, connect
from zugzero.training.checkpoint import Algorithm, AlphaGoStage, RunDirectory, RunState
from zugzero.training.devices import parse_device
from zugzero.training.limit import TrainingLimit
from zugzero.training.phases import enter_due_phases
from zugzero.training.run_setup import RunRequest, format_train_command
from zugzero_games import InputError, load_task
from zugzero_games.encoding import Task
from zugzero_games.environment import Environment
from zugzero_games.errors import require_extra
from zugzero_games.game import Game

if TYPE_CHECKING:
    from zugzero.training.metrics import Progress

DEFAULT_MINUTES = 5.0
_MAX_NUMBER = 2**63 - 1
_PATH_TYPES = str, os.PathLike


def _check_type(name: str, value: object, types: Any, expected: str) -> None:
    if not isinstance(value, types):
        raise InputError(f"{name} must be {expected}, got {type(value).__name__}")


def _check_numbers(minutes: Any, **integers: Any) -> None:
    for name, value in {"minutes": minutes, **integers}.items():
        if value is not None:
            _check_type(name, value, Real, "a number")
            if not (0 <= value <= _MAX_NUMBER or value == math.inf):
                raise InputError(f"{name} must be from 0 to 2**63 - 1, got {str(value)[:30]}")
            if name not in ("minutes", "steps"):
                _check_type(name, value, Integral, "an integer")


def _parse_choice(name: str, choice: str | None, literal: Any) -> Any:
    if choice not in (None, *get_args(literal)):
        raise InputError(f"unknown {name} {choice!r}: choose from {', '.join(get_args(literal))}")
    return choice


def _resolve_task(game: object) -> Task:
    if isinstance(game, _PATH_TYPES):
        return load_task(os.fspath(game))
    if isinstance(game, Game):
        return game
    if callable(game):
        return Environment(game)
    raise InputError(
        "game must be a name, a Game, or a function that returns a Gymnasium environment,"
        f" got {type(game).__name__}"
    )


def _check_alphago_options(
    state: RunState, expert_games: str | Path | None, stages: int | None, ray: str | None
) -> None:
    if state.algorithm != "alphago":
        if expert_games is not None or stages is not None:
            raise InputError("--expert-games and --stages are for --algorithm alphago")
        return
    from zugzero.formats.expert_games import list_expert_files

    if not get_family(state.config.network).is_inline or ray:
        raise InputError("--algorithm alphago trains a sparse net, on one machine")
    if stages is not None and not 1 <= stages <= len(AlphaGoStage):
        raise InputError(f"stages must be from 1 to {len(AlphaGoStage)}, got {stages}")
    if expert_games is not None:
        list_expert_files(Path(expert_games))
    elif stages == 1 or AlphaGoStage.SUPERVISED not in state.stages:
        raise InputError("AlphaGo's first stage needs --expert-games")


@translate_memory_errors()
def train(
    game: str | Path | Game | Callable[[], Any],
    out: str | Path,
    *,
    minutes: float | None = None,
    steps: int | None = None,
    algorithm: str | None = None,
    network: str | None = None,
    model: Model | None = None,
    device: str | None = None,
    init: str | Path | Sequence[str | Path] | None = None,
    threads: int | None = None,
    seed: int = 0,
    config: Overrides = None,
    expert_games: str | Path | None = None,
    stages: int | None = None,
    ray: str | None = None,
    on_progress: "Callable[[Progress], None] | None" = None,
) -> "Progress":
    """Train by self-play into the directory `out`, or resume the run that it holds.

    `game` may be a function that returns a Gymnasium environment. Training stops after `minutes`
    or `steps` more, or after five minutes if neither is given. `init` is the net that a new run
    starts from, or several to average. `threads` defaults to every core, or to one if `ray` is
    "local". AlphaGo learns from `expert_games`, and stops after `stages`.
    `model` defines a torch module to train, and `device` defaults to the fastest one.
    Return the final progress. Raise InputError for an invalid argument.
    """
    _check_numbers(minutes, steps=steps, threads=threads, seed=seed, stages=stages)
    init_nets: list[Any] = (
        list(init) if isinstance(init, list | tuple) else [init] * (init is not None)
    )
    paths = [("out", out), ("expert_games", expert_games or ""), *(("init", n) for n in init_nets)]
    for name, path in paths:
        _check_type(name, path, _PATH_TYPES, "a path")
    _check_type("ray", ray or "", str, "an address")
    _check_type("on_progress", on_progress or print, Callable, "a function")
    task = _resolve_task(game)
    thread_count = resolve_thread_count(1 if ray == "local" and threads is None else threads)
    minutes = DEFAULT_MINUTES if minutes is None and steps is None else minutes
    limit = TrainingLimit(
        math.inf if minutes is None else 60 * minutes, math.inf if steps is None else steps
    )
    require_extra("training", "train", "torch", "tensorboard", "joblib")
    _check_type("device", device or "", str, "a name")
    device = None if device is None else parse_device(device)
    request = RunRequest(
        task,
        _parse_choice("algorithm", algorithm, Algorithm),
        _parse_choice("network", network, NetworkKind),
        init_nets,
        read_overrides(config),
        seed,
        resolve_model(model),
        device,
    )
    if ray:
        _check_type("with ray, game", game, _PATH_TYPES, "a name or a file")
        check_address(ray)
    run = RunDirectory(Path(out))
    new_checkpoint = None if run.exists() else request.create_checkpoint()
    if new_checkpoint:  # before the directory is created
        _check_alphago_options(new_checkpoint.state, expert_games, stages, ray)
    with run.acquire_lock(), ExitStack() as stack:
        checkpoint = run.load(task.name) or new_checkpoint
        if checkpoint is None:
            raise InputError(f"the run in {out} has just been deleted")
        if checkpoint is not new_checkpoint:
            checkpoint = request.resume_checkpoint(checkpoint, run.path, min(limit) > 0)
            _check_alphago_options(checkpoint.state, expert_games, stages, ray)
        checkpoint = enter_due_phases(task, checkpoint, seed)
        options: dict[str, object] = {"out": out, "minutes": minutes, "steps": steps, "seed": seed}
        options |= {"algorithm": algorithm, "network": network, "threads": thread_count}
        options |= {"config": config, "init": init_nets if new_checkpoint else None}
        options |= {"expert-games": expert_games, "stages": stages, "device": device}
        options["model"] = None if model is None else "MODEL.py"  # a net names no code
        checkpoint.state.commands.append(format_train_command(task, options))

        from zugzero.training.stages import Stage
        from zugzero.training.trainer import Trainer

        create_remote_pool = stack.enter_context(connect(ray, str(game))) if ray else None
        trainer = Trainer(
            task,
            run,
            checkpoint,
            thread_count,
            seed,
            create_remote_pool,
            model=request.model,
            device=device,
        )
        if checkpoint.state.algorithm == "alphago":
            from zugzero.training.alphago import AlphaGoPipeline

            expert_path = None if expert_games is None else Path(expert_games)
            pipeline = AlphaGoPipeline(trainer, run, expert_path, thread_count)
            pipeline.run_stages(stages or len(AlphaGoStage), limit, on_progress)
        else:
            trainer.begin_stage(Stage())
            trainer.train(limit, on_progress)
            trainer.save()
        return trainer.get_progress(1.0)

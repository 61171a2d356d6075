"""A user's model: the function that creates its torch module, and the file that defines it."""

import copy
import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, TypeIs

from numpy.typing import ArrayLike

from zugzero.memory import translate_memory_errors
from zugzero_games import InputError
from zugzero_games.errors import convert_user_error, require_extra
from zugzero_games.jit import Float32Array

if TYPE_CHECKING:
    from torch import nn

MAX_MODEL_FILE_BYTES = 1 << 20


class MissingModelError(InputError):
    def __init__(self, net_path: Path) -> None:
        super().__init__(f"{net_path} was trained with --model: give the same model file")


@dataclass(frozen=True)
class ModelSpec:
    """The argument of a model file's `create_model`."""

    observation_shape: tuple[int, int, int]  # channels, rows, columns
    action_count: int


type ModelFactory = Callable[[ModelSpec], nn.Module]
type Model = str | os.PathLike[str] | ModelFactory | nn.Module  # what `model=` accepts
type BatchFunction = Callable[[Float32Array], tuple[ArrayLike, ArrayLike]]


@dataclass(frozen=True)
class ModelFile:
    """A `ModelFactory` that holds its source, so that it works on a machine without the file."""

    path: Path
    source: bytes = field(repr=False)

    def __call__(self, spec: ModelSpec) -> nn.Module:
        return _import_factory(self)(spec)


@dataclass(frozen=True)
class ModulePrototype:
    """A `ModelFactory` that copies a module, with its weights."""

    module: nn.Module

    def __call__(self, spec: ModelSpec) -> nn.Module:
        return copy.deepcopy(self.module)


@functools.cache
def _import_factory(file: ModelFile) -> ModelFactory:
    """Run `file`. Like a script, it may import the modules in its own directory."""
    name = f"zugzero_model_{hashlib.sha256(file.source).hexdigest()[:16]}"
    module = sys.modules[name] = ModuleType(name)
    module.__file__, directory = str(file.path), str(file.path.resolve().parent)
    sys.path.insert(0, directory)
    try:
        exec(compile(file.source, file.path, "exec"), vars(module))
    finally:
        sys.path.remove(directory)
    factory: ModelFactory | None = getattr(module, "create_model", None)
    if not callable(factory):
        raise InputError("a model file must define create_model(spec)")
    return factory


def _read_model_file(path: Path) -> ModelFile:
    if not path.is_file():
        raise InputError(f"there is no model file at {path}")
    if path.suffix.lower() != ".py":
        raise InputError(f"a model file must be Python source named FILE.py, got {path}")
    if path.stat().st_size > MAX_MODEL_FILE_BYTES:
        raise InputError(f"{path} exceeds the {MAX_MODEL_FILE_BYTES >> 20} MiB of a model file")
    return ModelFile(path, path.read_bytes())


def is_torch_module(value: object) -> TypeIs[nn.Module]:
    """Return whether `value` is a `torch.nn.Module`, without importing torch."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)


def resolve_model(model: Model | None) -> ModelFactory | None:
    """Return the factory for a model file, a factory or a module. It runs no code of the user's."""
    if model is None:
        return None
    require_extra("a model file", "train", "torch")
    if isinstance(model, str | os.PathLike):
        return _read_model_file(Path(model).expanduser())
    if is_torch_module(model):
        with report_model_errors(model):
            return ModulePrototype(copy.deepcopy(model).cpu())
    if callable(model):
        return model
    raise InputError(
        f"model must be a path, a create_model function or a module, got {type(model).__name__}"
    )


def get_model_name(factory: ModelFactory) -> str:
    """Return what error messages call the model."""
    return str(factory.path) if isinstance(factory, ModelFile) else "model"


@contextmanager
def report_model_errors(factory: ModelFactory) -> Iterator[None]:
    """Convert an exception from the model's code into one line that gives its location."""
    try:
        with translate_memory_errors():
            yield
    except MemoryError:
        raise
    except (Exception, SystemExit) as error:
        # A caller in Python gets the traceback as the cause.
        raise convert_user_error(Path(get_model_name(factory)), error) from error

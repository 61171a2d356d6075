"""Decorators that compile Python with Numba. Only this package uses Numba's and LLVM's internals.

`kernel` marks a function that Python calls. `inline` and `noinline` mark functions that only
compiled code calls. `generic` selects an implementation by the class of the first argument, so
that one kernel serves every game and every evaluator.
"""

import functools
import sys
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba import extending
from numpy.typing import NDArray

from zugzero_games.jit.cache import compute_source_digest, set_cache
from zugzero_games.jit.interpreter import Intrinsic, allow_interpretation
from zugzero_games.jit.pipeline import DeferredCompiler, InliningCompiler

Int64Array = NDArray[np.int64]
Float32Array = NDArray[np.float32]
MoveArray = NDArray[np.uint16]
Int32Array = NDArray[np.int32]

USER_MODULE_PREFIX = "zugzero_own_"  # of the module name of a user's game file

_OPTIONS = {"error_model": "numpy", "fastmath": {"contract", "nsz", "arcp", "reassoc"}}
_NO_WRAPPERS = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}

_KERNELS: list[Any] = []
_USER_DIGESTS: list[bytes] = []  # of the users' game files that this process has loaded
_UNKNOWN_DIGEST = b""  # in `_USER_DIGESTS`, for a game that was not loaded from a file

_Implementation = Callable[..., Any]
_FACTORIES: dict[Callable[..., Any], dict[type, Callable[[], _Implementation]]] = {}
_CLASSES_BY_NAME: dict[str, type] = {}


def _select_cache(dispatcher: Any) -> None:
    packages = sorted({name.partition(".")[0] for name in (__name__, dispatcher.__module__)})
    has_source = all(getattr(sys.modules.get(name), "__file__", None) for name in packages)
    if has_source and _UNKNOWN_DIGEST not in _USER_DIGESTS:
        set_cache(dispatcher, [*map(compute_source_digest, packages), *_USER_DIGESTS])
    else:
        set_cache(dispatcher, None)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first call, cache it on disk, and run it without the GIL."""
    _KERNELS.append(numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
    _select_cache(_KERNELS[-1])
    allow_interpretation(_KERNELS[-1])
    return cast(Function, _KERNELS[-1])


def include_source(digest: str) -> None:
    """Move every kernel to a cache that only processes with this user's file will read."""
    _USER_DIGESTS.append(digest.encode())
    for dispatcher in _KERNELS:
        _select_cache(dispatcher)


def _overload(
    function: Callable[..., Any],
    select: Callable[..., _Implementation],
    *,
    is_inlined: bool,
    boundscheck: bool = False,
) -> None:
    pipeline = InliningCompiler if is_inlined else DeferredCompiler
    options = {**_OPTIONS, **_NO_WRAPPERS, "pipeline_class": pipeline, "boundscheck": boundscheck}
    extending.overload(function, jit_options=options, strict=False)(select)


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Let compiled code call `function`, and copy its body into each caller."""
    _overload(function, lambda *_: function, is_inlined=True)
    return function


def noinline[Function: Callable[..., Any]](
    function: Function, *, boundscheck: bool = False
) -> Function:
    """Let compiled code call `function`, and leave inlining to LLVM's heuristics.

    With `boundscheck`, an array index that is out of range raises IndexError.
    """
    _overload(function, lambda *_: function, is_inlined=False, boundscheck=boundscheck)
    return function


def create_callee[Function: Callable[..., Any]](
    function: Function, *, boundscheck: bool = False
) -> Function:
    """Return an `inline` alias of `function`, which may be a user's and is left undecorated."""

    def call(*arguments: Any) -> Any:
        return function(*arguments)

    _overload(call, lambda *_: function, is_inlined=True, boundscheck=boundscheck)
    return cast(Function, call)


def intrinsic(
    definition: Callable[..., Any], python_function: Callable[..., Any] | None = None
) -> Callable[..., Any]:
    """Declare a function written as LLVM instructions. Interpreted code calls `python_function`."""
    return Intrinsic(definition, python_function)


def generic[Function: Callable[..., Any]](default: Function) -> Function:
    """Declare a compiled function whose body depends on its first argument's NamedTuple class.

    A class with no registered implementation uses `default`.
    """

    def get_implementation(owner: type) -> _Implementation:
        return factories[owner]() if owner in factories else default

    @functools.wraps(default)
    def dispatch(instance: Any, *arguments: Any) -> Any:  # for interpreted callers
        return get_implementation(type(instance))(instance, *arguments)

    factories = _FACTORIES[dispatch] = {}
    _overload(dispatch, lambda type_, *_: get_implementation(type_.instance_class), is_inlined=True)
    return cast(Function, dispatch)


def register_class(owner: type) -> None:
    """Prepare the NamedTuple class `owner` for compiled code, which must not have seen it yet."""
    # Numba identifies a NamedTuple by its name alone, and would run one class's code for another.
    module = owner.__module__
    if module.startswith(USER_MODULE_PREFIX) and not owner.__name__.endswith(module):
        owner.__name__ += f"_{module}"
    if not module.startswith("zugzero"):
        # An edit to it would not be detected, and no process without it could read the cache.
        include_source(_UNKNOWN_DIGEST.decode())
    if _CLASSES_BY_NAME.setdefault(owner.__name__, owner) is not owner:
        raise TypeError(f"a compiled class named {owner.__name__} exists already")


def register_factory(
    function: Callable[..., Any], owner: type, factory: Callable[[], _Implementation]
) -> None:
    """Let `factory` supply the generic `function`'s body for the class `owner`, on first use."""
    register_class(owner)
    _FACTORIES[function][owner] = functools.cache(factory)


def register_implementation(
    function: Callable[..., Any], owner: type, body: _Implementation
) -> None:
    """Give the generic `function` its body for the NamedTuple class `owner`."""
    register_factory(function, owner, lambda: body)

"""The disk cache of compiled kernels. A failure to read or write it only costs a compilation."""

import contextlib
import functools
import hashlib
import operator
import os
import pickle
import sys
import time
import uuid
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numba
import platformdirs
from numba.core import caching, codegen, compiler, serialize

MAX_UNUSED_SECONDS = 30 * 24 * 3600
_DIRECTORY_PREFIX = "zugzero-"
_DIGEST_LENGTH = 16  # hexadecimal digits
_SUFFIX = ".kernel"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_raises_on_miss = ContextVar("raises_on_miss", default=False)


class CacheMissError(Exception):
    """A kernel needs compilation inside `raise_on_cache_miss`."""


@contextlib.contextmanager
def raise_on_cache_miss() -> Iterator[None]:
    """On this thread, raise CacheMissError instead of compiling a kernel."""
    with _raises_on_miss.set(True):
        yield


@functools.cache
def compute_source_digest(package: str) -> bytes:
    """Hash the path and contents of every source file of `package`, which may be a single module.

    Numba only watches a kernel's own file, and would run stale code after an edit to a callee.
    """
    module = sys.modules[package]
    origin = Path(module.__file__ or "")
    paths = origin.parent.rglob("*.py") if hasattr(module, "__path__") else [origin]
    digest = hashlib.sha256()
    for path in sorted(filter(Path.is_file, paths)):
        digest.update(os.fsencode(path.relative_to(origin.parent)))
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.digest()


def get_cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("zugzero"))


def prune_directories(root: Path) -> None:
    """Remove the cache directories under `root` that were unused for MAX_UNUSED_SECONDS.

    Other programs may share `root`, so only directories and files with our names are removed.
    """
    for directory in root.glob(_DIRECTORY_PREFIX + "[0-9a-f]" * _DIGEST_LENGTH):
        with contextlib.suppress(OSError):
            unused_seconds = time.time() - directory.stat().st_mtime
            if unused_seconds > MAX_UNUSED_SECONDS and not directory.is_symlink():
                for path in directory.glob(f"*{_SUFFIX}"):
                    path.unlink()
                directory.rmdir()


@functools.cache
def _record_use(directory: Path) -> None:
    """A directory's modification time is the time of its last use."""
    with contextlib.suppress(OSError):
        os.utime(directory)
    with contextlib.suppress(OSError):
        prune_directories(directory.parent)


class KernelCache(caching.NullCache):  # type: ignore[misc]
    """One file for each signature, with a checksum, because corrupt machine code would be run.

    Files are replaced atomically and there is no index, so concurrent processes need no lock.
    """

    def __init__(self, function: Any, source_digests: Sequence[bytes]) -> None:
        digest = hashlib.sha256(b"".join(source_digests)).hexdigest()[:_DIGEST_LENGTH]
        self._directory = get_cache_root() / (_DIRECTORY_PREFIX + digest)
        self._function = function

    def _get_path(self, signature: Any, generator: Any) -> Path:
        function = self._function
        key = (
            (function.__module__, function.__qualname__, function.__code__.co_firstlineno),
            [str(argument_type) for argument_type in signature],
            (sys.version, numba.__version__, generator.magic_tuple()),
        )
        digest = hashlib.sha256(repr(key).encode()).hexdigest()[:_DIGEST_LENGTH]
        return self._directory / f"{function.__name__}-{digest}{_SUFFIX}"

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        target_context.refresh()
        _record_use(self._directory)
        with contextlib.suppress(OSError):
            contents = self._get_path(signature, target_context.codegen()).read_bytes()
            checksum, payload = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                return compiler.CompileResult._rebuild(target_context, *pickle.loads(payload))
        if _raises_on_miss.get():
            raise CacheMissError(self._function.__name__)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses that are valid in this process only
            return
        payload = serialize.dumps(result._reduce())
        temporary_path = self._directory / f"{uuid.uuid4().hex}{_SUFFIX}"
        with contextlib.suppress(OSError):
            self._directory.mkdir(parents=True, exist_ok=True)
            try:
                temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary_path.replace(self._get_path(signature, result.codegen))
            finally:
                temporary_path.unlink(missing_ok=True)


def has_hooks() -> bool:
    """Return whether this Numba has every private name that `KernelCache` relies on."""
    hooks = (
        (compiler, "CompileResult._rebuild"),
        (compiler, "CompileResult._reduce"),
        (serialize, "dumps"),
        (codegen, "CPUCodegen.magic_tuple"),
        (codegen, "CPUCodeLibrary.has_dynamic_globals"),
    )
    try:
        return all(operator.attrgetter(name)(module) for module, name in hooks)
    except AttributeError:
        return False


def set_cache(dispatcher: Any, source_digests: Sequence[bytes] | None) -> None:
    """Cache a kernel under `source_digests`. With None, or without the hooks, it is not cached.

    Numba's own disk cache is no fallback, since it would run stale code after an edit to a callee.
    """
    if source_digests is not None and has_hooks():
        dispatcher._cache = KernelCache(dispatcher.py_func, source_digests)
    else:
        dispatcher._cache = caching.NullCache()

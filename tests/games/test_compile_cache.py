import errno
import os
import sys
import types
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numba
import pytest

from zugzero_games.jit import cache, inline, kernel, noinline, pipeline


def double(number):
    return 2 * number


def count_cache_hits():
    """Call a new kernel, as a new process would."""
    dispatcher = kernel(double)
    assert dispatcher(21) == 42
    return sum(dispatcher.stats.cache_hits.values())


@pytest.fixture
def cache_root(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_digest_covers_every_source_file(tmp_path, monkeypatch):
    package = types.ModuleType("sample")
    package.__file__, package.__path__ = str(tmp_path / "__init__.py"), [str(tmp_path)]
    monkeypatch.setitem(sys.modules, "sample", package)
    (tmp_path / "nested").mkdir()
    digests = set()
    for name, text in [
        ("__init__.py", ""),
        ("config.py", "FIELDS = 'a', 'b'"),
        ("config.py", "FIELDS = 'b', 'a'"),
        ("nested/constants.py", "SIZE = 1"),
        ("nested/constants.py", "SIZE = 2"),
    ]:
        (tmp_path / name).write_text(text)
        digests.add(cache.compute_source_digest.__wrapped__("sample"))
    assert len(digests) == 5


@pytest.mark.parametrize(
    "corrupt",
    [
        lambda data: b"",
        lambda data: data[: len(data) // 2],
        lambda data: data[:500] + bytes(byte ^ 1 for byte in data[500:600]) + data[600:],
    ],
    ids=["empty", "truncated", "flipped bits"],
)
def test_a_corrupt_file_is_recompiled_and_replaced(cache_root, corrupt):
    assert (count_cache_hits(), count_cache_hits()) == (0, 1)
    for path in filter(Path.is_file, cache_root.rglob("*")):
        path.write_bytes(corrupt(path.read_bytes()))
    assert (count_cache_hits(), count_cache_hits()) == (0, 1)


@pytest.mark.parametrize("error_number", [errno.ENOSPC, errno.EROFS, errno.EACCES])
def test_a_failed_write_runs_uncached_and_leaves_no_file(cache_root, monkeypatch, error_number):
    def raise_error(*_):
        raise OSError(error_number, os.strerror(error_number))

    monkeypatch.setattr(os, "replace", raise_error)
    assert (count_cache_hits(), count_cache_hits()) == (0, 0)
    assert not list(filter(Path.is_file, cache_root.rglob("*")))


def test_a_cache_root_that_cannot_be_created_runs_uncached(cache_root):
    cache_root.write_text("a file")
    assert (count_cache_hits(), count_cache_hits()) == (0, 0)


def test_concurrent_writers_keep_their_own_code(cache_root):
    kernel_cache, plain = kernel(double)._cache, numba.njit(double)
    assert (plain(1), plain(1.0)) == (2, 2)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(kernel_cache.save_overload, plain.overloads, plain.overloads.values()))
    for signature in plain.overloads:
        assert kernel_cache.load_overload(signature, plain.targetctx).signature.args == signature


def test_only_our_unused_directories_are_pruned(cache_root):
    count_cache_hits()
    (current,) = cache_root.iterdir()
    os.utime(current, (0, 0))
    unused, recent, mixed = (f"zugzero-{digit * 16}" for digit in "012")
    foreign = "3" * 16
    for name in unused, recent, mixed, foreign:
        (cache_root / name).mkdir()
        (cache_root / name / ("notes.txt" if name == mixed else "f.kernel")).touch()
        if name != recent:
            os.utime(cache_root / name, (0, 0))
    cache._record_use.cache_clear()
    assert count_cache_hits() == 1
    remaining = {path.parent.name for path in cache_root.glob("*/*")}
    assert remaining == {current.name, recent, mixed, foreign}
    assert not (cache_root / unused).exists()


def test_a_missing_cache_hook_runs_uncached(cache_root, monkeypatch):
    monkeypatch.delattr(numba.core.compiler.CompileResult, "_rebuild")
    assert (count_cache_hits(), count_cache_hits()) == (0, 0)
    assert not cache_root.exists()


@pytest.mark.parametrize("hooks", [None, "LIBRARY_HOOKS", "CODEGEN_HOOKS"])
def test_a_missing_pipeline_hook_selects_numbas_pipeline(monkeypatch, hooks):
    finalized = []
    finalize = pipeline._LinkOnlyLibrary._finalize_final_module
    monkeypatch.setattr(
        pipeline._LinkOnlyLibrary,
        "_finalize_final_module",
        lambda library: finalized.append(finalize(library)),
    )
    if hooks:
        monkeypatch.setattr(pipeline, hooks, (*getattr(pipeline, hooks), "_removed_hook"))
    increment = inline(lambda number: number + 1)
    square = noinline(lambda number: increment(number) ** 2)
    assert numba.njit(lambda number: square(number))(3) == 16
    assert bool(finalized) == (hooks is None)

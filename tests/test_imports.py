"""Rules for imports that the layer contract does not express."""

import graphlib
import re
from pathlib import Path

import grimp

ROOT = Path(__file__).parents[1]


def test_modules_have_no_import_cycle():
    graph = grimp.build_graph("zugzero", "zugzero_games", cache_dir=None)
    imports = {name: graph.find_modules_directly_imported_by(name) for name in graph.modules}
    # A package's own module exports names lazily, and its submodules import the rest from it.
    del imports["zugzero"], imports["zugzero_games"]
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(graph.modules)


def test_only_the_jit_package_imports_numba_or_llvm():
    directories = {
        path.parent
        for root in ("engine", "games")
        for path in (ROOT / root).rglob("*.py")
        if re.search(r"^\s*(from|import) (numba|llvmlite)\b", path.read_text("utf-8"), re.MULTILINE)
    }
    assert directories == {ROOT / "games" / "zugzero_games" / "jit"}

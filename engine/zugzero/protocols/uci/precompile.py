"""Fills the compile cache in a process of its own, which continues if the engine is killed."""

import contextlib
import gc
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from zugzero.protocols.uci.options import find_option

_LOCK_TIMEOUT_SECONDS = 300


def compile_in_subprocess(options: dict[str, Any], cache_root: Path) -> None:
    """Cache the kernels that the UCI `options` need. After a failure, they are not cached."""
    with contextlib.suppress(OSError):
        subprocess.run(
            [sys.executable, "-P", "-m", __name__, str(cache_root), json.dumps(options)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )


def _fill_cache(options: dict[str, Any], cache_root: Path) -> None:
    """The lock lets engines that start together share one compilation."""
    from filelock import FileLock  # slow to import, and most launches compile nothing

    with FileLock(cache_root / "zugzero-uci.lock", _LOCK_TIMEOUT_SECONDS):
        from zugzero.protocols.uci.engine import Engine

        gc.disable()  # the collector would take a tenth of the compiler's time
        engine = Engine(print, print)
        engine.load_player()
        for name, value in options.items():
            engine.set_option(find_option(name), value)


if __name__ == "__main__":
    _fill_cache(json.loads(sys.argv[2]), Path(sys.argv[1]))

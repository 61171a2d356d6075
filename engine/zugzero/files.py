"""Reading users' text files, and writing files so that a crash loses nothing."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import TextIO

_RETRY_DELAYS = (0.01, 0.05, 0.2, 0.5, 1.0, 3.0)  # seconds
_SHARING_ERRORS = (5, 32)  # ERROR_ACCESS_DENIED and ERROR_SHARING_VIOLATION


def open_text(path: Path) -> TextIO:
    """Open a UTF-8 file for reading, skipping a BOM and replacing invalid bytes."""
    return path.open(encoding="utf-8-sig", errors="replace")


def is_sharing_violation(error: OSError) -> bool:
    """Return whether Windows refused to replace or delete a file that another process has open."""
    return getattr(error, "winerror", None) in _SHARING_ERRORS


def _replace_file(source: Path, target: Path) -> None:
    for delay in (*_RETRY_DELAYS, None):
        try:
            source.replace(target)
            return
        except OSError as error:
            if delay is None or not is_sharing_violation(error):
                raise
            time.sleep(delay)


def write_atomically(path: Path, data: bytes) -> None:
    """Write `data`, so that `path` holds either all of it or its previous contents.

    An existing file keeps its mode. A symbolic link stays, and its target is replaced.
    """
    target = path.resolve()
    temporary_path = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with temporary_path.open("wb") as file:
            with suppress(FileNotFoundError, PermissionError):  # FAT has no modes
                shutil.copymode(target, temporary_path)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        _replace_file(temporary_path, target)
    except OSError as error:
        error.filename, error.filename2 = str(path), None
        raise
    finally:
        temporary_path.unlink(missing_ok=True)

"""One exception for the allocation failures that libraries report in their own ways."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from zugzero_games import InputError

# Torch on a CPU and on a GPU, ONNX Runtime, the C++ runtime, and `threading`.
_ALLOCATION_FAILURE = re.compile(
    "can't allocate memory|not enough memory|out of memory|failed to allocate|cannot allocate"
    "|bad.alloc|can't start new thread|pthread_create failed",
    re.IGNORECASE,
)


@contextmanager
def translate_memory_errors() -> Iterator[None]:
    """Raise `MemoryError` in place of a library's exception for a failed allocation."""
    try:
        yield
    except InputError, OSError:  # their messages can contain a user's text
        raise
    except Exception as error:
        if _ALLOCATION_FAILURE.search(str(error)):
            raise MemoryError(str(error)) from error
        raise

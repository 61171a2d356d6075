"""The accelerators of this machine. Torch is imported only if one may be present."""

import ctypes
import importlib.metadata
import sys
from collections.abc import Iterable
from pathlib import Path


def _may_have_cuda() -> bool:
    """Return False only if torch cannot have a `cuda` device, which is also its name for ROCm."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return Path("/dev/kfd").exists() or "rocm" in importlib.metadata.version("torch")
    return True


def count_devices(device_type: str) -> int:
    """Return the number of devices of type "cuda" or "mps". Torch must be installed."""
    if not (_may_have_cuda() if device_type == "cuda" else sys.platform == "darwin"):
        return 0
    import torch

    if device_type == "cuda":
        return torch.cuda.device_count() if torch.cuda.is_available() else 0
    return int(torch.backends.mps.is_available())


def find_accelerator(device_types: Iterable[str] = ("cuda", "mps")) -> str | None:
    """Return the first of `device_types` that this machine has, if any."""
    return next(filter(count_devices, device_types), None)

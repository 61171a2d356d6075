"""The choice of the learner's device."""

import re

from zugzero.config.schema import Architecture
from zugzero.networks.devices import count_devices
from zugzero.networks.family import get_family
from zugzero_games import InputError

CPU = "cpu"


def parse_device(name: str) -> str:
    """Return `name` as torch spells it. Raise InputError unless this machine has that device."""
    match = re.fullmatch(r"cpu|(cuda|mps)(?::([0-9]{1,3}))?", name.strip().lower())
    if not match:
        raise InputError(f"unknown device {name[:40]!r}: choose from cpu, cuda, cuda:INDEX, mps")
    device_type, index = match.groups()
    if device_type and int(index or 0) >= (count := count_devices(device_type)):
        raise InputError(
            f"device {match[0]} is not available: torch finds {count} of type {device_type}"
        )
    return f"{device_type}:{int(index)}" if index else match[0]


def select_device(architecture: Architecture, requested: str | None = None) -> str:
    """Return `requested`, validated, or else the fastest device to train `architecture`."""
    if requested is not None:
        return parse_device(requested)
    # As a CUDA graph, even the step of a net that plays faster on a CPU is faster on a GPU.
    candidates = "cuda", *get_family(architecture).accelerators
    return next(filter(count_devices, candidates), CPU)

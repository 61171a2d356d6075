"""A Ray cluster on this machine alone. No other module uses Ray's private names."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib import metadata
from unittest import mock

from zugzero_games import InputError

SUPPORTED_RAY_VERSION = "2.61"  # whose network access `restrict_to_loopback` is known to cover
LOCAL_OPTIONS = {"include_dashboard": False, "object_store_memory": 512 << 20}  # of `ray.init`

_ENVIRONMENT = {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # or Ray replaces 127.0.0.1 with the LAN address
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_worker_niceness": "0",  # or any other busy process would starve the workers
}
_PRIVATE_OVERRIDES = {
    "ray_constants.ENABLE_RAY_CLUSTER": False,
    # Both query cloud metadata addresses, even with the dashboard and usage reports disabled.
    "node.Node.start_api_server": lambda *_, **__: None,
    "accelerators.tpu._get_tpu_metadata": lambda *_, **__: None,
}


def check_ray_version() -> None:
    """Raise InputError unless the installed Ray is `SUPPORTED_RAY_VERSION`."""
    version = metadata.version("ray")
    if not version.startswith(f"{SUPPORTED_RAY_VERSION}."):
        raise InputError(
            f"--ray local needs Ray {SUPPORTED_RAY_VERSION} to stay on loopback, got {version}:"
            " install that version, or omit --ray to use threads"
        )


@contextmanager
def restrict_to_loopback() -> Iterator[None]:
    """Make the Ray nodes that start in this context listen on loopback and contact nothing else."""
    check_ray_version()
    with ExitStack() as stack:
        stack.enter_context(mock.patch.dict(os.environ, _ENVIRONMENT))
        for target, value in _PRIVATE_OVERRIDES.items():
            stack.enter_context(mock.patch(f"ray._private.{target}", value))
        yield

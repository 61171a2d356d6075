"""Safetensors files with a versioned JSON header as metadata. Reading one runs no code."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from zugzero.files import write_atomically
from zugzero_games import InputError

Tensors = dict[str, NDArray[Any]]

MAX_FILE_BYTES = 4 << 30
_METADATA_KEY = "zugzero"
_MODEL_PREFIX = "model."


class Header(msgspec.Struct, kw_only=True):
    format: int
    game: str


def write_tensors(path: Path, header: Header, tensors: Tensors) -> None:
    """Write a file atomically. Raise InputError if it would be too large to read."""
    metadata = {_METADATA_KEY: msgspec.json.encode(header).decode()}
    data = safetensors.numpy.save(tensors, metadata)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path} would exceed {MAX_FILE_BYTES >> 30} GiB: use a smaller net")
    write_atomically(path, data)


def convert_to_float32(tensors: Tensors, path: Path) -> Tensors:
    """Return `tensors` as finite float32 arrays, or raise InputError naming `path`.

    The integer and boolean buffers of a user's model keep their dtype.
    """
    converted = {}
    for name, tensor in tensors.items():
        if tensor.dtype.kind in "biu" and name.rpartition("/")[2].startswith(_MODEL_PREFIX):
            converted[name] = tensor
            continue
        if tensor.dtype.kind != "f":
            raise InputError(f"{path} is damaged: {name[:40]!r} has dtype {tensor.dtype}")
        with np.errstate(over="ignore"):
            converted[name] = tensor.astype(np.float32)
        if not np.isfinite(converted[name]).all():
            raise InputError(f"{path} is damaged: {name[:40]!r} has values that are not finite")
    return converted


def read_tensors[HeaderT: Header](
    path: Path,
    description: str,
    header_type: type[HeaderT],
    latest_format: int,
    game: str | None,
    migrate: Callable[[dict[str, Any]], None] | None = None,
) -> tuple[HeaderT, Tensors]:
    """Return the header and tensors of a file, which must be for `game` unless that is None.

    Error messages call the file a `description`. `migrate` updates the JSON header
    of an older format in place.
    """
    if not path.is_file():
        raise InputError(f"there is no {description} at {path}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"{path} is too large: a {description} has at most {MAX_FILE_BYTES >> 30} GiB"
        )
    try:
        with safetensors.safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_METADATA_KEY)
            if text is None:
                raise InputError(f"{path} is not a Zugzero {description}")
            base_header = msgspec.json.decode(text, type=Header)
            if base_header.format > latest_format:
                raise InputError(f"{path} was written by a newer Zugzero: upgrade to open it")
            if game not in (None, base_header.game):
                raise InputError(
                    f"{path} is a {description} for {base_header.game[:40]!r}, not {game}"
                )
            header, names = msgspec.json.decode(text), file.keys()
            if migrate and base_header.format < latest_format:
                migrate(header)
            header["format"] = latest_format
            tensors = {name: file.get_tensor(name) for name in names}
            return msgspec.convert(header, header_type), tensors
    except (safetensors.SafetensorError, msgspec.MsgspecError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is truncated, or not a {description} ({error})") from None

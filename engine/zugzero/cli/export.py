"""The export command."""

from pathlib import Path
from typing import Annotated

import typer

from zugzero.cli.common import GameName, Json, print_result
from zugzero_games import InputError, load_task
from zugzero_games.errors import require_extra


def export(
    game: GameName,
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help="The file to write.")],
    net: Annotated[
        str, typer.Option("--net", metavar="NET", help="A net file or a run directory.")
    ] = "default",
    as_json: Json = False,
) -> None:
    """Write a built-in net as an ONNX model."""
    if out.suffix.lower() != ".onnx":  # this also keeps a net file from being overwritten
        raise InputError(f"--out must end in .onnx, got {out}")
    require_extra("export", "onnx", "onnx")
    from zugzero.networks.export import export_network
    from zugzero.networks.loader import load_net
    from zugzero.networks.model import MissingModelError
    from zugzero.networks.network import find_net

    task = load_task(game)
    try:
        network = load_net(task, find_net(task, net))
    except MissingModelError:
        raise InputError(
            f"{net} was trained with --model: pass the module from zugzero.load_network to"
            " torch.onnx.export instead"
        ) from None
    paths = [str(path) for path in export_network(network, out.expanduser())]
    fields = dict(zip(("file", "dynamics_file"), paths, strict=False))
    print_result(as_json, fields, f"Wrote {' and '.join(paths)}")

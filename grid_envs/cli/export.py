"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from grid_envs.cli.flags import Trust
from grid_envs.errors import needs_extra
from grid_envs.support.console import printable


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder or an SB3 model file.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="The file to write.")],
    statistics: Annotated[
        Path | None, typer.Option(help="VecNormalize's file, if it isn't beside the model.")
    ] = None,
    opset: Annotated[int, typer.Option(help="The version of ONNX's operators.")] = 18,
    trust: Trust = False,
) -> None:
    """Write a trained model as an ONNX file."""
    with needs_extra("export"):
        from grid_envs.sb3.models.exporting import export_onnx

    export_onnx(run, file, statistics, opset=opset, trust=trust)
    print(f"Wrote {printable(str(file))}")

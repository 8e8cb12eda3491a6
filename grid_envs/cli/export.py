"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from grid_envs.errors import needs_extra
from grid_envs.support.files import WEIGHTS_FILE


def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder or an SB3 model file.")],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="The file to write.")],
    statistics: Annotated[
        Path | None, typer.Option(help="VecNormalize's file, if it isn't beside the model.")
    ] = None,
) -> None:
    """Write a trained model as an ONNX file."""
    if run.suffix == ".npz" or (run / WEIGHTS_FILE).exists():
        raise ValueError(f"{run} holds weights that are no SB3 model, so it can't be exported")
    with needs_extra("export"):
        from grid_envs.sb3.exporting import export_onnx

    export_onnx(run, file, statistics)
    print(f"Wrote {file}")

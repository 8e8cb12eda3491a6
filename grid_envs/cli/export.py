"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from grid_envs import pretrained
from grid_envs.cli.flags import Trust
from grid_envs.errors import needs_extra
from grid_envs.support.console import printable

_OPSET = 18


def export(
    run: Annotated[
        str, typer.Argument(metavar="RUN", help="A run folder, an SB3 model file, or pretrained.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="The file to write.")],
    env_id: Annotated[
        str | None, typer.Option("--env", metavar="ID", help="With pretrained: whose agent.")
    ] = None,
    statistics: Annotated[
        Path | None, typer.Option(help="VecNormalize's file, if it isn't beside the model.")
    ] = None,
    opset: Annotated[int, typer.Option(help="The version of ONNX's operators.")] = _OPSET,
    trust: Trust = False,
) -> None:
    """Write a trained model as an ONNX file."""
    from grid_envs.runs.storage.stored_model import is_pretrained

    if is_pretrained(run):  # Copying its file needs no PyTorch.
        if statistics is not None or opset != _OPSET:
            raise ValueError(
                "a pretrained agent is ONNX already: leave out --statistics and --opset"
            )
        pretrained.export(env_id, file)
    else:
        if env_id is not None:
            raise ValueError("a model knows its own game: --env is only for pretrained")
        with needs_extra("export"):
            from grid_envs.sb3.models.exporting import export_onnx

        export_onnx(run, file, statistics, opset=opset, trust=trust)
    print(f"Wrote {printable(str(file))}")

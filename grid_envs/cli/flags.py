"""The arguments and flags that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

from grid_envs.core.provenance.permissions import permitting

AGENT_HELP = "A name such as greedy or pretrained, a run folder, or a model's file."


def _permit_differences(context: typer.Context, names: list[str] | None) -> list[str] | None:
    """Allow the named differences in every model that the command opens."""
    context.with_resource(permitting(may_differ=names))
    return names


Target = Annotated[str, typer.Argument(metavar="ID", help="An environment ID, or a run folder.")]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="An env option; may be repeated."),
]
Seed = Annotated[int | None, typer.Option(min=0, help="Fixes everything random.")]
Opponent = Annotated[
    str | None,
    typer.Option(
        help="An agent for the other seats, such as pretrained, or one each with commas between."
    ),
]
MaxSteps = Annotated[int, typer.Option(min=1, help="Stop a game after this many steps.")]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust", help="Open model files that need more than the allow-list. They can run code."
    ),
]
MayDiffer = Annotated[
    list[str] | None,
    typer.Option(
        "--may-differ",
        metavar="NAME",
        callback=_permit_differences,
        help="What may differ from a model's training: rules, an option or a wrapper.",
    ),
]

# What a command prints or plots.
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print the table as Markdown.")]
Plot = Annotated[Path | None, typer.Option(help="Save a chart: .png, .svg or .pdf.")]

# The commands that show a game take these.
RecordFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save the game: .json, .txt, .psq or .sgf.")
]
Analyse = Annotated[
    str | None, typer.Option(metavar="AGENT", help="Show what this agent makes of each move.")
]

# The commands that read a record take these.
RecordSource = Annotated[
    str, typer.Argument(help="A .json, .psq, SGF or move-list file, or moves such as h8i9j10.")
]
Env = Annotated[
    str | None, typer.Option("--env", metavar="ID", help="The game of a file that doesn't name it.")
]
Rule = Annotated[
    str | None, typer.Option(help="freestyle, exact or renju, for a .psq, SGF or move list.")
]

"""The argument and flags of the commands that read a record."""

from typing import Annotated

import typer

RecordSource = Annotated[
    str, typer.Argument(help="A .json, .psq, SGF or move-list file, or moves such as h8i9j10.")
]
Env = Annotated[
    str | None, typer.Option("--env", metavar="ID", help="The game of a file that doesn't name it.")
]
Rule = Annotated[
    str | None, typer.Option(help="freestyle, exact or renju, for a .psq, SGF or move list.")
]

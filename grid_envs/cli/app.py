"""Puts the commands together. Each imports what it needs when it runs, so `--help` is quick."""

import io
import os
import sys
import warnings
from typing import Annotated

import typer

from grid_envs.cli import analysing, bench, export, playing, reports, train, viewing
from grid_envs.cli.brain import serve
from grid_envs.support.console import INTERRUPTED, import_games, printable, reporting_mistakes, tell
from grid_envs.version import __version__

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False)
brain = typer.Typer(add_completion=False, pretty_exceptions_enable=False)

app.command("list")(reports.list_games)
app.command(context_settings=train.CONTEXT_SETTINGS)(train.train)
app.command()(playing.play)
app.command()(viewing.watch)
app.command()(viewing.replay)
app.command()(analysing.analyse)
app.command()(reports.evaluate)
app.command()(reports.tournament)
app.command()(reports.compare)
app.command()(reports.solve)
app.command()(bench.bench)
app.command()(export.export)
brain.command()(serve)


@app.callback(invoke_without_command=True)
def _before_any_command(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    modules: Annotated[
        list[str] | None,
        typer.Option("--import", metavar="MODULE", help="Import a module that registers games."),
    ] = None,
) -> None:
    """Train, play, watch, evaluate and solve board games, your own included."""
    if version or context.invoked_subcommand is None:
        print(f"grid-envs {__version__}" if version else context.get_help())
        raise typer.Exit
    import_games(modules or ())


def main() -> None:
    _run(app, "grid-envs")


def brain_main() -> None:
    _run(brain, "pbrain-grid-envs")


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    tell(f"warning: {printable(str(message))}")


def _run(commands: typer.Typer, name: str) -> None:
    """Run a program, with one line for each warning or mistake, and exit with its status."""
    warnings.showwarning = _show_warning
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # A legacy console shows ? instead of failing.
    try:
        with reporting_mistakes():
            status = _dispatch(commands, name)
            print(end="", flush=True)  # If the reader has left, this raises while it can be caught.
    except BrokenPipeError:  # The reader has left, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    raise SystemExit(status)


def _dispatch(commands: typer.Typer, name: str) -> int:
    """Run the command that was typed, and return its status. Wrong usage raises `ValueError`."""
    try:
        return commands(prog_name=name, standalone_mode=False) or 0
    except typer.Abort:
        return INTERRUPTED
    except Exception as error:
        # The class of usage errors lives in another module in each version of Typer.
        if hasattr(error, "format_message"):
            raise ValueError(error.format_message()) from None
        raise

"""The `pbrain-grid-envs` command."""

import sys
from typing import Annotated, Any

import typer

from grid_envs.cli.flags import Seed


def serve(
    agent: Annotated[str, typer.Option(help="An agent's name, or a run folder.")] = "search",
    seed: Seed = None,
) -> None:
    """Play Gomoku or Renju over the Gomocup protocol, on standard input and output."""
    from grid_envs.inarow.gomocup.brain import Brain

    streams: Any = sys.stdin, sys.stdout
    if streams[0] is None:
        raise ValueError("standard input is closed, so no command can arrive")
    streams[0].reconfigure(encoding="utf-8", errors="replace", newline=None)
    streams[1].reconfigure(errors="replace", newline="")
    Brain(agent, seed).serve(*streams)

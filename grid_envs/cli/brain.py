"""The `pbrain-grid-envs` command."""

import contextlib
import io
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from grid_envs.cli.flags import AGENT_HELP, Seed, Trust
from grid_envs.support import files

AGENT_VARIABLE = "GRID_ENVS_AGENT"
AGENT_SUFFIX = ".agent"


def serve(
    agent: Annotated[
        str | None,
        typer.Option(
            help=f"{AGENT_HELP} The default is read from the file with this program's name plus "
            f"{AGENT_SUFFIX}, or else from ${AGENT_VARIABLE}, or else it is search."
        ),
    ] = None,
    seed: Seed = None,
    prepare: Annotated[
        int | None,
        typer.Option(metavar="SIZE", help="Compile what games on this board need, and leave."),
    ] = None,
    trust: Trust = False,
) -> None:
    """Play Gomoku or Renju over the Gomocup protocol, on standard input and output."""
    from grid_envs.inarow.gomocup.brain import Brain

    if agent is None:
        # A manager that passes no agent can't pass `--trust` either, so that may stand beside it.
        agent, trust_flags = re.subn(r"^--trust\s+|\s+--trust$", "", _default_agent())
        trust = trust or trust_flags > 0
    brain = Brain(agent, seed, trust)
    if prepare is not None:
        with contextlib.closing(brain):
            brain.prepare((prepare, prepare))
        return
    if sys.stdin is None:
        raise ValueError("standard input is closed, so no command can arrive")
    replies = sys.stdout
    if isinstance(replies, io.TextIOWrapper):
        replies.reconfigure(errors="replace", newline="")
    # A manager would take anything that an agent prints for a reply.
    with contextlib.redirect_stdout(sys.stderr):
        brain.serve(files.standard_input(), replies)


def _default_agent() -> str:
    """Return the agent of a brain whose manager passes it no arguments, as is usual."""
    beside = Path(sys.argv[0].removesuffix(".exe") + AGENT_SUFFIX)
    if not beside.is_file():
        return os.environ.get(AGENT_VARIABLE) or "search"
    agent = files.decode(files.read_bytes(beside)).strip()
    os.chdir(beside.parent)  # Paths in the file start from there, wherever the manager runs us.
    return agent

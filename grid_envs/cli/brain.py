"""The `pbrain-grid-envs` command."""

import contextlib
import io
import os
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from grid_envs.cli.flags import Seed, Trust
from grid_envs.support import files

AGENT_VARIABLE = "GRID_ENVS_AGENT"
AGENT_SUFFIX = ".agent"


def serve(
    agent: Annotated[
        str | None,
        typer.Option(
            help=f"An agent's name, or a run folder. By default, what the file of this program's "
            f"name plus {AGENT_SUFFIX} says, else ${AGENT_VARIABLE}, else search."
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

    if agent is None:  # Such a manager can't pass `--trust` either, so it may stand with the agent.
        agent, found = re.subn(r"^--trust\s+|\s+--trust$", "", _default_agent())
        trust = trust or found > 0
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
    """The agent of a brain whose manager, as most do, passes it no arguments."""
    beside = Path(sys.argv[0].removesuffix(".exe") + AGENT_SUFFIX)
    if not beside.is_file():
        return os.environ.get(AGENT_VARIABLE) or "search"
    agent = files.decode(files.read_bytes(beside)).strip()
    os.chdir(beside.parent)  # Paths in the file start from there, wherever the manager runs us.
    return agent

"""Flags that several commands take."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from grid_envs.registry import PRESETS, agent_entry_points, preset
from grid_envs.support.key_values import parse_key_values, split_at_commas

Target = Annotated[str, typer.Argument(metavar="ID", help="An environment ID, or a run folder.")]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="KEY=VALUE", help="An env option; may be repeated."),
]
Seed = Annotated[int | None, typer.Option(min=0, help="Fixes everything random.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Trust = Annotated[
    bool,
    typer.Option(
        "--trust", help="Open model files that need more than the allow-list. They can run code."
    ),
]
Opponent = Annotated[
    str | None, typer.Option(help="An agent for the other seats, or one each with commas between.")
]
MaxSteps = Annotated[int, typer.Option(min=1, help="Stop a game after this many steps.")]


def resolve(
    target: str, agents: list[str], pairs: list[str] | None
) -> tuple[str, list[str], dict[str, Any]]:
    """The ID, agents and options meant. A run folder gives its own; `--option` overrides."""
    options = parse_key_values(pairs)
    if target in PRESETS or not Path(target).is_dir():
        preset(target)
        return target.removeprefix("grid_envs:"), agents, options
    from grid_envs.runs.folder import read_run

    run = read_run(target)
    if target in agent_entry_points(preset(run.env_id).family.name):
        target = os.curdir + os.sep + target  # Or it would be taken for the built-in agent.
    return run.env_id, [target, *agents], run.env_options | options


def split_players(text: str) -> list[str]:
    """Split at commas, but not those between one agent's settings: `search:nodes=9,seconds=1`."""
    players: list[str] = []
    for part in split_at_commas(text) or [""]:
        setting = part.partition("=")[0].strip().isidentifier() and "=" in part
        if setting and players and ":" in players[-1]:
            players[-1] += f",{part}"
        else:
            players.append(part.strip())
    return players


def opponents(text: str | None) -> str | list[str] | None:
    if text is None:
        return None
    players = split_players(text)
    return players if len(players) > 1 else players[0]

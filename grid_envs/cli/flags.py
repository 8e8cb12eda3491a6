"""Flags that several commands take."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from grid_envs.core.provenance.permissions import permitting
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


def _allow(context: typer.Context, names: list[str] | None) -> list[str] | None:
    """Let the names hold for every model that the command opens."""
    context.with_resource(permitting(named=names))
    return names


MayDiffer = Annotated[
    list[str] | None,
    typer.Option(
        "--may-differ",
        metavar="NAME",
        callback=_allow,
        help="What may differ from a model's training: rules, an option or a wrapper.",
    ),
]
Opponent = Annotated[
    str | None, typer.Option(help="An agent for the other seats, or one each with commas between.")
]
MaxSteps = Annotated[int, typer.Option(min=1, help="Stop a game after this many steps.")]


def resolve(
    target: str,
    agents: list[str],
    pairs: list[str] | None,
    trust: bool = False,
    opponent: str | None = None,
) -> tuple[str, list[str], dict[str, Any]]:
    """The ID, agents and options meant, once it is known that every player can play that game.

    A run folder gives its own, and flags override them. Only the options that the user typed
    excuse a difference from a model's training.
    """
    from grid_envs import agents as catalogue
    from grid_envs.core.envs.factory import make_engine, make_options

    typed, others = parse_key_values(pairs), split_players(opponent) if opponent else []
    with permitting(trust, typed):
        env_id, own, options = _meant_by(target)
        options |= typed
        game = make_options(env_id, **options | {"opponent": None})
        for player in [*agents, *others] if own else agents[1:]:
            catalogue.make(player, make_engine(game)).close()
    if others:
        options["opponent"] = others if len(others) > 1 else others[0]
    return env_id, [*own, *agents], options


def _meant_by(target: str) -> tuple[str, list[str], dict[str, Any]]:
    """The ID, agents and options that an ID or a run folder stands for."""
    if target in PRESETS or not Path(target).is_dir():
        preset(target)
        return target.removeprefix("grid_envs:"), [], {}
    from grid_envs.runs.storage.folder import read_run

    run = read_run(target)
    if target in agent_entry_points(preset(run.env_id).family):
        target = os.curdir + os.sep + target  # Or it would be taken for the built-in agent.
    return run.env_id, [target], run.env_options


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

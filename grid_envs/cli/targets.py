"""From the ID or run folder that a command is given to a game and its players."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from grid_envs.core.provenance.permissions import permitting
from grid_envs.registry import PRESETS, agent_entry_points, preset
from grid_envs.support.key_values import parse_key_values, split_at_commas


class Lineup(NamedTuple):
    """A game, and the agents that a command is about. A run folder's own agent comes first."""

    env_id: str
    agents: list[str]
    options: dict[str, object]


def resolve(
    target: str,
    agents: Sequence[str],
    option_pairs: list[str] | None,
    trust: bool = False,
    opponent: str | None = None,
) -> Lineup:
    """Work out a command's game and agents, and make sure that each player can play that game.

    A run folder brings its own ID, agent and options, and flags override those options. Only the
    options that the user typed excuse a difference from a model's training.
    """
    typed = parse_key_values(option_pairs)
    opponents = split_players(opponent) if opponent else []
    with permitting(trust, passed_options=typed):
        own = _lineup_of(target)
        options = own.options | typed
        # The first agent is checked as soon as it plays. The others are checked now: before any
        # game is played, and before a run's options are passed on as if the user had typed them.
        unchecked = [*agents, *opponents] if own.agents else agents[1:]
        _check_players(unchecked, own.env_id, options)
    if opponents:
        options["opponent"] = opponents if len(opponents) > 1 else opponents[0]
    return Lineup(own.env_id, [*own.agents, *agents], options)


def split_players(text: str) -> list[str]:
    """Split at commas, but not those between one agent's settings: `search:nodes=9,seconds=1`."""
    players: list[str] = []
    for part in split_at_commas(text) or [""]:
        name, equals, _ = part.partition("=")
        is_setting = bool(equals) and name.strip().isidentifier()
        if is_setting and players and ":" in players[-1]:
            players[-1] += f",{part}"
        else:
            players.append(part.strip())
    return players


def _lineup_of(target: str) -> Lineup:
    """Return what an ID or a run folder stands for by itself."""
    if target in PRESETS or not Path(target).is_dir():
        preset(target)  # This refuses an unknown ID.
        return Lineup(target.removeprefix("grid_envs:"), [], {})
    from grid_envs.runs.storage.folder import read_run

    run = read_run(target)
    if target in agent_entry_points(preset(run.env_id).family):
        target = os.curdir + os.sep + target  # Otherwise it would name the built-in agent.
    return Lineup(run.env_id, [target], run.env_options)


def _check_players(players: Sequence[str], env_id: str, options: Mapping[str, object]) -> None:
    from grid_envs import agents
    from grid_envs.core.envs.factory import make_engine, make_options

    checked = make_options(env_id, **{**options, "opponent": None})
    for player in players:
        agents.make(player, make_engine(checked)).close()

"""The trained networks that come with the IDs: for each, an ONNX file and a JSON card.

`agents/pretrained.py` plays them, and `examples/pack_pretrained.py` makes them from a finished run.
"""

import json
import os
from pathlib import Path
from typing import TypedDict

from grid_envs import registry
from grid_envs.support import checks
from grid_envs.support.files import check_output, replacing

__all__ = ["card", "export", "has_agent", "ids"]

NAME = "pretrained"
"""What users call the agent, wherever an agent, an opponent or a model is taken."""

FOLDER = Path(__file__).parent


class Result(TypedDict):
    """One figure of a pretrained network, beside that of the same network before training."""

    measure: str
    trained: float
    untrained: float


class Card(TypedDict):
    """How a pretrained agent was made, and how well it plays.

    `command` trained it from scratch with `seed`, under this `version` of the package, for `steps`
    steps that took `seconds`.
    """

    env_id: str
    command: str
    seed: int
    version: str
    steps: int
    seconds: float
    results: list[Result]


def ids() -> list[str]:
    """Return the IDs that have a pretrained agent."""
    return [env_id for env_id in registry.PRESETS if has_agent(env_id)]


def has_agent(env_id: str) -> bool:
    """Return whether an ID has a pretrained agent. An ID of your own has none."""
    env_id = env_id.removeprefix("grid_envs:")
    return env_id in registry.BUILT_IN_IDS and (FOLDER / f"{env_id}.onnx").is_file()


def card(env_id: str) -> Card:
    """Return the command, seed, version and time that made an ID's agent, and its results."""
    content: Card = json.loads(network_file(env_id).with_suffix(".json").read_bytes())
    return content


def export(env_id: str | None, path: str | os.PathLike[str]) -> None:
    """Write a copy of an ID's pretrained network, which is an ONNX file, to `path`."""
    if env_id is None:
        raise ValueError(
            f"each ID has its own {NAME} agent: name the ID with env_id=, or --env on the "
            "command line"
        )
    source = network_file(env_id)
    check_output(path, source, endings=[".onnx"])
    with replacing(path) as file:
        file.write(source.read_bytes())


def network_file(env_id: str) -> Path:
    """Return the path of an ID's network, or raise `ValueError` if the ID has none."""
    registry.preset(env_id)  # This explains an unknown ID.
    if not has_agent(env_id):
        raise no_agent_error(env_id)
    return FOLDER / f"{env_id.removeprefix('grid_envs:')}.onnx"


def no_agent_error(game: str) -> ValueError:
    """Return the error for an ID, or a game with no ID, that comes with no agent."""
    others = f" Those that have one are {checks.listing(ids())}." if ids() else ""
    return ValueError(
        f"{game} has no {NAME} agent.{others} Train one with grid-envs train, and give the path "
        "of its run folder"
    )

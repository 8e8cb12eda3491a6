"""The table of environment IDs. It names classes by string, so importing it stays cheap."""

from typing import Any, NamedTuple

import gymnasium as gym


class Family(NamedTuple):
    """Games that share one engine, and the entry points of their two Gymnasium forms."""

    name: str
    env: str
    vector_env: str


class Preset(NamedTuple):
    """An ID: a family, and the options that differ from the family's defaults."""

    family: Family
    summary: str
    options: dict[str, Any]


GAME_2048 = Family(
    "2048", "grid_envs.game2048.env:Grid2048Env", "grid_envs.game2048.env:Grid2048VectorEnv"
)
IN_A_ROW = Family(
    "in-a-row", "grid_envs.inarow.env:InARowEnv", "grid_envs.inarow.env:InARowVectorEnv"
)

PRESETS: dict[str, Preset] = {
    "Grid2048-v0": Preset(GAME_2048, "Standard 2048", {}),
    "Grid2048Hard-v0": Preset(
        GAME_2048, "2048 with a sliding blocker", {"blockers": 1, "start_tiles": 1}
    ),
    "Grid2048Extreme-v0": Preset(
        GAME_2048, "2048 with four sliding blockers", {"blockers": 4, "start_tiles": 1}
    ),
    "Grid2048Cascade-v0": Preset(
        GAME_2048,
        "Merges chain within a move; 2048 wins",
        {
            "merge": "cascade",
            "four_probability": 0.5,
            "start_tiles": 1,
            "spawn_on_noop": True,
            "target": 2048,
        },
    ),
    "Grid2048Twos-v0": Preset(
        GAME_2048,
        "Only 2s appear; a full board loses",
        {"four_probability": 0, "start_tiles": 1, "spawn_on_noop": True, "end_when_full": True},
    ),
    "TicTacToe-v0": Preset(IN_A_ROW, "Three in a row on 3x3", {"size": 3, "k": 3}),
    "MultiTicTacToe-v0": Preset(
        IN_A_ROW, "Three in a row for 3 to 10 players", {"players": 3, "k": 3}
    ),
    "Gomoku-v0": Preset(IN_A_ROW, "Five or more in a row on 15x15", {"size": 15, "k": 5}),
    "Renju-v0": Preset(
        IN_A_ROW, "Gomoku with forbidden moves for Black", {"size": 15, "k": 5, "rule": "renju"}
    ),
}
ENV_IDS = tuple(PRESETS)


# An opponent's name that starts like this is an outside engine, built by this entry point.
ENGINE_PREFIX = "gomocup:"
ENGINE_AGENT = "grid_envs.agents.gomocup:GomocupAgent"


def preset(env_id: str) -> Preset:
    """Look up an ID, with or without Gymnasium's `grid_envs:` prefix."""
    found = PRESETS.get(env_id.removeprefix("grid_envs:")) if isinstance(env_id, str) else None
    if found is None:
        raise ValueError(f"unknown environment {env_id!r}: choose from {', '.join(ENV_IDS)}")
    return found


def register_all() -> None:
    """Register every ID with Gymnasium."""
    for env_id, (family, _, options) in PRESETS.items():
        gym.register(
            env_id,
            entry_point=family.env,
            vector_entry_point=family.vector_env,
            kwargs=dict(options),
            # The envs check call order and input themselves; these wrappers would only cost time.
            order_enforce=False,
            disable_env_checker=True,
        )

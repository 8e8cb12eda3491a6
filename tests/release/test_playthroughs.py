"""Seeded episodes are part of each ID's version. If one of these fails, the ID needs a new -vN.

A new ID's file is written by running this module with GRID_ENVS_RECORD=1.
"""

import hashlib
import os
from pathlib import Path

import gymnasium as gym
import numpy as np

from tests.driving import IDS_2048, IDS_IN_A_ROW, every_id

FRAMES = 3


def playthrough(env_id, **options):
    env = gym.make(env_id, render_mode="ansi", color=False, **options)
    observation, info = env.reset(seed=2048)
    digest = hashlib.sha256(observation.tobytes())
    actions = []
    rewards = []
    boards = [env.render()]
    while True:
        legal = np.flatnonzero(info["action_mask"])
        actions.append(int(legal[(7 * len(actions) + 3) % len(legal)]))
        observation, reward, terminated, truncated, info = env.step(actions[-1])
        digest.update(observation.tobytes() + info["action_mask"].tobytes())
        rewards.append(f"{reward:g}")
        boards.append(env.render())
        if terminated or truncated:
            break
    return "\n".join(
        [
            f"# {env_id} {options}",
            *boards[:FRAMES],
            f"...\n\n{boards[-1]}",
            f"actions: {' '.join(map(str, actions))}",
            f"rewards: {' '.join(rewards)}",
            f"observations and masks: {digest.hexdigest()}\n",
        ]
    )


@every_id
def test_seeded_episodes_are_as_recorded(env_id):
    if env_id in IDS_2048:
        variant = {"size": [3, 4], "undo": True, "observation": "afterstates"}
    else:
        observation = "threats" if env_id in IDS_IN_A_ROW else "board"
        variant = {"opponent": "greedy", "opening": 2, "observation": observation}
    text = playthrough(env_id) + "\n" + playthrough(env_id, **variant)
    path = Path(__file__).parents[1] / "playthroughs" / f"{env_id}.txt"
    if os.environ.get("GRID_ENVS_RECORD") and not path.exists():
        path.write_text(text)
    assert text == path.read_text()

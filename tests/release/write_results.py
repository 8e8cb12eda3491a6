"""Pickle the analyses, a comparison and a TD learner of release 0.3, with what they gave.

Run it as `write_objects.py` says: `python -m tests.release.write_results`.
"""

import json
from pathlib import Path

import gymnasium as gym

from grid_envs import runs
from grid_envs.game2048.agents.td import Learner, Network
from grid_envs.planning import analyse
from tests.release.write_objects import SMALL, TILES, TTT, store, stored


def rising_logits(observations, masks):
    return masks.cumsum(1) / 2, 0.0 * masks[:, 0]


def write():
    expected = {}
    for name, env_id, options, action in (("marks", TTT, {}, 4), ("tiles", TILES, SMALL, 1)):
        env = gym.make(env_id, **options)
        env.reset(seed=0)
        env.step(action)
        store(name, analyse(env, rising_logits))
        expected[name] = str(stored(name))
    store("comparison", runs.compare(["../release-3/alphazero-four"]))
    expected["comparison"] = str(stored("comparison"))
    learner = Learner(Network((2, 3), [[0, 1]]), TILES, **SMALL)
    learner.learn(100)
    store("learner", learner)
    expected["learner"] = stored("learner").learn(300).tolist()
    Path("expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write()

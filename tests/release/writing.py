"""What the scripts that store each release's files share. It runs on 0.2 and later."""

import json
import pickle
import shutil
from pathlib import Path

from stable_baselines3.common.vec_env import VecEnv

from grid_envs import records
from grid_envs.planning import Simulator
from tests.release import seeded
from tests.release.tracing import end_of, trace, trace_states


def write_json(path, entries):
    """Write one entry on each line."""
    lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in entries.items())
    Path(path).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def write_pickles(envs, vector_steps, changeable=()):
    """Store each env and its state in mid-episode.

    :param envs: By name, an env and the options of its first reset.
    :param vector_steps: After so many steps, some games of a batch have just ended.
    :param changeable: The envs whose opponents may get stronger, so that no trace is kept.
    """
    expected = {}
    for name, (env, first) in envs.items():
        if isinstance(env, VecEnv):
            env.reset()
        else:
            env.reset(seed=7, options=first)
        trace(env, vector_steps if "vector" in name else 2)
        stored = pickle.dumps(env)
        Path(f"{name}.pickle").write_bytes(stored)
        if hasattr(env.unwrapped, "get_state") and "recorded" not in name:
            Path(f"{name}.state").write_bytes(pickle.dumps(env.unwrapped.get_state()))
        expected[name] = None if name in changeable else trace(pickle.loads(stored))
    shutil.rmtree("games")
    write_json("pickles.json", expected)


def write_simulators(simulators):
    """Store a simulator and some of its positions, for each name's ID and options."""
    expected = {}
    for name, (env_id, options) in simulators.items():
        sim = Simulator(env_id, **options)
        states = sim.initial(4, seed=3)
        for _ in range(2):
            afterstates, _ = sim.step(states, sim.masks(states).argmax(axis=1))
            states = sim.outcomes(afterstates)[0][:4]
        Path(f"{name}.states").write_bytes(pickle.dumps(states))
        Path(f"{name}.simulator").write_bytes(pickle.dumps(sim))
        expected[name] = {"id": env_id, "options": options, "trace": trace_states(sim, states)}
    write_json("simulators.json", expected)


def write_records(games, steps, five_in_a_row=()):
    """Store the first game of each env as a pickled record and as files.

    :param games: By name, an env, the options of its first reset and its share of illegal moves.
    :param five_in_a_row: The games that are also saved as SGF and `.psq`.
    """
    expected = {}
    for name, (env, first, mistakes) in games.items():
        recorded = records.RecordEpisodes(env, "games")
        recorded.reset(seed=3, options=first)
        trace(recorded, steps, mistakes)
        record = records.load(min(Path("games").iterdir()))
        Path(f"{name}.record").write_bytes(pickle.dumps(record))
        expected[f"{name}.record"] = end_of(record)
        for suffix in ("json", "sgf", "psq") if name in five_in_a_row else ("json",):
            path = f"{name}-record.{suffix}"
            records.save(record, path)
            expected[path] = end_of(records.load(path))
        shutil.rmtree("games")
    write_json("records.json", expected)


def write_episodes(cases):
    episodes = {
        name: {form: seeded.played(case, form) for form in seeded.forms_of(case)}
        for name, case in cases.items()
    }
    write_json("episodes.json", episodes)

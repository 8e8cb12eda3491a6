"""What release 0.1 stored opens, and behaves as it did. `write_release_1.py` made the files."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from grid_envs import agents, runs
from grid_envs.evaluation import evaluate
from tests.driving import ROOT, read_pickle, script
from tests.release.behaviour import continuation, outputs

FORMAT_1 = ROOT / "tests/stored/format-1"
BEHAVIOUR = json.loads((FORMAT_1 / "behaviour.json").read_text())
RUNS = BEHAVIOUR["runs"]
PICKLES = BEHAVIOUR["pickles"]


def unpickled(name):
    Path("games").mkdir(exist_ok=True)
    return read_pickle(FORMAT_1 / name)


def assert_goes_on_as_stored(env, name):
    got = continuation(env)
    stored = PICKLES[name]
    if name == "inarow-vector":  # One opponent is `search`, which may get stronger.
        assert np.shape(got["rewards"]) == np.shape(stored["rewards"]) and np.any(got["rewards"])
        return
    assert got["observations"] == stored["observations"]
    np.testing.assert_allclose(got["rewards"], stored["rewards"], atol=2e-5)  # Stored to 5 places.


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickled_env_goes_on_as_it_did(name):
    assert_goes_on_as_stored(unpickled(f"{name}.pickle"), name)


@pytest.mark.parametrize("name", sorted(path.stem for path in FORMAT_1.glob("*.state")))
def test_a_pickled_state_brings_back_the_game_of_its_env(name):
    env = unpickled(f"{name}.pickle")
    state = unpickled(f"{name}.state")
    before = env.unwrapped.get_state()
    env.reset(seed=1)
    env.unwrapped.set_state(state)
    assert env.unwrapped.get_state() == before
    assert_goes_on_as_stored(env, name)


@pytest.mark.parametrize("name", [name for name in RUNS if "outputs" in RUNS[name]])
def test_a_model_gives_the_outputs_that_it_gave(name):
    run = runs.read_run(FORMAT_1 / name)
    model = MaskablePPO.load(FORMAT_1 / name / "model.zip")
    got = outputs(model, run.env_id, run.env_options)
    np.testing.assert_allclose(got, RUNS[name]["outputs"], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_plays_as_it_did_and_resumes(name):
    run = runs.read_run(shutil.copytree(FORMAT_1 / name, "run"))
    options = dict(run.env_options)
    if name == "cells":  # The release's `evaluate` seated even this opponent as an agent.
        options["opponent"] = agents.make("random", gym.make(run.env_id))
    figures = evaluate(run.env_id, "run", 20, options=options, optimum=False)
    assert {key: figures[key] for key in RUNS[name]["result"]} == RUNS[name]["result"]
    script(RUNS[name]["script"], "--resume", "--out", "run", "--steps", 200, "--episodes", 2)
    resumed = runs.read_run("run")
    assert resumed.steps >= run.steps + 200 and resumed.env_options == run.env_options


def test_a_stored_env_spec_builds_its_env():
    for name in ("2048-env", "inarow-env"):
        env = unpickled(f"{name}.pickle")
        assert gym.make(env.spec).observation_space == env.observation_space

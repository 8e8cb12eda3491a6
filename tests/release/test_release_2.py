"""What the second release stored opens and behaves as it did. `write_release_2.py` made it."""

import json
import shutil
from pathlib import Path

import pytest

from grid_envs import records, runs
from grid_envs.planning import Simulator
from grid_envs.sb3 import RunCallback
from tests.driving import ROOT, read_pickle, script
from tests.release import seeded
from tests.release.learners import LEARNERS
from tests.release.tracing import close_to, end_of, moves_of, trace, trace_states

STORED = ROOT / "tests/stored/release-2"
RUNS, PICKLES, SIMULATORS, RECORDS, AGENTS, EPISODES = (
    json.loads((STORED / f"{name}.json").read_text())
    for name in ("runs", "pickles", "simulators", "records", "agents", "episodes")
)


def unpickled(name):
    """Some of the envs name a folder to record in, or the run folder of their opponent."""
    Path("games").mkdir(exist_ok=True)
    shutil.copytree(STORED / "alphazero", "alphazero", dirs_exist_ok=True)
    return read_pickle(STORED / name)


def assert_goes_on_as_stored(env, name):
    if PICKLES[name] is None:  # Its opponent may get stronger, but must still play.
        trace(env, 12)
        env.reset(options={"moves": [4]})
        env.step(0)
        assert len(env.unwrapped.moves) > 2
    else:
        assert trace(env) == close_to(PICKLES[name])


@pytest.mark.parametrize("name", EPISODES)
def test_seeded_episodes_go_as_they_did(name):
    for form, stored in EPISODES[name].items():
        assert seeded.played(seeded.CASES[name], form) == close_to(stored), form


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickled_env_goes_on_as_it_did(name):
    assert_goes_on_as_stored(unpickled(f"{name}.pickle"), name)


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.state")))
def test_a_pickled_state_brings_its_game_back(name):
    env = unpickled(f"{name}.pickle")
    env.reset(seed=1)
    env.unwrapped.set_state(unpickled(f"{name}.state"))
    assert_goes_on_as_stored(env, name)


@pytest.mark.parametrize("name", SIMULATORS)
def test_pickled_positions_serve_a_new_simulator_and_a_pickled_one(name):
    stored = SIMULATORS[name]
    for sim in (Simulator(stored["id"], **stored["options"]), unpickled(f"{name}.simulator")):
        assert trace_states(sim, unpickled(f"{name}.states")) == close_to(stored["trace"])


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_replays_to_the_same_end(name):
    record = unpickled(name) if name.endswith(".record") else records.load(STORED / name)
    assert end_of(record) == RECORDS[name]


@pytest.mark.parametrize("name", AGENTS)
def test_a_pickled_agent_plays_as_it_did(name):
    stored = AGENTS[name]
    assert moves_of(unpickled(name), stored["id"], stored["options"]) == stored["moves"]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_plays_as_it_did_and_resumes(name):
    run = runs.read_run(shutil.copytree(STORED / name, "run"))
    assert moves_of("run", run.env_id, run.env_options) == RUNS[name]
    if name in LEARNERS:
        LEARNERS[name]().learn(run.steps + 64, callback=RunCallback("run", resume=True))
        assert runs.read_run("run").steps == run.steps + 64
    else:
        program = {"alphazero": "train_alphazero", "td": "train_2048_td"}[name]
        script(program, "--resume", "--out", "run", "--steps", 64, "--episodes", 1)
        assert runs.read_run("run").steps >= run.steps + 64

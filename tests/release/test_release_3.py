"""What the third release stored opens and behaves as it did. `write_release_3.py` made it."""

import json
import shutil
from pathlib import Path

import pytest

from grid_envs import records, runs
from grid_envs.planning import Simulator
from grid_envs.sb3 import RunCallback
from tests.driving import ROOT, read_pickle
from tests.release import seeded, seeded_3
from tests.release.learners import ALPHAZEROS, LEARNERS_3
from tests.release.tracing import close_to, end_of, moves_of, trace, trace_states

STORED = ROOT / "tests/stored/release-3"
RUNS, PICKLES, SIMULATORS, RECORDS, AGENTS, EPISODES = (
    json.loads((STORED / f"{name}.json").read_text())
    for name in ("runs", "pickles", "simulators", "records", "agents", "episodes")
)


def unpickled(name):
    """Some of the pickles name a folder to record in, or the run folder of a model."""
    Path("games").mkdir(exist_ok=True)
    for model in ("alphazero-lines", "alphazero-four"):
        shutil.copytree(STORED / model, model, dirs_exist_ok=True)
    return read_pickle(STORED / name)


@pytest.mark.parametrize("name", EPISODES)
def test_seeded_episodes_go_as_they_did(name):
    for form, stored in EPISODES[name].items():
        assert seeded.played(seeded_3.CASES[name], form) == close_to(stored), form


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickled_env_goes_on_as_it_did(name):
    assert trace(unpickled(f"{name}.pickle")) == close_to(PICKLES[name])


@pytest.mark.parametrize("name", sorted(path.stem for path in STORED.glob("*.state")))
def test_a_pickled_state_brings_its_game_back(name):
    env = unpickled(f"{name}.pickle")
    env.reset(seed=1)
    env.unwrapped.set_state(unpickled(f"{name}.state"))
    assert trace(env) == close_to(PICKLES[name])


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
def test_a_pickled_agent_still_plays(name):
    stored = AGENTS[name]
    moves = moves_of(unpickled(name), stored["id"], {})
    assert len(set(moves)) > 1
    assert stored["moves"] in (None, moves)


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_plays_as_it_did_and_keeps_its_curve(name):
    stored = RUNS[name]
    run = runs.read_run(STORED / name)
    assert moves_of(STORED / name, run.env_id, run.env_options) == stored["moves"]
    assert run.measure == stored["measure"]
    assert run.evaluations == stored["curve"]
    for earlier in (STORED / name / "best", *(STORED / name / "checkpoints").iterdir()):
        assert len(moves_of(earlier, run.env_id, run.env_options, steps=3)) == 3


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_resumes(name):
    steps = runs.read_run(shutil.copytree(STORED / name, "run")).steps + 64
    if name in LEARNERS_3:
        LEARNERS_3[name]().learn(steps, callback=RunCallback("run", resume=True))
    else:
        ALPHAZEROS[name]().learn(steps, run="run", resume=True, opponent="random")
    resumed = runs.read_run("run")
    assert resumed.steps == steps
    assert resumed.evaluations[-1]["steps"] == steps

"""What releases 0.2 and 0.3 stored opens, and behaves as it did. The `write_` scripts made it."""

import json
import shutil
from pathlib import Path

import pytest

from grid_envs import records, runs
from grid_envs.planning import Simulator
from grid_envs.sb3 import RunCallback
from tests.driving import ROOT, quick_or_slow, read_pickle, script
from tests.release.learners import ALPHAZEROS, LEARNERS, LEARNERS_3
from tests.release.tracing import close_to, end_of, moves_of, trace, trace_states

STORED = ROOT / "tests/stored"
RELEASES = ("release-2", "release-3")
# Some pickles name one of these run folders, as the model of an opponent or an agent.
NAMED_RUNS = ("release-2/alphazero", "release-3/alphazero-lines", "release-3/alphazero-four")
SCRIPTS = {"release-2/alphazero": "train_alphazero", "release-2/td": "train_2048_td"}


def expectations(kind):
    """How each stored thing of a kind behaved, by its path within `STORED`."""
    return {
        f"{release}/{name}": expected
        for release in RELEASES
        for name, expected in json.loads((STORED / release / f"{kind}.json").read_text()).items()
    }


RUNS = expectations("runs")
PICKLES = expectations("pickles")
SIMULATORS = expectations("simulators")
RECORDS = expectations("records")
AGENTS = expectations("agents")


def unpickled(path):
    Path("games").mkdir(exist_ok=True)  # Some envs record their games there.
    for run in NAMED_RUNS:
        if Path(run).name.encode() in (STORED / path).read_bytes():
            shutil.copytree(STORED / run, Path(run).name, dirs_exist_ok=True)
    return read_pickle(STORED / path)


def assert_goes_on_as_stored(env, name):
    if PICKLES[name] is None:  # Its opponent may get stronger, but must still play.
        trace(env, 12)
        env.reset(options={"moves": [4]})
        env.step(0)
        assert len(env.unwrapped.moves) > 2
    else:
        assert trace(env) == close_to(PICKLES[name])


@pytest.mark.parametrize("name", PICKLES)
def test_a_pickled_env_goes_on_as_it_did(name):
    assert_goes_on_as_stored(unpickled(f"{name}.pickle"), name)


@pytest.mark.parametrize("name", [name for name in PICKLES if (STORED / f"{name}.state").exists()])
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
    moves = moves_of(unpickled(name), stored["id"], stored.get("options", {}))
    if stored["moves"] is None:  # It may get stronger, but must still play.
        assert len(set(moves)) > 1
    else:
        assert moves == stored["moves"]


@pytest.mark.parametrize("name", RUNS)
def test_a_run_folder_plays_as_it_did(name):
    run = runs.read_run(STORED / name)
    expected = RUNS[name] if name.startswith("release-2") else RUNS[name]["moves"]
    assert moves_of(STORED / name, run.env_id, run.env_options) == expected


@pytest.mark.parametrize("name", [name for name in RUNS if name.startswith("release-3")])
def test_a_run_folder_keeps_its_curve_and_its_earlier_models(name):
    run = runs.read_run(STORED / name)
    assert run.measure == RUNS[name]["measure"]
    assert run.evaluations == RUNS[name]["curve"]
    for earlier in (STORED / name / "best", *(STORED / name / "checkpoints").iterdir()):
        assert len(moves_of(earlier, run.env_id, run.env_options, steps=3)) == 3


# Like the quick `alphazero-score`, this run has a network of the user's own.
SLOW_RESUME = ("release-3/alphazero-four",)
EVERY_RUN = [(name,) for name in RUNS]


@pytest.mark.parametrize(
    "name", quick_or_slow([run for run in EVERY_RUN if run != SLOW_RESUME], EVERY_RUN)
)
def test_a_run_folder_resumes(name):
    steps = runs.read_run(shutil.copytree(STORED / name, "run")).steps + 64
    if name in SCRIPTS:
        script(SCRIPTS[name], "--resume", "--out", "run", "--steps", 64, "--episodes", 1)
        assert runs.read_run("run").steps >= steps
        return
    learner = Path(name).name
    if learner in ALPHAZEROS:
        ALPHAZEROS[learner]().learn(steps, run="run", resume=True, opponent="random")
    else:
        (LEARNERS | LEARNERS_3)[learner]().learn(steps, callback=RunCallback("run", resume=True))
    resumed = runs.read_run("run")
    assert resumed.steps == steps
    if name.startswith("release-3"):
        assert resumed.evaluations[-1]["steps"] == steps

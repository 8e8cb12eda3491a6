"""Files written by earlier releases keep opening. Add to `stored/`; never rewrite what is there."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from grid_envs import agents, records, runs
from tests.driving import started

STORED = Path(__file__).parents[1] / "stored"


def test_record_format_1():
    last = records.load(STORED / "record-1-2048.json").scenes()[-1]
    assert last.terminated and last.score > 0


def run_folder():
    """Format 1 of a TD run, with made-up weights: a 4 in a corner is worth 800."""
    folder = Path(shutil.copytree(STORED / "run-1", "run"))
    np.savez(
        folder / "weights.npz",
        format=1,
        size=[2, 3],
        tuples=[[0, -1, -1, -1, -1, -1]],
        optimism=0.0,
        entries=np.array([2], np.int32),
        weights=np.array([800], np.float32),
    )
    return folder


def test_run_and_weights_format_1():
    folder = run_folder()
    run = runs.read_run(folder)
    env = started(run.env_id, start={"board": [[2, 4, 0], [0, 0, 0]]}, **run.env_options)
    assert agents.make(folder, env).act(env) == 1


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('"format": 1', '"format": 2', "upgrade"),
        ('"env_id"', '"env"', "lacks 'env_id'"),
        ('"size": [2, 3]', '"size": 99', "size must be"),
        ('"size": [2, 3]', '"size": 2, "size2": 1', "unknown option"),
        ('"steps": 1000', '"steps": "many"', "steps must be"),
        ("}\n", "", "cut short"),
    ],
)
def test_a_damaged_run_file_is_explained(old, new, words):
    path = run_folder() / "run.json"
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match=words):
        runs.read_run("run")


def test_a_damaged_model_is_explained():
    Path("model.zip").write_bytes(b"PK\x03\x04 and no more")
    with pytest.raises(ValueError, match="damaged, cut short or no SB3 model"):
        agents.make("model.zip", started("Grid2048-v0"))

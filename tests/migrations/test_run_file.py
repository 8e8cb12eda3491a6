"""Every stored `run.json` of an earlier release opens whole."""

import json
from pathlib import Path

import pytest

from grid_envs.migrations.run_file import upgrade
from grid_envs.runs.storage.folder import read_figures, write_run

STORED = Path(__file__).parents[1] / "stored"
FOLDERS = sorted(file.parent.relative_to(STORED).as_posix() for file in STORED.rglob("run.json"))


def content_of(folder):
    return json.loads((STORED / folder / "run.json").read_text("utf-8"))


@pytest.mark.parametrize("folder", FOLDERS)
def test_every_stored_value_is_read_and_survives_a_save(folder):
    content = content_of(folder)
    del content["format"]
    info = read_figures(STORED / folder)
    assert {key: getattr(info, key) for key in content} == content
    write_run(Path("again"), info)
    assert read_figures(Path("again")) == info


@pytest.mark.parametrize(
    ("folder", "measured"),
    [
        ("release-2/cells", {}),
        ("release-3/afterstate", {"key": "mean_score", "opponent": None, "since": 0}),
        ("release-3/nim", {"key": "win_rate", "opponent": "random", "since": 0}),
    ],
)
def test_the_name_of_a_measure_tells_how_the_curve_was_measured(folder, measured):
    assert upgrade(content_of(folder))["measured"] == measured


def test_a_curve_counts_from_the_last_stage_that_its_evaluations_followed():
    stages = [{"steps": steps, "options": {"heaps": steps}} for steps in (0, 5, 9)]
    content = content_of("release-3/nim") | {"stages": stages, "env_options": {"heaps": 5}}
    assert upgrade(content)["measured"]["since"] == 5


def test_a_run_that_kept_no_budget_is_given_its_rounded_steps():
    assert upgrade(content_of("run-1") | {"steps": 100_352})["budget"] == {"steps": 100_000}

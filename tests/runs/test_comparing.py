"""The groups and intervals of `compare`."""

from pathlib import Path

import numpy as np
import pytest

from grid_envs import runs
from grid_envs.runs import RunInfo, comparing
from grid_envs.support.intervals import Sampling


@pytest.fixture
def compared(monkeypatch):
    """Compares runs that ended on some games' results, one row for each seed."""

    def compare(results, key="points_rate"):
        stored = {}
        for seed, row in enumerate(np.array(results, float)):
            figures = Sampling.independent(len(row)).rate(key, row)
            figures = {"win_rate": 0, "opponent": "a strategy", "measure": key} | figures
            stored[Path(str(seed))] = RunInfo("TicTacToe-v0", {}, seed, evaluation=figures)
        monkeypatch.setattr(comparing, "read_run", stored.get)
        return runs.compare(stored)

    return compare


def test_a_rate_stays_within_0_and_1_and_a_return_need_not(compared):
    results = [[1, 1, 1, 0], [1, 0, 0, 0]]
    assert compared(results)["groups"][0]["interval"] == [0, 1]
    returns = compared(results, "mean_return")
    assert returns["groups"][0]["interval"][0] < 0 and "50.0%" not in str(returns)


def test_runs_of_an_edited_game_are_not_pooled(monkeypatch):
    def run_of(path):
        rules = {"values": {}, "fingerprint": path.name[0]}
        figures = {"win_rate": 0.5, "opponent": "random"}
        return RunInfo("TicTacToe-v0", {}, int(path.name[1]), evaluation=figures, rules=rules)

    monkeypatch.setattr(comparing, "read_run", run_of)
    groups = runs.compare(["a0", "a1", "b2"])["groups"]
    assert [group["runs"] for group in groups] == [["a0", "a1"], ["b2"]]


def test_runs_that_agree_keep_the_uncertainty_of_their_games(compared):
    low, high = compared(np.ones((2, 100)))["groups"][0]["interval"]
    assert 0.95 < low < 0.99 and high == 1


@pytest.mark.parametrize(("seeds", "wins", "losses"), [(2, 10, 10), (3, 45, 5), (5, 20, 10)])
def test_intervals_cover_the_mean_over_seeds(compared, seeds, wins, losses):
    rng = np.random.default_rng(0)
    hits = []
    for _ in range(100):
        results = rng.random((seeds, 100)) < rng.beta(wins, losses, (seeds, 1))
        low, high = compared(results)["groups"][0]["interval"]
        hits.append(low <= wins / (wins + losses) <= high)
    assert 0.9 <= np.mean(hits) <= 0.99

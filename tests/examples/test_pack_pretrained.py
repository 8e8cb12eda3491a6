import runpy
from pathlib import Path

import pytest

from grid_envs import pretrained
from grid_envs.evaluation import evaluate
from grid_envs.runs import RunInfo
from grid_envs.runs.storage.folder import write_run
from tests.driving import ROOT
from tests.pretrained.stand_ins import linear_network

GAME = "TicTacToe-v0"
TOOL = runpy.run_path(str(ROOT / "examples/pack_pretrained.py"))


@pytest.fixture(autouse=True)
def _empty_package(tmp_path, monkeypatch):
    (tmp_path / "shipped").mkdir()
    monkeypatch.setattr(pretrained, "FOLDER", tmp_path / "shipped")


def write_run_folder(network, **fields):
    points = [
        {"steps": steps, "seconds": 1, "value": value, "interval": None}
        for steps, value in ((0, 0.25), (500, 0.75))
    ]
    info = RunInfo(GAME, {}, seed=3, steps=500, seconds=12.0, evaluations=points, **fields)
    info.command = f"grid-envs train {GAME} --out 'my runs/x' --seed 3"
    info.versions = {"grid-envs": "9.9"}
    info.measure = "points rate"
    Path("run").mkdir()
    Path("run/network.onnx").write_bytes(network)
    write_run(Path("run"), info)


def test_a_run_becomes_a_smaller_file_that_plays_alike_and_a_card(monkeypatch):
    monkeypatch.setitem(TOOL["main"].__globals__, "MIN_HALVED_SIZE", 64)
    network = linear_network(GAME, 4, noise=1.0)
    write_run_folder(network)
    Path("untrained.onnx").write_bytes(linear_network(GAME, 0))
    flags = ["--result", "losses", "0", "7", "--untrained", "untrained.onnx", "--episodes", "20"]
    TOOL["main"](["run", *flags])

    assert pretrained.network_file(GAME).stat().st_size < len(network) - 27 * 9
    assert evaluate(GAME, "pretrained", 30).games == evaluate(GAME, "run", 30).games
    card = pretrained.card(GAME)
    given, measured, curve = card.pop("results")
    assert card == {
        "env_id": GAME,
        "command": f"grid-envs train {GAME} --seed 3",
        "seed": 3,
        "version": "9.9",
        "steps": 500,
        "seconds": 12.0,
    }
    assert given == {"measure": "losses", "trained": 0, "untrained": 7}
    assert (curve["trained"], curve["untrained"]) == (0.75, 0.25)
    for key, model in (("trained", "run"), ("untrained", "untrained.onnx")):
        expected = evaluate(GAME, model, 20, options={"opening": 2}, opponent="greedy")
        assert measured[key] == pytest.approx(expected["points_rate"])


def test_an_unfinished_run_is_refused():
    write_run_folder(linear_network(GAME, 4), left={"steps": 5, "share": 0.5})
    with pytest.raises(ValueError, match="resume it first"):
        TOOL["main"](["run"])
    assert not pretrained.ids()


def test_other_rules_and_a_copy_that_plays_otherwise_are_refused():
    with pytest.raises(ValueError, match="another k than Gomoku-v0"):
        TOOL["require_rules_of_id"](linear_network("Gomoku-v0", 0, k=4), "Gomoku-v0")
    with pytest.raises(ValueError, match="give --float32"):
        TOOL["require_alike"](linear_network(GAME, 4), linear_network(GAME, 5), GAME)

"""What results and the commands make of run folders."""

import json
import shutil
from pathlib import Path

import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.torch_layers import FlattenExtractor

from grid_envs.cli import app
from grid_envs.evaluation import evaluate, tournament
from grid_envs.inarow.gomocup.brain import Brain
from grid_envs.sb3 import RunCallback, make_vec_env


class OwnExtractor(FlattenExtractor):
    pass


def train(folder, env_id="TicTacToe-v0", policy=None, **options):
    env = make_vec_env(env_id, 2, seed=0, **options)
    model = MaskablePPO("MlpPolicy", env, n_steps=4, batch_size=8, n_epochs=1, policy_kwargs=policy)
    model.learn(8, RunCallback(folder))


@pytest.fixture(scope="module")
def trained_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    train(folder / "done")
    train(folder / "four", size=5, k=4)
    train(folder / "three", size=5, k=3)
    train(folder / "own", "Gomoku-v0", {"features_extractor_class": OwnExtractor})
    return folder


@pytest.fixture(autouse=True)
def _runs_in_the_working_folder(trained_runs, tmp_path):
    shutil.copytree(trained_runs, tmp_path, dirs_exist_ok=True)


def run(line):
    app.app(line.split(), standalone_mode=False)


def test_an_unfinished_run_is_marked():
    file = Path(shutil.copytree("done", "cut"), "run.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"left": {"steps": 8, "share": 0.5}}))
    assert "unfinished" not in str(evaluate("TicTacToe-v0", "done", 2))
    for result in (
        evaluate("TicTacToe-v0", "cut", 2),
        evaluate("TicTacToe-v0", "done", 2, opponent="cut"),
        tournament("TicTacToe-v0", ["done", "cut"], 2),
    ):
        assert result["unfinished_runs"] == ["cut"] and "unfinished run" in str(result)


@pytest.mark.parametrize(
    "line",
    [
        "evaluate three --agent four --episodes 2",
        "evaluate three --opponent four --episodes 2",
        "tournament three --agent four --games 2",
        "watch three --agent four",
        "watch three --opponent four",
    ],
)
def test_one_runs_options_excuse_no_other_models_rules(line, capsys):
    with pytest.raises(ValueError, match=r"\bk\b"):
        run(f"{line} --record games.json")
    assert not Path("games.json").exists()
    run(f"{line} --option k=3")
    assert ("Last move" if "watch" in line else "k=3") in capsys.readouterr().out


@pytest.mark.parametrize(
    "line",
    ["evaluate own --episodes 2", "tournament Gomoku-v0 --agent random --agent own --games 2"],
)
def test_a_model_beyond_the_allow_list_needs_trust(line, capsys):
    with pytest.raises(ValueError, match="OwnExtractor"):
        run(line)
    run(f"{line} --trust")
    assert "own" in capsys.readouterr().out


def test_the_brain_needs_trust_too():
    with pytest.raises(ValueError, match="OwnExtractor"):
        Brain("own").prepare((15, 15))
    Brain("own", trust=True).prepare((15, 15))

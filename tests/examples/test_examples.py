import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from sb3_contrib import MaskablePPO

from grid_envs import agents, runs
from tests.driving import ROOT, assert_refused, command, python, started

EXAMPLES = ROOT / "examples"


def example(name, *arguments, **settings):
    result = python(EXAMPLES / f"{name}.py", *arguments, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_file(folder):
    return json.loads(Path(folder, "run.json").read_text())


def test_small_examples():
    assert "Game over" in example("quickstart")
    assert example("pettingzoo_game").count("gets") == 3
    assert "mean score" in example("stock_ppo", 2048)


def test_2048_ppo_learns_and_fills_its_run_folder():
    shown = example("train_2048", "--steps", 400_000, "--episodes", 100, "--tensorboard")
    run = run_file("runs/2048")
    assert run["evaluation"]["mean_score"] > 5000  # Random play scores about 1,100.
    assert "Game over" in shown and run["format"] == 1 and "torch" in run["versions"]
    assert Path("runs/2048/curve.png").read_bytes().startswith(b"\x89PNG")
    assert list(Path("runs/2048/tensorboard").glob("events*"))
    observation, info = gym.make(run["env_id"], **run["env_options"]).reset(seed=0)
    model = MaskablePPO.load("runs/2048/model.zip")
    assert info["action_mask"][model.predict(observation, action_masks=info["action_mask"])[0]]
    again = command("evaluate", "runs/2048", "--seed", run["evaluation"]["seed"], "--json")
    assert json.loads(again.stdout)[0]["mean_score"] == run["evaluation"]["mean_score"]


@pytest.mark.parametrize(
    ("script", "flags"),
    [
        ("train_2048", "--policy cnn --env Grid2048Hard-v0 --option size=2x5 --option undo=true"),
        ("train_2048", "--policy mlp --option mask_in_observation=true"),
        ("train_2048_td", "--env Grid2048Cascade-v0 --option size=3x4"),
        ("train_tictactoe", "--env MultiTicTacToe-v0 --option players=4"),
        ("train_gomoku", "--env Renju-v0 --option size=7"),
    ],
)
def test_other_games_train_and_resume(script, flags):
    common = ("--out", "run", "--steps", 9000, "--episodes", 4)
    example(script, *common, *flags.split())
    first = run_file("run")["steps"]
    example(script, *common, "--resume")
    assert run_file("run")["steps"] >= first + 9000
    assert run_file("run")["evaluation"]["episodes"] == 4


def test_tic_tac_toe_agent_cannot_lose():
    example("train_tictactoe", "--steps", 1_000_000, "--out", "run")
    assert run_file("run")["evaluation"]["win_rate"] >= 0.9
    assert lines_lost("run") == 0


def lines_lost(folder):
    """Walk every line that an opponent could play, from both seats."""
    env = started("TicTacToe-v0", opponent=None)
    agent = agents.make(folder, env)

    def walk(seat):
        mine, lost = len(env.moves) % 2 == seat, 0
        for action in [agent.act(env)] if mine else np.flatnonzero(env.action_masks()):
            _, _, terminated, _, info = env.step(action)
            lost += info["winner"] == 1 - seat if terminated else walk(seat)
            env.undo()
        return lost

    return walk(0) + walk(1)


def test_ctrl_c_saves_and_resume_finishes_the_budget():
    flags = ["--steps", "400000", "--option", "size=2", "--out", "run", "--episodes", "10"]
    training = subprocess.Popen(
        [sys.executable, EXAMPLES / "train_2048.py", *flags], stderr=subprocess.PIPE, text=True
    )
    assert any("%" in line for line in training.stderr)
    training.send_signal(signal.SIGINT)
    assert "--resume" in training.communicate(timeout=120)[1]
    assert training.returncode == 130 and run_file("run")["steps"] < 400_000
    example("train_2048", "--resume", "--out", "run", "--episodes", 10)
    assert 400_000 <= run_file("run")["steps"] < 403_000


def test_a_run_killed_while_saving_resumes():
    flags = ["--steps", "5000", "--option", "size=2", "--out", "run", "--episodes", "2"]
    example("train_2048_td", *flags)
    weights = Path("run/weights.npz").read_bytes()
    dying = (
        "import os, runpy, sys; os.fsync = lambda _: os.kill(os.getpid(), 9); "
        "del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    assert python("-c", dying, EXAMPLES / "train_2048_td.py", *flags, "--resume").returncode == -9
    assert Path("run/weights.npz").read_bytes() == weights and list(Path("run").glob(".*partial"))
    example("train_2048_td", *flags, "--resume")
    assert run_file("run")["steps"] == 10_000 and not list(Path("run").glob(".*partial"))


def test_mistakes_get_one_line_and_spare_the_run():
    def td(*flags):
        return python(EXAMPLES / "train_2048_td.py", "--out", "run", *flags)

    assert_refused(td("--resume"), "not a run folder")
    assert_refused(td("--env", "Gomoku-v0"), "2048 games")
    assert_refused(td("--option", "size=1"), "size must be")
    assert_refused(td("--minutes", "-1"), "--minutes")
    assert td("--steps", 100, "--option", "size=2", "--episodes", 1).returncode == 0
    before = run_file("run")
    assert_refused(td(), "already holds a run")
    assert_refused(td("--resume", "--option", "size=3"), "can't resume with size")
    assert run_file("run") == before


def test_trainings_at_the_same_time_get_a_folder_each():
    def start(*flags):
        parser = runs.argument_parser(None, name="same", env="TicTacToe-v0", minutes=1)
        return runs.Run.start(parser.parse_args(flags), runs.IN_A_ROW, lambda _: {})

    first, second = start(), start()
    assert (first.path.name, second.path.name) == ("same", "same-2")
    with pytest.raises(FileExistsError, match="already holds a run"):
        start("--out", "runs/same")
    with first.training("win rate", lambda: None), pytest.raises(FileExistsError, match="in use"):
        start("--resume")
    for opponent in ("None", "gomocup:engine"):
        with pytest.raises(ValueError, match="must be a built-in one"):
            start("--option", f"opponent={opponent}")


def test_compare_peers_times_whatever_is_installed():
    results = json.loads(example("compare_peers", "--seconds", 0.01, "--json"))["results"]
    assert (
        results["Gomoku"]["OpenSpiel"] > 0 and results["2048, 1,024 envs"]["grid_envs planes"] > 0
    )


def test_minari_round_trip(tmp_path):
    pytest.importorskip("minari")
    environment = os.environ | {"MINARI_DATASETS_PATH": str(tmp_path)}
    shown = example("record_minari", "--env", "TicTacToe-v0", "--episodes", 3, env=environment)
    assert "3 episodes" in shown and re.search(r"masks have shape \([3-6], 9\)", shown)


@pytest.mark.skipif("GRID_ENVS_RAY_PYTHON" not in os.environ, reason="opt-in: needs Ray, and root")
def test_rllib_learns_on_two_nodes():
    script = Path(__file__).with_name("two_node_ray.sh")
    arguments = [os.environ["GRID_ENVS_RAY_PYTHON"], EXAMPLES / "train_rllib.py"]
    result = subprocess.run(
        ["unshare", "--net", "bash", script, *arguments],
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert "2 env runners on 2 nodes" in result.stdout, result.stderr
    returns = [float(mean) for mean in re.findall(r"mean return (\S+)", result.stdout)]
    assert returns[-1] > returns[0] + 0.4

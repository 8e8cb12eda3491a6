"""`grid-envs train`: which script it runs, and what reaches that script."""

import shlex
import sys
import tomllib
from pathlib import Path

import pytest
from PIL import Image

import tests.games.samples  # noqa: F401 (registers them)
from grid_envs import ENV_IDS, runs
from grid_envs.cli.train import Method, script_name
from grid_envs.evaluation import evaluate, plot
from tests.cli.in_process import command, output
from tests.driving import ROOT, assert_refused

SMALL = "--set n_envs=8 --set n_steps=4 --set batch_size=32 --episodes 2"


def train(line):
    return output(*line.split())


@pytest.mark.parametrize(
    ("env_id", "method", "script"),
    [
        ("Grid2048Hard-v0", "ppo", "train_2048"),
        ("Grid2048-v0", "td", "train_2048_td"),
        ("Grid2048-v0", "alphazero", "train_alphazero"),
        ("MultiTicTacToe-v0", "ppo", "train_tictactoe"),
        ("Renju-v0", "ppo", "train_gomoku"),
        ("Gomoku-v0", "alphazero", "train_alphazero"),
        ("Othello-v0", "ppo", "train_self_play"),
        ("Pig-v0", "ppo", "train_self_play"),
        ("Catch-v0", "ppo", "train_one_player"),
    ],
)
def test_each_game_gets_the_script_that_suits_it(env_id, method, script):
    assert script_name(env_id, Method(method)) == script


def test_the_wheel_holds_every_script_that_the_command_can_choose():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    included = project["tool"]["hatch"]["build"]["targets"]["wheel"]["force-include"]
    choices = [(env_id, Method.PPO) for env_id in [*ENV_IDS, "Catch-v0"]]
    choices += [("Grid2048-v0", method) for method in Method]
    files = {f"{script_name(*choice)}.py" for choice in choices}
    assert included == {f"examples/{file}": f"grid_envs/recipes/{file}" for file in files}
    assert all((ROOT / source).is_file() for source in included)


def test_the_help_is_the_scripts_own_once_an_id_is_given():
    assert "--method" in train("train --help")
    shown = train("train Renju-v0 --help")
    assert shown.startswith("usage: grid-envs train Renju-v0 ")
    assert "--resume" in shown and "  learning_rate=0.002\n" in shown and "[--env" not in shown
    assert "--threads" in train("train Grid2048-v0 --method td --help")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "sb3_contrib", None)
    assert_refused(command("train", "Gomoku-v0"), "[train]")


def test_a_users_game_for_one_player_is_learnt_and_the_printed_command_works():
    flags = "--steps 30000 --episodes 100 --set n_envs=64 --set net_arch=64 --set batch_size=256"
    shown = train(f"--import tests.games.samples train Catch-v0 {flags} --evaluate-every 30000")
    untrained, *_, trained = runs.read_run("runs/one-player").evaluations
    assert untrained["steps"] == 0 and untrained["interval"][1] < trained["interval"][0]
    program, *arguments = shlex.split(shown.partition("Watch another game:")[2], posix=False)
    assert (program, *arguments[:2]) == ("grid-envs", "--import", "tests.games.samples")
    assert output(*arguments)


def test_set_reaches_the_model_and_resume_finds_the_run_of_its_id():
    first = f"train TicTacToe-v0 --steps 64 {SMALL} --set embedding_size=3"
    train(first)
    train(f"train MultiTicTacToe-v0 --steps 32 {SMALL}")
    train("train TicTacToe-v0 --resume --steps 64 --set ent_coef=0.5 --episodes 2")
    run = runs.read_run("runs/tictactoe")
    learnt_with = run.hyperparameters
    assert run.steps == 128 and run.command == f"grid-envs {first}"
    assert (learnt_with["n_envs"], learnt_with["ent_coef"]) == (8, 0.5)
    assert learnt_with["policy_kwargs"]["traits"] == 3
    assert [stage["recipe"] for stage in run.stages] == [{"ent_coef": 0.05}, {"ent_coef": 0.5}]
    assert evaluate("TicTacToe-v0", "runs/tictactoe", 2)["episodes"] == 2


def test_a_tournament_charts_the_elo_of_a_runs_checkpoints(monkeypatch):
    charted = []
    save_elo_plot = plot.save_elo_plot

    def spy(result, steps, path):
        charted.append((result["agents"], steps))
        save_elo_plot(result, steps, path)

    monkeypatch.setattr(plot, "save_elo_plot", spy)
    train(f"train TicTacToe-v0 --steps 64 --keep 2 --evaluate-every 64 --out run {SMALL}")
    train("tournament run --checkpoints --agent random --games 4 --plot elo.png")
    folders = sorted(map(str, Path("run/checkpoints").iterdir()))
    assert charted == [([*folders, "random"], dict(zip(folders, [32, 64], strict=True)))]
    assert Image.open("elo.png").width > 500


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("Gomoku-v1", "unknown environment"),
        ("--seed 1 Gomoku-v0", "the ID before the flags"),
        ("Gomoku-v0 --method td", "no recipe for --method td"),
        ("Gomoku-v0 --method dqn", "alphazero"),
        ("Gomoku-v0 --env Renju-v0", "unrecognized arguments: --env"),
        ("Gomoku-v0 --set lr=0.1", "Choose from n_envs"),
        ("Gomoku-v0 --set n_envs=many", "--set n_envs must be a number"),
        ("Gomoku-v0 --resume", "not a run folder"),
    ],
)
def test_a_mistake_gets_one_line_and_takes_no_folder(arguments, words):
    assert_refused(command("train", *arguments.split()), words)
    assert not Path("runs").exists()

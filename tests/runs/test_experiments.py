"""Learning curves, checkpoints, stages and comparisons."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from scipy import stats
from stable_baselines3 import DQN
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import configure

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.evaluation.curve_points import Curve
from grid_envs.runs import RunInfo
from grid_envs.runs.storage.checkpoints import kept_checkpoints
from grid_envs.runs.storage.folder import write_run
from grid_envs.sb3 import RunCallback, make_vec_env
from tests.cli.in_process import command
from tests.driving import ROOT, assert_refused
from tests.runs.scripted import scripted_curve


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr("grid_envs.runs.curve.save_picture", lambda *_: None)


def ppo(env_id="Grid2048-v0", seed=0, rate=3e-3, **options):
    env = make_vec_env(env_id, 16, seed=seed, **options)
    return MaskablePPO("MlpPolicy", env, rate, n_steps=8, batch_size=128, n_epochs=1, seed=seed)


def test_a_frozen_network_draws_a_flat_line_from_step_0():
    model = ppo(rate=0.0)
    model.learn(1280, RunCallback("run", 256))
    info = runs.read_run("run")
    assert [point["steps"] for point in info.evaluations] == [*range(0, 1281, 256)]
    assert len({(point["value"], *point["interval"]) for point in info.evaluations}) == 1
    point = info.evaluations[0]
    assert point["interval"][0] < point["value"] < point["interval"][1]


@pytest.mark.parametrize("algorithm", [MaskablePPO, DQN])
def test_evaluating_and_keeping_change_nothing_in_the_training(algorithm):
    def trained(callback):
        settings = {"n_steps": 8} if algorithm is MaskablePPO else {"buffer_size": 999}
        model = algorithm("MlpPolicy", make_vec_env("TicTacToe-v0", 8), seed=0, **settings)
        return torch.nn.utils.parameters_to_vector(model.learn(512, callback).policy.parameters())

    assert trained(None).equal(trained(RunCallback("run", evaluate_every=200, keep=2)))


def test_an_endless_run_gets_points_and_even_checkpoints_for_a_twentieth_of_its_time(monkeypatch):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])
    monkeypatch.setattr("grid_envs.runs.storage.checkpoints.CHECKPOINT_SECONDS", 1e9)

    def slow_agent():
        now[0] += 1
        return 1

    parser = runs.argument_parser(None, name="x", env="Grid2048-v0", minutes=1)
    flags = ["--steps", str(2**53), "--keep", "4"]
    run = runs.Run.start(parser.parse_args(flags), None, lambda _: {})
    player = runs.Player(slow_agent, lambda _: None)
    with scripted_curve(), run.training("mean score", lambda: None, player) as go_on:
        for steps in range(1000):
            go_on(steps)
            now[0] += 1
    assert 30 < len(run.info.evaluations) <= 50
    gaps = np.diff([0, *(int(path.name) for path in kept_checkpoints(run.path))])
    assert len(gaps) == 4 and gaps.max() < 500


def test_checkpoints_are_agents_and_the_run_can_be_repeated():
    model = ppo("TicTacToe-v0", seed=3)
    model.set_logger(configure("log", ["csv"]))
    model.learn(1536, RunCallback("run", 256, keep=3))
    info = runs.read_run("run")
    kept = kept_checkpoints(Path("run"))
    assert [int(path.name) for path in kept] == pytest.approx([512, 1024, 1536], abs=16)
    best = max(info.evaluations[1:], key=lambda point: (point["value"], point["steps"]))
    assert runs.read_run("run/best").steps == best["steps"]
    curve = Curve("TicTacToe-v0", {}, seed=10**5 + 4, budget=info.budget)
    assert curve.point("run/best", lambda: False)["value"] == best["value"]
    assert info.measure == "points rate against random"
    standings = json.loads(
        command("tournament", "run", "--checkpoints", "--games", 4, "--json").stdout
    )
    assert standings["agents"] == [str(path) for path in kept]

    settings = info.hyperparameters
    assert (settings["algorithm"], settings["learning_rate"], settings["clip_range"]) == (
        "MaskablePPO",
        3e-3,
        0.2,
    )
    assert settings["network"]["action_net.weight"] == [9, 64] and settings["n_envs"] == 16
    assert info.seeds == {"model": 3, "env": 3, "torch": 3}
    assert {"rollout/win_rate", "eval/points_rate"} <= {
        *Path("log/progress.csv").read_text().split()[0].split(",")
    }


class Harder(BaseCallback):
    def _on_step(self):
        if self.num_timesteps == 256:
            self.training_env.set_attr("blockers", [4])
        return True


def test_a_run_records_its_stages_and_resumes_through_them():
    def program(last):
        model = ppo(blockers=[0])
        model.learn(128, RunCallback("run", resume=True))
        model.env.set_attr("blockers", [1])
        model.learn(last, [RunCallback("run", resume=True), Harder()], reset_num_timesteps=False)

    program(256)
    program(128)
    info = runs.read_run("run")
    stages = [(stage["steps"], stage["options"]["blockers"]) for stage in info.stages]
    assert stages[:3] == [(0, [0]), (128, [1]), (256, [4])]
    assert evaluate("Grid2048Extreme-v0", "run", 2)["episodes"] == 2


def stored(folder, seed, value, **fields):
    point = {"steps": 10, "seconds": 1, "value": value, "interval": None}
    fields = {"evaluations": [point | {"steps": 0}, point], "measure": "mean score"} | fields
    write_run(
        Path(folder), RunInfo("Grid2048-v0", fields.pop("options", {}), seed, steps=10, **fields)
    )
    return folder


def test_compare_groups_seeds_and_gives_students_interval():
    values = [100.0, 130.0, 110.0]
    folders = [stored(f"a{seed}", seed, value) for seed, value in enumerate(values)]
    folders += [stored("b", 0, 5, options={"size": 3}), stored("c", 0, 7, options={"size": [3, 3]})]
    folders += [stored("d", 1, 9, hyperparameters={"lr": 2}), "./a0"]
    plain, repeated, other = runs.compare(folders)["groups"]
    assert plain["runs"] == ["a0", "a1", "a2"] and plain["mean"] == pytest.approx(np.mean(values))
    assert plain["interval"] == pytest.approx(
        stats.t.interval(0.95, 2, np.mean(values), stats.sem(values))
    )
    assert (
        repeated["differences"] == {"size": [3, 3], "lr": None} and other["differences"]["lr"] == 2
    )
    assert repeated["interval"] is None and other["interval"] is None  # One seed is no spread.
    result = command("compare", *folders, "--plot", "all.png", "--json")
    assert json.loads(result.stdout)["groups"][0] == plain and Path("all.png").stat().st_size


def test_an_old_folder_is_compared_only_by_an_evaluation():
    shutil.copytree(ROOT / "tests/stored/release-2/alphazero", "old")
    assert runs.read_run("old").evaluations == []
    assert_refused(command("compare", "old"), "no evaluation")

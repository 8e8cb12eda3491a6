"""A run knows its own files, its opponent and how its curve was measured."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.runs import RunInfo, comparing, curve
from grid_envs.runs.storage.stored_model import stored_file
from grid_envs.sb3 import RunCallback, SelfPlay, make_vec_env

GAME = "TicTacToe-v0"


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr(curve, "save_picture", lambda *_: None)


def train(steps, name="model.npy", opponent=None, **keywords):
    run = runs.Run("run", GAME, resume=True, **keywords)
    run.set_budget(steps)
    run.track(opponent=opponent)
    player = runs.Player(lambda: "random", lambda into: (into / name).write_text(str(steps)))
    with run.training("win rate", player=player) as go_on:
        go_on(steps)


def train_ppo(steps, *callbacks, compiles=False):
    env = make_vec_env(GAME, 4, seed=0)
    model = MaskablePPO("MlpPolicy", env, n_steps=8, batch_size=32, n_epochs=1, seed=0)
    if compiles:
        part = torch.compile(model.policy.mlp_extractor, backend="eager")
        model.policy.mlp_extractor = part
    with torch.compiler.set_stance("force_eager"):
        return model.learn(steps, [RunCallback("run", resume=True), *callbacks])


def test_a_file_of_any_kind_that_has_changed_is_not_resumed():
    train(1)
    train(2)
    Path("run/model.npy").write_text("1")
    with pytest.raises(ValueError, match=r"model\.npy is damaged, or is not the file"):
        train(3)


@pytest.mark.parametrize("folder", ["run", "run/best"])
def test_a_damaged_network_does_not_play(folder):
    train(1, "network.onnx")
    stored_file(Path(folder)).write_text("9")
    with pytest.raises(ValueError, match="checksum"):
        evaluate(GAME, folder, 1)


def test_an_older_model_does_not_rewind_its_run_and_a_newer_one_goes_on():
    train_ppo(32).learn(32, reset_num_timesteps=False).save("run/model.zip")
    shutil.copy("run/model.zip", "older.zip")
    train_ppo(96)
    shutil.copy("older.zip", "run/model.zip")
    with pytest.raises(ValueError, match="it has 64 steps, and the run has 96"):
        train_ppo(128)


def test_a_policy_with_a_compiled_part_plays_and_resumes_with_or_without_it():
    train_ppo(32, SelfPlay(), compiles=True)
    assert evaluate(GAME, "run", 2)["episodes"] == 2
    train_ppo(64)
    assert train_ppo(96, compiles=True).num_timesteps == 96
    assert not any("settings" in stage for stage in runs.read_run("run").stages)


def test_two_opponents_of_one_name_do_not_share_a_curve():
    first = lambda _, masks: masks.argmax(1)  # noqa: E731
    last = lambda _, masks: 8 - masks[:, ::-1].argmax(1)  # noqa: E731
    train(1, opponent=first)
    train(2, opponent=first)
    with pytest.raises(ValueError, match="plays other moves"):
        train(3, opponent=last)
    for steps, allowed in ((3, ["opponent"]), (4, [])):
        train(steps, opponent=last, may_differ=allowed)


def test_an_opponent_with_random_numbers_of_its_own_can_be_given_again():
    rng = np.random.default_rng(0)
    for steps in (1, 2):
        train(steps, opponent=lambda _, masks: (masks * (1 + rng.random(masks.shape))).argmax(1))
    assert runs.read_run("run").steps == 2


@pytest.mark.parametrize(
    "unlike", [{"measured": {"simulations": 16}}, {"measure": "win rate against random"}]
)
def test_curves_that_were_measured_differently_are_not_pooled(unlike, monkeypatch):
    def run_of(path):
        figures = {"win_rate": 0.5, "opponent": "perfect"}
        seed = int(path.name)
        return RunInfo(GAME, {}, seed, evaluation=figures, **(unlike if seed == 2 else {}))

    monkeypatch.setattr(comparing, "read_run", run_of)
    groups = runs.compare(["0", "1", "2"])["groups"]
    assert [group["runs"] for group in groups] == [["0", "1"], ["2"]]

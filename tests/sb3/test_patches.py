"""These tests fail if a version of SB3 drops or stops using a name that patches.py relies on."""

import ast
import inspect

import gymnasium as gym
import pytest
from sb3_contrib import QRDQN, TRPO, MaskablePPO, RecurrentPPO
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, ConvertCallback
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

from grid_envs.sb3 import patches

SMALL = {"n_steps": 4, "batch_size": 4}
SETTINGS = {
    A2C: {"n_steps": 4},
    DQN: {"buffer_size": 64, "learning_starts": 0},
    MaskablePPO: SMALL | {"n_epochs": 1},
    PPO: SMALL | {"n_epochs": 1},
    QRDQN: {"buffer_size": 64, "learning_starts": 0},
    RecurrentPPO: SMALL | {"n_epochs": 1},
    TRPO: SMALL,
}
every_algorithm = pytest.mark.parametrize("algorithm", SETTINGS)


def new_model(algorithm):
    """A model of an env that isn't ours, so that nothing but the patches is tested."""
    env = gym.make("CartPole-v1")
    env.unwrapped.action_masks = lambda: [True, True]
    policy = "MlpLstmPolicy" if algorithm is RecurrentPPO else "MlpPolicy"
    return algorithm(policy, env, policy_kwargs={"net_arch": []}, **SETTINGS[algorithm])


def private_members_in_patches():
    return {
        node.attr
        for node in ast.walk(ast.parse(inspect.getsource(patches)))
        if isinstance(node, ast.Attribute) and node.attr.startswith("_")
    }


@every_algorithm
def test_sb3_has_every_name_that_is_patched_or_used(algorithm):
    model = new_model(algorithm)
    owners = (model, FlattenExtractor(model.observation_space))
    names = {*patches.MODEL_STAGES, patches.UPDATE_PROGRESS, patches.UNSAVED_NAMES}
    names |= private_members_in_patches()
    assert "_last_obs" in names
    assert [name for name in names if not any(hasattr(owner, name) for owner in owners)] == []
    assert all(hasattr(BaseCallback, name) for name in patches.CALLBACK_STAGES)


@every_algorithm
def test_learn_calls_the_hook_and_its_callback_after_the_users(algorithm, monkeypatch):
    monkeypatch.setattr(BaseAlgorithm, "_init_callback", BaseAlgorithm._init_callback)  # To undo.
    calls = []

    def noting(name):
        return ConvertCallback(lambda *_: calls.append(name) or True)

    patches.call_when_learning_begins(lambda _: noting("added"))
    new_model(algorithm).learn(4, noting("given"))
    assert calls == ["given", "added"] * 4


@every_algorithm
def test_schedules_read_the_patched_progress_and_files_hold_no_patch(algorithm):
    model = new_model(algorithm)
    seen = []
    model.lr_schedule = lambda remaining: seen.append(remaining) or 0.001
    with patches.saving_without_patches(model), patches.schedules_following(model, lambda: -1.0):
        model.learn(4)
        model.save("model.zip")
    assert set(seen) == {-1.0}
    for restored in (model, algorithm.load("model.zip")):
        assert not {patches.UPDATE_PROGRESS, patches.UNSAVED_NAMES} & vars(restored).keys()


@pytest.mark.parametrize("stage", patches.MODEL_STAGES)
def test_a_failure_in_any_stage_of_learn_is_reported(stage):
    def fail(*_, **__):
        raise ZeroDivisionError

    model = new_model(PPO)
    setattr(model, stage, fail)
    errors = []
    with patches.reporting_failures(model, [], errors.append), pytest.raises(ZeroDivisionError):
        model.learn(4)
    assert [type(error) for error in errors] == [ZeroDivisionError]
    assert getattr(model, stage) is fail


def test_a_model_of_another_env_is_left_alone():
    model = new_model(PPO)
    env = VecFrameStack(VecNormalize(model.env), 1)
    given = ConvertCallback(None)
    model.set_env(env)
    model.learn(4, given)
    assert given.locals["callback"] is given

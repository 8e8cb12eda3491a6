import gymnasium as gym
import pytest
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize

from grid_envs.sb3 import (
    AfterstatePolicy,
    BoardCNN,
    LinePolicy,
    NTuplePolicy,
    PerCellPolicy,
    make_vec_env,
)

CNN = {"features_extractor_class": BoardCNN}


def learn(env, policy="MlpPolicy", settings=None):
    model = MaskablePPO(policy, env, n_steps=2, batch_size=4, n_epochs=1, policy_kwargs=settings)
    return model.learn(4)


@pytest.mark.filterwarnings("ignore:The environment is already wrapped")
@pytest.mark.parametrize(
    "arguments", [{}, {"wrapper_class": gym.Wrapper}, {"mask_in_observation": True}]
)
def test_integer_frames_are_stacked_before_they_are_scaled(arguments):
    def make():
        return make_vec_env("TicTacToe-v0", 2, observation="board", **arguments)

    is_dict = "mask_in_observation" in arguments
    keys = ["observation"] if is_dict else None
    policy = "MultiInputPolicy" if is_dict else "MlpPolicy"
    with pytest.raises(ValueError, match="stack first"):
        learn(VecFrameStack(VecMonitor(VecNormalize(make(), norm_obs_keys=keys)), 2), policy)
    learn(VecNormalize(VecFrameStack(make(), 2), norm_obs_keys=keys), policy)
    learn(VecFrameStack(VecNormalize(make(), norm_obs=False), 2), policy)


def test_float_frames_may_be_scaled_first():
    env = make_vec_env("Grid2048-v0", 2, observation="features")
    assert learn(VecFrameStack(VecNormalize(env), 2)).num_timesteps == 4


@pytest.mark.parametrize("order", ["first", "last"])
@pytest.mark.parametrize(
    ("policy", "env_id", "observation"),
    [
        (NTuplePolicy, "Grid2048-v0", "afterstates"),
        (AfterstatePolicy, "Grid2048-v0", "afterstates"),
        (PerCellPolicy, "TicTacToe-v0", "threats"),
        (LinePolicy, "TicTacToe-v0", "planes"),  # Stacked first, it would see five players.
    ],
)
def test_our_policies_refuse_stacked_frames(policy, env_id, observation, order):
    env = VecFrameStack(make_vec_env(env_id, 2, observation=observation), 2, order)
    with pytest.raises(ValueError, match="neither stacked"):
        learn(env, policy)


def test_a_cnn_takes_frames_as_planes_or_refuses_them():
    def stacked(order, **options):
        env = DummyVecEnv([lambda: gym.make("TicTacToe-v0", **options)] * 2)
        return VecFrameStack(env, 2, order)

    model = learn(stacked("first"), settings=CNN)
    assert model.policy.features_extractor.layers[0].in_channels == 6
    for policy, env in [
        ("MlpPolicy", stacked(None)),
        ("MlpPolicy", stacked("first", observation="board")),
        ("MultiInputPolicy", stacked(None, mask_in_observation=True)),
    ]:
        with pytest.raises(ValueError, match="channels_order='first'"):
            learn(env, policy, CNN)

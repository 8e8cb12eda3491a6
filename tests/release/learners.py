"""The programs that trained the run folders of `stored/release-2/`, and that can resume them."""

from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs.sb3 import BoardCNN, LinePolicy, NTuplePolicy, PerCellPolicy, make_vec_env

QUICK = {"n_steps": 8, "batch_size": 32, "n_epochs": 2, "learning_rate": 0.01, "seed": 0}
LINES = {"width": 4, "layers": 1, "focus": 4}
TINY = {"net_arch": [8]}


def tiles(**options):
    return make_vec_env("Grid2048-v0", 8, seed=0, size=(2, 3), **options)


def stones(**options):
    return make_vec_env("TicTacToe-v0", 8, seed=0, size=4, **options)


def normalized():
    env = VecNormalize(tiles(observation="features", reward={"survival": 0.1}))
    return PPO("MlpPolicy", env, policy_kwargs=TINY, **QUICK)


def dqn():
    env = tiles(observation="features", illegal_reward=-1)
    return DQN("MlpPolicy", env, policy_kwargs=TINY, learning_starts=32, buffer_size=512, seed=0)


def recurrent():
    settings = TINY | {"lstm_hidden_size": 4}
    env = tiles(observation="exponents")
    return RecurrentPPO("MlpLstmPolicy", env, policy_kwargs=settings, **QUICK)


def ntuple():
    env = tiles(observation="afterstates", shaping={"empty": 1})
    return MaskablePPO(NTuplePolicy, env, policy_kwargs={"tuples": [[0, 1, 2]]}, **QUICK)


def lines():
    return MaskablePPO(LinePolicy, stones(opening=2), policy_kwargs=LINES, **QUICK)


def cells():
    env = stones(observation="threats", opponent="greedy")
    return MaskablePPO(PerCellPolicy, env, policy_kwargs={"width": 8}, **QUICK)


def cnn():
    settings = TINY | {
        "features_extractor_class": BoardCNN,
        "features_extractor_kwargs": {"features_dim": 8, "channels": 2},
    }
    env = stones(opponent=None)
    return MaskablePPO("MlpPolicy", env, policy_kwargs=settings, gamma=-0.98, **QUICK)


LEARNERS = {f.__name__: f for f in (normalized, dqn, recurrent, ntuple, lines, cells, cnn)}

"""The programs that trained the run folders in `tests/stored/`, and that can resume them."""

from sb3_contrib import MaskablePPO, RecurrentPPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import VecNormalize
from torch import nn

from grid_envs.alphazero import AlphaZero
from grid_envs.sb3 import (
    AfterstatePolicy,
    BoardCNN,
    LinePolicy,
    NTuplePolicy,
    PerCellPolicy,
    make_vec_env,
)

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


# The third release's.


def afterstate():
    env = tiles(observation="afterstates", reward="survival")
    return MaskablePPO(AfterstatePolicy, env, policy_kwargs={"traits": 2, "widths": [4]}, **QUICK)


def nim():
    return MaskablePPO("MlpPolicy", make_vec_env("Nim-v0", 8, seed=0), policy_kwargs=TINY, **QUICK)


class OneLayer(nn.Linear):
    """Its last output is the value."""

    def forward(self, observations):
        outputs = super().forward(observations.flatten(1) / 4)
        return outputs[:, :-1], outputs[:, -1]


TWO_BY_TWO = {"size": 2, "observation": "exponents"}
SHORT = {"games": 16, "simulations": 4, "batch_size": 16}
LEARNERS_3 = {"afterstate": afterstate, "nim": nim}
ALPHAZEROS = {
    "alphazero-lines": lambda: AlphaZero("TicTacToe-v0", **SHORT),
    "alphazero-four": lambda: AlphaZero("ConnectFour-v0", OneLayer(126, 8), **SHORT),
    "alphazero-score": lambda: AlphaZero("Grid2048-v0", OneLayer(4, 5), TWO_BY_TWO, **SHORT),
    "alphazero-default": lambda: AlphaZero("Grid2048-v0", options={"size": 2}, **SHORT),
}

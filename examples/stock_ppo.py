"""Stable-Baselines3's plain PPO on 2048: no masks and no custom classes.

The env ignores illegal moves and truncates an episode that stalls, so any algorithm runs as is.
This shows the plumbing, and learns little: `train_2048.py` is the one that plays well.

    python examples/stock_ppo.py [STEPS]
"""

import sys

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

from grid_envs.evaluation import evaluate

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 300_000
options = {"reward": "log_score", "illegal_reward": -1}
env = make_vec_env(
    "grid_envs:Grid2048-v0", n_envs=32, seed=0, env_kwargs=options | {"render_mode": None}
)
model = PPO("MlpPolicy", env, n_steps=64, batch_size=512, n_epochs=4, learning_rate=1e-3, seed=0)
model.learn(steps)
print(evaluate("Grid2048-v0", model, episodes=500, seed=10_000))

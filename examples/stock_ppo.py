"""Stable-Baselines3's plain PPO or DQN on 2048: no masks and no custom classes.

The env ignores illegal moves and truncates an episode that stalls, so any algorithm runs as it is.
Both learn to reach 2048 in under a minute, thanks to `observation="features"`. It includes a
hand-built rating of each direction, and the network mostly learns to follow that.

    python examples/stock_ppo.py [STEPS] [--algorithm dqn] [--seed S] [--out DIR]
"""

import argparse

import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.utils import LinearSchedule

from grid_envs.evaluation import evaluate
from grid_envs.sb3 import RunCallback, make_vec_env
from grid_envs.ui import watch

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("steps", type=int, nargs="?", default=500_000, help="(default: 500000)")
parser.add_argument("--algorithm", choices=("ppo", "dqn"), default="ppo", help="(default: ppo)")
parser.add_argument("--seed", type=int, default=0, help="(default: 0)")
parser.add_argument("--out", metavar="DIR", help="save the run in this folder, or resume it")
args = parser.parse_args()
torch.set_num_threads(1)  # More threads gain little here, and stall when a core is busy.

# With no masks, the penalty is what teaches the agent to avoid moves that change nothing.
options = {"observation": "features", "reward": {"survival": 0.1}, "illegal_reward": -1}
network = {"net_arch": [64, 64], "activation_fn": torch.nn.ReLU}
model: PPO | DQN
if args.algorithm == "ppo":
    env = make_vec_env("Grid2048-v0", n_envs=256, full_info=False, env_kwargs=options)
    model = PPO(
        "MlpPolicy",
        env,
        policy_kwargs=network,
        learning_rate=LinearSchedule(1e-3, 0, end_fraction=1),
        n_steps=16,
        batch_size=512,
        n_epochs=2,
        gae_lambda=0.8,
        seed=args.seed,
    )
else:
    env = make_vec_env("Grid2048-v0", n_envs=64, full_info=False, env_kwargs=options)
    model = DQN(
        "MlpPolicy",
        env,
        policy_kwargs=network,
        learning_rate=LinearSchedule(1e-3, 0, end_fraction=1),
        buffer_size=200_000,
        learning_starts=10_000,
        batch_size=256,
        gamma=0.95,
        n_steps=5,
        train_freq=1,
        target_update_interval=5_000,
        exploration_fraction=0.2,
        exploration_final_eps=0.01,
        seed=args.seed,
    )

model.learn(args.steps, callback=RunCallback(args.out, resume=True) if args.out else None)

result = evaluate("Grid2048-v0", model, episodes=1000, seed=1)
watch("Grid2048-v0", model, result.typical_game()["seed"], fps=300, every_frame=False)
print(result)

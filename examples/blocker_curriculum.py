"""Train on 2048 with four blockers, either from the start or by way of fewer.

python examples/blocker_curriculum.py [--seeds 5] [--steps 600000] [--out runs/blockers]
"""

import argparse
from pathlib import Path

import torch
from sb3_contrib import MaskablePPO

from grid_envs import runs
from grid_envs.sb3 import AfterstatePolicy, RunCallback, make_vec_env

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--seeds", type=int, default=5)
parser.add_argument("--steps", type=int, default=600_000)
parser.add_argument("--out", type=Path, default=Path("runs/blockers"))
args = parser.parse_args()
torch.set_num_threads(1)

GAME = "Grid2048Extreme-v0"
OPTIONS = {"observation": "afterstates", "reward": "survival"}
# Each plan has three stages. Each game of a stage has one of the stage's numbers of blockers.
PLANS = {"direct": [[4], [4], [4]], "curriculum": [[0, 1], [2, 3], [4]]}

for name, stages in PLANS.items():
    for seed in range(args.seeds):
        env = make_vec_env(GAME, 256, full_info=False, blockers=stages[0], env_kwargs=OPTIONS)
        model = MaskablePPO(
            AfterstatePolicy,
            env,
            learning_rate=1e-3,
            n_steps=8,
            batch_size=256,
            n_epochs=1,
            gae_lambda=0.6,
            seed=seed,
        )
        # Every run is evaluated on the ID's own four blockers, whatever it is training on.
        callback = RunCallback(args.out / f"{name}-{seed}", env_options=OPTIONS)
        for blockers in stages:
            env.set_attr("blockers", blockers)
            model.learn(args.steps // len(stages), callback, reset_num_timesteps=False)

print(runs.compare(sorted(args.out.iterdir())))

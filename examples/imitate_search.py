"""Teach a network Gomoku from nothing but the moves of the `search` agent, and rate it.

python examples/imitate_search.py [--games 1000] [--nodes 5000] [--updates 3000] [--episodes 200]
"""

import argparse
import copy

import numpy as np
import torch

from grid_envs.alphazero import AlphaZero
from grid_envs.evaluation import collect, evaluate
from grid_envs.planning import Simulator

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("--games", type=int, default=1000)
parser.add_argument("--nodes", type=int, default=5000, help="the teacher's budget for a move")
parser.add_argument("--updates", type=int, default=3000)
parser.add_argument("--episodes", type=int, default=200, help="against each opponent")
args = parser.parse_args()
torch.set_num_threads(1)

teacher = f"search:nodes={args.nodes}"
options = {"opening": 4}
data = collect("Gomoku-v0", teacher, args.games, seed=1, options=options, opponent=None)
print(f"{len(data['actions']):,} moves of {teacher}")

network = AlphaZero("Gomoku-v0").network  # This only borrows the untrained default network.
untrained = copy.deepcopy(network)
optimizer = torch.optim.Adam(network.parameters(), 3e-3)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0.01, args.updates)
symmetries = Simulator("Gomoku-v0").symmetries
rng = np.random.default_rng(0)
for _ in range(args.updates):
    rows = rng.integers(len(data["actions"]), size=128)
    symmetry = symmetries[rng.integers(len(symmetries))]
    batch = symmetry(data["observations"][rows], data["masks"][rows], data["actions"][rows])
    observations, masks, actions = map(torch.as_tensor, batch)
    logits, _ = network(observations.float())
    loss = torch.nn.functional.cross_entropy(logits.masked_fill(~masks, -1e4), actions)
    optimizer.zero_grad()
    torch.autograd.backward(loss)
    optimizer.step()
    schedule.step()

for name, agent in (("untrained", untrained), ("imitating", network)):
    for opponent in ("greedy", teacher):
        result = evaluate("Gomoku-v0", agent, args.episodes, options=options, opponent=opponent)
        low, high = result["win_rate_interval"]
        print(f"{name} against {opponent}: {result['win_rate']:.0%} ({low:.0%} to {high:.0%})")

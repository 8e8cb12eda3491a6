"""Count an agent's mistakes on solved Connect Four positions.

    python examples/solved_positions.py FILE --agent mcts:model=runs/c4,simulations=600

Each line of the file has three fields, with tabs or spaces between them: the name of a set; the
moves so far, as columns 1 to 7; and for each column the mover's result under best play, which is
W, D, L, or . if it is full. A mistake is a move whose result is worse than the best one's.
"""

import argparse
import re
from pathlib import Path

import gymnasium as gym
import numpy as np

from grid_envs import agents
from grid_envs.runs import reporting_mistakes

LINE = re.compile(r"(\S+)\s+([1-7]*)\s*([WDL.]{7})", re.IGNORECASE)


def read(path: Path) -> list[tuple[str, list[int], list[int]]]:
    """Return each position's set, its moves, and a rank for each column, from 0 if it is full."""
    positions = []
    for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
        if found := LINE.fullmatch(line.strip()):
            name, moves, results = found.groups()
            ranks = [".LDW".index(result) for result in results.upper()]
            positions.append((name, [int(column) - 1 for column in moves], ranks))
        elif line.strip():
            raise ValueError(f"{path}, line {number}: expected a set, moves and seven results")
    if not positions:
        raise ValueError(f"{path} holds no position")
    return positions


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("file", type=Path)
    parser.add_argument("--agent", default="mcts:simulations=600")
    parser.add_argument("--trust", action="store_true", help="let the agent's files run code")
    args = parser.parse_args()
    names, moves, ranks = zip(*read(args.file), strict=True)

    envs = gym.make_vec("ConnectFour-v0", len(moves), opponent=None)
    envs.reset(options={"moves": moves})
    actions = agents.make(args.agent, envs, seed=0, trust=args.trust).act(envs)
    column_ranks = np.array(ranks)
    played_ranks = column_ranks[np.arange(len(actions)), actions]
    mistakes = played_ranks < column_ranks.max(axis=1)

    rates = {name: mistakes[np.array(names) == name].mean() for name in dict.fromkeys(names)}
    rates["mean"] = np.mean(list(rates.values()))
    for name, rate in rates.items():
        print(f"{name if name.isprintable() else ascii(name):8}{rate:6.1%}")


if __name__ == "__main__":
    with reporting_mistakes():
        main()

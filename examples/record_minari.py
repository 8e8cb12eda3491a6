"""Record an agent's episodes, masks included, as a Minari data set, and load it back.

pip install "minari[create,hdf5]" pillow
python examples/record_minari.py --env Gomoku-v0 --agent greedy --episodes 20
"""

import argparse
import itertools

import gymnasium as gym
import minari
from minari.dataset.minari_dataset import parse_dataset_id

from grid_envs import agents
from grid_envs.runs import reporting_mistakes


def free_name(wanted: str | None) -> str:
    """Minari never overwrites a data set, so find out before recording whether the ID is taken."""
    taken = minari.list_local_datasets()
    if wanted is None:
        versions = (f"grid_envs/example-v{version}" for version in itertools.count())
        return next(name for name in versions if name not in taken)
    try:
        parse_dataset_id(wanted)
    except (TypeError, ValueError):
        raise ValueError(f"--name must look like grid_envs/example-v0, not {wanted!r}") from None
    if wanted in taken:
        raise ValueError(f"{wanted} exists: choose another --name, or run: minari delete {wanted}")
    return wanted


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--env", default="Grid2048-v0")
    parser.add_argument("--agent", default="greedy")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--name", help="the data set's ID (default: the next grid_envs/example-vN)")
    parser.add_argument("--trust", action="store_true", help="let the agent's files run code")
    args = parser.parse_args()
    if args.episodes < 1:
        parser.error("--episodes must be at least 1")
    name = free_name(args.name)

    env = minari.DataCollector(gym.make(args.env, mask_in_observation=True), record_infos=True)
    with agents.make(args.agent, env, seed=0, trust=args.trust) as agent:
        for seed in range(args.episodes):
            env.reset(seed=seed)
            terminated = truncated = False
            while not (terminated or truncated):
                _, _, terminated, truncated, _ = env.step(agent.act(env))
    env.create_dataset(name, algorithm_name=args.agent, description=f"{args.env} episodes")
    env.close()

    dataset = minari.load_dataset(name)
    masks = next(dataset.iterate_episodes()).observations["action_mask"]
    print(f"{name}: {dataset.total_episodes} episodes, {dataset.total_steps} steps")
    print(f"The first episode's masks have shape {masks.shape}.")


if __name__ == "__main__":
    with reporting_mistakes():
        main()

"""Record an agent's episodes, masks included, as a Minari data set, and load it back.

pip install "minari[create,hdf5]"
python examples/record_minari.py --env Gomoku-v0 --agent greedy --episodes 20
"""

import argparse

import gymnasium as gym
import minari

from grid_envs import agents


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--env", default="Grid2048-v0")
    parser.add_argument("--agent", default="greedy")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--name", default="grid_envs/example-v0", help="the data set's ID")
    args = parser.parse_args()

    env = minari.DataCollector(gym.make(args.env, mask_in_observation=True), record_infos=True)
    with agents.make(args.agent, env, seed=0) as agent:
        for seed in range(args.episodes):
            env.reset(seed=seed)
            while not any(env.step(agent.act(env))[2:4]):
                pass
    env.create_dataset(args.name, algorithm_name=args.agent, description=f"{args.env} episodes")

    dataset = minari.load_dataset(args.name)
    masks = next(dataset.iterate_episodes()).observations["action_mask"]
    print(f"{args.name}: {dataset.total_episodes} episodes, {dataset.total_steps} steps")
    print(f"The first episode's masks have shape {masks.shape}.")


if __name__ == "__main__":
    main()

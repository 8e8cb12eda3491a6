"""Record an agent's episodes, masks included, as a Minari data set, and load it back.

pip install "minari[create,hdf5]" pillow
python examples/record_minari.py --env Gomoku-v0 --agent greedy --option opening=2
"""

import argparse
import itertools
from collections.abc import Iterator, Mapping

import gymnasium as gym
import minari
import numpy as np
from minari.data_collector import EpisodeBuffer
from minari.dataset.minari_dataset import parse_dataset_id

from grid_envs import runs
from grid_envs.evaluation import collect
from grid_envs.support.arrays import Array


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


def episode_buffers(rows: Mapping[str, Array]) -> Iterator[EpisodeBuffer]:
    """Minari wants each episode by itself, with one more observation than actions."""
    bounds = np.searchsorted(rows["episodes"], np.arange(len(rows["final_masks"]) + 1))
    for episode, (first, last) in enumerate(itertools.pairwise(bounds)):
        observations = np.stack(
            [*rows["observations"][first:last], rows["final_observations"][episode]]
        )
        masks = np.stack([*rows["masks"][first:last], rows["final_masks"][episode]])
        yield EpisodeBuffer(
            observations={"observation": observations, "action_mask": masks.astype(np.int8)},
            actions=rows["actions"][first:last],
            rewards=rows["rewards"][first:last],
            terminations=rows["terminated"][first:last],
            truncations=rows["truncated"][first:last],
            infos={"action_mask": masks.astype(np.int8)},
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--env", default="Grid2048-v0")
    parser.add_argument("--agent", default="greedy")
    parser.add_argument("--opponent", help="(default: the env's own)")
    parser.add_argument("--option", action="append", metavar="KEY=VALUE", help="may be repeated")
    parser.add_argument("--episodes", type=int, default=20)
    parser.add_argument("--name", help="the data set's ID (default: the next grid_envs/example-vN)")
    parser.add_argument("--trust", action="store_true", help="let the agents' files run code")
    args = parser.parse_args()
    name = free_name(args.name)
    options = runs.parse_options(args.option)
    if args.opponent is not None:
        options["opponent"] = args.opponent

    rows = collect(
        args.env, args.agent, args.episodes, options=options, finals=True, trust=args.trust
    )
    with gym.make(args.env, **options | {"mask_in_observation": True}, trust=args.trust) as env:
        minari.create_dataset_from_buffers(
            name,
            list(episode_buffers(rows)),
            env,
            algorithm_name=args.agent,
            description=f"{args.env} episodes",
        )

    dataset = minari.load_dataset(name)
    masks = next(dataset.iterate_episodes()).observations["action_mask"]
    print(f"{name}: {dataset.total_episodes} episodes, {dataset.total_steps} steps")
    print(f"The first episode's masks have shape {masks.shape}.")


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

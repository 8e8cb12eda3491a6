"""Masked PPO in Ray RLlib, with remote env runners that each step a native vector env.

It runs on this machine, or on a cluster with --address. Every node needs grid_envs installed.
RLlib pins its own Gymnasium, so give it a separate virtual environment:

    pip install . torch "ray[rllib]"
    python examples/train_rllib.py --env TicTacToe-v0 --iterations 15
"""

import argparse
import math
import os
from typing import Any

import gymnasium as gym
import ray
import torch
from ray.rllib.algorithms.ppo import PPOConfig
from ray.rllib.core.columns import Columns
from ray.rllib.core.rl_module.apis import ValueFunctionAPI
from ray.rllib.core.rl_module.rl_module import RLModuleSpec
from ray.rllib.core.rl_module.torch import TorchRLModule
from ray.tune.registry import register_env
from torch import Tensor, nn


class MaskedModule(TorchRLModule, ValueFunctionAPI):  # type: ignore[misc]
    """A two-layer network whose illegal actions get no probability."""

    def setup(self) -> None:
        inputs = math.prod(self.observation_space["observation"].shape)
        self.body = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU())
        self.actor = nn.Linear(128, self.action_space.n)
        self.critic = nn.Linear(128, 1)

    def _forward(self, batch: dict[str, Any], **kwargs: object) -> dict[str, Tensor]:
        illegal = batch[Columns.OBS]["action_mask"] == 0
        logits = self.actor(self._features(batch)).masked_fill(illegal, -1e8)
        return {Columns.ACTION_DIST_INPUTS: logits}

    def compute_values(self, batch: dict[str, Any], embeddings: object = None) -> Tensor:
        values: Tensor = self.critic(self._features(batch))
        return values[:, 0]

    def _features(self, batch: dict[str, Any]) -> Tensor:
        observations = batch[Columns.OBS]["observation"]
        features: Tensor = self.body(observations.flatten(1).to(torch.float32))
        return features


def make_games(config: dict[str, Any]) -> object:
    # An illegal move would stop training, which shows that the masks are applied.
    options = {"mask_in_observation": True, "illegal": "raise"} | config["options"]
    return gym.make_vec(f"grid_envs:{config['id']}", config["num_envs"], **options)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--env", default="TicTacToe-v0")
    parser.add_argument("--iterations", type=int, default=15)
    parser.add_argument("--runners", type=int, default=2, help="remote env runners, a CPU each")
    parser.add_argument("--address", help="a cluster's head, HOST:PORT (default: this machine)")
    parser.add_argument("--out", help="save a checkpoint in this folder")
    args = parser.parse_args()

    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    ray.init(args.address or "local", include_dashboard=False, log_to_driver=False)
    register_env("grid_envs", make_games)
    options = {"reward": "log_score"} if "2048" in args.env else {}
    algorithm = (
        PPOConfig()
        .environment("grid_envs", env_config={"id": args.env, "options": options})
        .env_runners(
            num_env_runners=args.runners,
            num_envs_per_env_runner=64,
            gym_env_vectorize_mode="vector_entry_point",
        )
        .rl_module(rl_module_spec=RLModuleSpec(MaskedModule))
        .training(train_batch_size_per_learner=2048, minibatch_size=256, num_epochs=4, lr=2e-3)
        .training(use_kl_loss=False, lambda_=0.9, vf_clip_param=math.inf)
        .debugging(seed=0)
        .build_algo()
    )
    nodes = algorithm.env_runner_group.foreach_env_runner(
        lambda _: ray.get_runtime_context().get_node_id(), local_env_runner=False
    )
    print(f"{len(nodes)} env runners on {len(set(nodes))} nodes")
    for iteration in range(1, args.iterations + 1):
        mean = algorithm.train()["env_runners"].get("episode_return_mean", math.nan)
        news = "no game has ended yet" if math.isnan(mean) else f"mean return {mean:.3f}"
        print(f"iteration {iteration}: {news}", flush=True)
    if args.out:
        algorithm.save_to_path(os.path.abspath(args.out))  # noqa: PTH100
    algorithm.stop()
    ray.shutdown()


if __name__ == "__main__":
    main()

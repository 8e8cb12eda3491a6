"""Train MaskablePPO on any game for one player, your own included.

With no flags it trains on the raw 2048 board for five minutes. 2048's own recipe does far better.

    grid-envs --import my_game train MyGame-v0 --set net_arch=64,64
"""

import sys

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecNormalize

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import RunCallback, checked_device, make_vec_env
from grid_envs.ui import watch

HYPERPARAMETERS = {
    "n_envs": 256,
    "net_arch": [256, 128],
    "learning_rate": 1e-3,  # It falls linearly over the budget.
    "final_learning_rate": 5e-5,
    "n_steps": 32,
    "batch_size": 1024,
    "n_epochs": 2,
    "gamma": 0.99,
    "gae_lambda": 0.9,
    "clip_range": 0.2,
    "ent_coef": 0.01,
    "vf_coef": 0.5,
}


def main() -> None:
    parser = runs.argument_parser(
        __doc__,
        name="one-player",
        env="Grid2048-v0",
        minutes=5,
        hyperparameters=HYPERPARAMETERS,
        fixed=["net_arch"],
    )
    run = runs.Run.start(parser.parse_args(), None, lambda _: {})
    env_id = run.info.env_id
    options = run.info.env_options
    hp = run.hyperparameters
    if run.game.players > 1:
        raise ValueError(f"{env_id} has several players: use grid-envs train {env_id}")
    torch.set_num_threads(1)  # More threads gain little here, and stall when a core is busy.

    env = make_vec_env(env_id, n_envs=hp["n_envs"], full_info=False, **options)
    model = MaskablePPO(
        "MultiInputPolicy" if options.get("mask_in_observation") else "MlpPolicy",
        # A game may score in any unit, so the rewards are scaled to suit the value loss.
        VecNormalize(env, norm_obs=False, gamma=hp["gamma"]),
        policy_kwargs={"net_arch": hp["net_arch"], "activation_fn": torch.nn.ReLU},
        learning_rate=LinearSchedule(hp["learning_rate"], hp["final_learning_rate"], 1),
        n_steps=hp["n_steps"],
        batch_size=hp["batch_size"],
        n_epochs=hp["n_epochs"],
        gamma=hp["gamma"],
        gae_lambda=hp["gae_lambda"],
        clip_range=hp["clip_range"],
        ent_coef=hp["ent_coef"],
        vf_coef=hp["vf_coef"],
        seed=run.seed,
        device=checked_device(run.device),
    )

    # RunCallback resumes, saves, and stops the training when the budget is spent.
    model.learn(total_timesteps=sys.maxsize, callback=RunCallback(run))

    result = evaluate(env_id, model, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    watch(env_id, model, game["seed"], options=options, max_steps=game["steps"], every_frame=False)
    print(result)
    print("\nWatch another game:", run.command("watch"))


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

"""Train MaskablePPO on 15x15 Gomoku or Renju, against `greedy` and its own past selves.

With no flags it trains for ten minutes, after which it beats `greedy` over nine times in ten.

    grid-envs train Gomoku-v0
    grid-envs train Renju-v0 --set learning_rate=1e-3
"""

import sys

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import PerCellPolicy, RunCallback, SelfPlay, checked_device, make_vec_env
from grid_envs.ui import watch

ENV_OPTIONS = {"observation": "threats", "opening": 2}  # Random openings keep the games varied.
HYPERPARAMETERS = {
    "n_envs": 256,
    "embedding_size": 4,  # The network describes each cell by so many numbers.
    "width": 64,  # The size of its hidden layers.
    "learning_rate": 2e-3,  # It falls linearly over the budget.
    "final_learning_rate": 0.0,
    "n_steps": 16,
    "batch_size": 512,
    "n_epochs": 2,
    "gamma": 0.98,
    "gae_lambda": 0.85,
    "clip_range": 0.2,
    "ent_coef": 0.01,
    "vf_coef": 0.5,
    "pool": {"greedy": 3, "self": 1},  # How often each kind of opponent is met.
    "blunders": [0, 0, 0, 0.3, 0.8],  # Some opponents often move at random, so early wins happen.
    "snapshots": 2,  # How many past selves are in the pool.
    "snapshot_every": 200_000,
}


def main() -> None:
    parser = runs.argument_parser(
        __doc__,
        name="gomoku",
        env="Gomoku-v0",
        minutes=10,
        hyperparameters=HYPERPARAMETERS,
        fixed=["embedding_size", "width"],
    )
    run = runs.Run.start(parser.parse_args(), runs.IN_A_ROW, lambda _: ENV_OPTIONS)
    env_id = run.info.env_id
    options = run.info.env_options
    hp = run.hyperparameters
    torch.set_num_threads(1)  # More threads gain little here, and stall when a core is busy.

    env = make_vec_env(env_id, n_envs=hp["n_envs"], full_info=False, **options)
    model = MaskablePPO(
        PerCellPolicy,
        env,
        policy_kwargs={"traits": hp["embedding_size"], "width": hp["width"]},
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
    callbacks: list[BaseCallback] = [RunCallback(run)]
    if "opponent" not in options:
        self_play = SelfPlay(
            hp["pool"], hp["blunders"], snapshots=hp["snapshots"], every=hp["snapshot_every"]
        )
        callbacks.append(self_play)
    model.learn(total_timesteps=sys.maxsize, callback=callbacks)

    opponent = options.get("opponent", "greedy")
    result = evaluate(env_id, model, opponent=opponent, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    seed = game["seed"]
    seat = game["seat"]
    watch(env_id, model, seed, seat=seat, options=options, opponent=opponent, every_frame=False)
    print(result)
    print("\nPlay against it:", run.command("play"))


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

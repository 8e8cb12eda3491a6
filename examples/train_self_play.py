"""Train MaskablePPO by self-play on any game for two or more, your own included.

With no flags it trains on Connect Four for five minutes.

    grid-envs train Othello-v0
    grid-envs --import my_game train MyGame-v0 --set net_arch=64,64
"""

import sys

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import RunCallback, SelfPlay, checked_device, make_vec_env
from grid_envs.ui import watch

HYPERPARAMETERS = {
    "n_envs": 512,
    "net_arch": [256, 128],
    "learning_rate": 2e-3,  # It falls linearly over the budget.
    "final_learning_rate": 0.0,
    "n_steps": 16,
    "batch_size": 1024,
    "n_epochs": 2,
    "gamma": 0.99,
    "gae_lambda": 0.85,
    "clip_range": 0.2,
    "ent_coef": 0.02,
    "vf_coef": 0.5,
    "self_play_weight": 3.0,  # How many games are against past selves, for each against `greedy`.
    "blunders": [0, 0, 0.1, 0.5],  # Opponents that often move at random show more positions.
    "snapshots": 3,  # How many past selves are in the pool.
    "snapshot_every": 100_000,
}


def main() -> None:
    parser = runs.argument_parser(
        __doc__,
        name="self-play",
        env="ConnectFour-v0",
        minutes=5,
        hyperparameters=HYPERPARAMETERS,
        fixed=["net_arch"],
    )
    run = runs.Run.start(parser.parse_args(), None, lambda _: {})
    env_id = run.info.env_id
    options = run.info.env_options
    hp = run.hyperparameters
    if run.game.players == 1:
        raise ValueError(f"{env_id} has one player, so there is nobody to play against")
    torch.set_num_threads(1)  # More threads gain little here, and stall when a core is busy.

    env = make_vec_env(env_id, n_envs=hp["n_envs"], full_info=False, **options)
    model = MaskablePPO(
        "MultiInputPolicy" if options.get("mask_in_observation") else "MlpPolicy",
        env,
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

    # `greedy` and `mcts` look at the whole board, so they can't play a game that hides some of it.
    pool = {"self": hp["self_play_weight"], "random" if run.is_hidden else "greedy": 1}
    # RunCallback resumes, saves, and stops the training when the budget is spent.
    callbacks: list[BaseCallback] = [RunCallback(run)]
    if "opponent" not in options:
        self_play = SelfPlay(
            pool, hp["blunders"], snapshots=hp["snapshots"], every=hp["snapshot_every"]
        )
        callbacks.append(self_play)
    model.learn(total_timesteps=sys.maxsize, callback=callbacks)

    # The learner has never met `mcts`.
    opponent = options.get("opponent", "random" if run.is_hidden else "mcts")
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

"""Train MaskablePPO on tic-tac-toe by self-play, for 2 to 10 players.

With no flags it trains for 90 seconds, after which it can't be beaten from either seat.

    grid-envs train TicTacToe-v0
    grid-envs train MultiTicTacToe-v0 --option players=4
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

HYPERPARAMETERS = {
    "n_envs": 512,
    "embedding_size": 8,  # The network describes each cell by so many numbers.
    "width": 64,  # The size of its hidden layers.
    "learning_rate": 8e-3,  # It falls linearly over the budget.
    "final_learning_rate": 0.0,
    "n_steps": 8,
    "batch_size": 1024,
    "n_epochs": 2,
    "gamma": 1.0,
    "gae_lambda": 0.85,
    "clip_range": 0.2,
    "ent_coef": 0.05,
    "vf_coef": 0.5,
    "pool": {},  # Weights such as {greedy:3,self:1}. If it is empty, the game's size decides.
    "blunders": [0, 0, 0.2],  # The share of random moves that each opponent may have.
    "snapshots": 4,  # How many past selves are in the pool.
    "snapshot_every": 50_000,
}


def main() -> None:
    parser = runs.argument_parser(
        __doc__,
        name="tictactoe",
        env="TicTacToe-v0",
        minutes=1.5,
        hyperparameters=HYPERPARAMETERS,
        fixed=["embedding_size", "width"],
    )
    run = runs.Run.start(parser.parse_args(), runs.IN_A_ROW, lambda _: {"observation": "threats"})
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

    # Random players show the learner every line of play, and strong ones punish its risks.
    if run.game.players == 2 and run.game.cells <= 16:
        pool = {"self": 1, "perfect": 4, "random": 1}
        opponent = options.get("opponent", "random")
    else:
        pool = {"self": 1, "greedy": 3}
        opponent = options.get("opponent", "greedy")
    # RunCallback resumes, saves, and stops the training when the budget is spent.
    callbacks: list[BaseCallback] = [RunCallback(run)]
    if "opponent" not in options:
        self_play = SelfPlay(
            hp["pool"] or pool,
            hp["blunders"],
            snapshots=hp["snapshots"],
            every=hp["snapshot_every"],
        )
        callbacks.append(self_play)
    model.learn(total_timesteps=sys.maxsize, callback=callbacks)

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

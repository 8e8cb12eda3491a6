"""Train MaskablePPO on tic-tac-toe by self-play, for 2 to 10 players.

With no arguments it trains for 90 seconds, after which it can't be beaten from either seat.
For more players: --env MultiTicTacToe-v0 --option players=3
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


def main() -> None:
    parser = runs.argument_parser(__doc__, name="tictactoe", env="TicTacToe-v0", minutes=1.5)
    run = runs.Run.start(parser.parse_args(), runs.IN_A_ROW, lambda _: {"observation": "threats"})
    env_id = run.info.env_id
    options = run.info.env_options
    torch.set_num_threads(1)  # More threads gain little here, and stall when a core is busy.

    env = make_vec_env(env_id, n_envs=512, full_info=False, **options)
    model = MaskablePPO(
        PerCellPolicy,
        env,
        policy_kwargs={"traits": 8},
        learning_rate=LinearSchedule(8e-3, 0, end_fraction=1),
        n_steps=8,
        batch_size=1024,
        n_epochs=2,
        gamma=1.0,
        gae_lambda=0.85,
        ent_coef=0.05,
        seed=run.seed,
        device=checked_device(run.device),
    )

    # Random players show the learner every line of play, and strong ones punish its risks.
    if run.game.players == 2 and run.game.cells <= 16:
        pool, rival = {"self": 1, "perfect": 4, "random": 1}, "random"
    else:
        pool, rival = {"self": 1, "greedy": 3}, "greedy"
    # RunCallback resumes, saves, and stops the training when the budget is spent.
    callbacks: list[BaseCallback] = [RunCallback(run)]
    if "opponent" in options:
        rival = options["opponent"]
    else:
        callbacks.append(SelfPlay(pool, blunders=(0, 0, 0.2)))
    model.learn(total_timesteps=sys.maxsize, callback=callbacks)

    result = evaluate(env_id, model, opponent=rival, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    seed, seat = game["seed"], game["seat"]
    watch(env_id, model, seed, seat=seat, options=options, opponent=rival, every_frame=False)
    print(result)
    print("\nPlay against it:", run.command("play"))


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

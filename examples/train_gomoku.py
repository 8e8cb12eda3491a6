"""Train MaskablePPO on 15x15 Gomoku against `greedy` and its own past selves.

With no arguments it trains for ten minutes, after which it beats `greedy` over nine times in ten.
For Renju: --env Renju-v0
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
POOL = {"greedy": 3, "self": 1}
BLUNDERS = (0, 0, 0, 0.3, 0.8)  # Some opponents often move at random, so early wins are possible.


def main() -> None:
    parser = runs.argument_parser(__doc__, name="gomoku", env="Gomoku-v0", minutes=10)
    run = runs.Run.start(parser.parse_args(), runs.IN_A_ROW, lambda _: ENV_OPTIONS)
    env_id = run.info.env_id
    options = run.info.env_options
    torch.set_num_threads(1)  # More threads gain little here, and stall when a core is busy.

    env = make_vec_env(env_id, n_envs=256, full_info=False, **options)
    model = MaskablePPO(
        PerCellPolicy,
        env,
        learning_rate=LinearSchedule(2e-3, 0, end_fraction=1),
        n_steps=16,
        batch_size=512,
        n_epochs=2,
        gamma=0.98,
        gae_lambda=0.85,
        ent_coef=0.01,
        seed=run.seed,
        device=checked_device(run.device),
    )

    # RunCallback resumes, saves, and stops the training when the budget is spent.
    callbacks: list[BaseCallback] = [RunCallback(run)]
    if "opponent" not in options:
        callbacks.append(SelfPlay(POOL, BLUNDERS, snapshots=2, every=200_000))
    model.learn(total_timesteps=sys.maxsize, callback=callbacks)

    rival = options.get("opponent", "greedy")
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

"""Train MaskablePPO by self-play on any game for two or more, your own included.

With no arguments it trains on Connect Four for five minutes.
For Othello: --env Othello-v0
For a game that my_game.py registers: --import my_game --env MyGame-v0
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

BLUNDERS = (0, 0, 0.1, 0.5)  # Opponents that often move at random show the learner more positions.


def main() -> None:
    parser = runs.argument_parser(__doc__, name="self-play", env="ConnectFour-v0", minutes=5)
    run = runs.Run.start(parser.parse_args(), None, lambda _: {})
    env_id = run.info.env_id
    options = run.info.env_options
    if run.game.players == 1:
        raise ValueError(f"{env_id} has one player, so there is nobody to play against")
    torch.set_num_threads(1)  # More threads gain little here, and stall when a core is busy.

    env = make_vec_env(env_id, n_envs=512, full_info=False, **options)
    model = MaskablePPO(
        "MultiInputPolicy" if options.get("mask_in_observation") else "MlpPolicy",
        env,
        policy_kwargs={"net_arch": [256, 128], "activation_fn": torch.nn.ReLU},
        learning_rate=LinearSchedule(2e-3, 0, end_fraction=1),
        n_steps=16,
        batch_size=1024,
        n_epochs=2,
        gamma=0.99,
        gae_lambda=0.85,
        ent_coef=0.02,
        seed=run.seed,
        device=checked_device(run.device),
    )

    # `greedy` and `mcts` look at the whole board, so they can't play a game that hides some of it.
    pool = {"self": 3, "random" if run.is_hidden else "greedy": 1}
    # RunCallback resumes, saves, and stops the training when the budget is spent.
    callbacks: list[BaseCallback] = [RunCallback(run)]
    if "opponent" not in options:
        callbacks.append(SelfPlay(pool, BLUNDERS, snapshots=3, every=100_000))
    model.learn(total_timesteps=sys.maxsize, callback=callbacks)

    # The learner has never met `mcts`.
    rival = options.get("opponent", "random" if run.is_hidden else "mcts")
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

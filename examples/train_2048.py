"""Train MaskablePPO on 2048, evaluate it on unseen games, and watch it play.

With no arguments it trains for five minutes, after which nearly every game reaches 2048.
`--policy net` is a neural network that learns from the tiles alone.
`--policy mlp` is SB3's stock network on `observation="features"`. That includes a hand-built rating
of each direction, and the network mostly learns to follow it. `--policy cnn` sees only the board,
and learns far more slowly.
"""

import sys

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import LinearSchedule

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import (
    AfterstatePolicy,
    BoardCNN,
    LateStarts,
    NTuplePolicy,
    RunCallback,
    checked_device,
    make_vec_env,
)
from grid_envs.ui import watch

# A point per move has the same goal as the score, and far less noise.
ENV_OPTIONS: dict[str, dict[str, object]] = {
    "ntuple": {"observation": "afterstates", "reward": "survival"},
    "net": {"observation": "afterstates", "reward": "survival"},
    "mlp": {"observation": "features", "reward": {"survival": 0.1}},
    "cnn": {"observation": "planes", "reward": "log_score"},
}


def options_for(settings: dict[str, str]) -> dict[str, object]:
    return ENV_OPTIONS[settings["policy"]]


def main() -> None:
    parser = runs.argument_parser(__doc__, name="2048", env="Grid2048-v0", minutes=5)
    parser.add_argument("--policy", choices=ENV_OPTIONS, help="(default: ntuple)")
    run = runs.Run.start(parser.parse_args(), runs.GAME_2048, options_for, policy="ntuple")

    # The run says what to train: a new one as the flags have it, a resumed one as it began.
    env_id = run.info.env_id
    options = run.info.env_options
    policy = run.info.settings["policy"]
    device = checked_device(run.device)
    torch.set_num_threads(1)  # More threads gain little here, and stall when a core is busy.

    # A win cuts off the rewards to come, so an agent that isn't paid for it learns to dodge it.
    reward = options["reward"]
    pays_for_a_win = reward == "win" or (isinstance(reward, dict) and "win" in reward)
    training_options = options if pays_for_a_win else options | {"target": None}

    stock_policy = "MultiInputPolicy" if options.get("mask_in_observation") else "MlpPolicy"
    if policy == "ntuple":
        env = make_vec_env(env_id, n_envs=1024, full_info=False, **training_options)
        model = MaskablePPO(
            NTuplePolicy,
            LateStarts(env),  # Most games go on from a late position, where there is more to learn.
            policy_kwargs={"threads": min(runs.usable_cores(), 4)},
            learning_rate=LinearSchedule(2.0, 0.2, end_fraction=1),
            n_steps=8,
            batch_size=4096,
            n_epochs=1,
            gamma=0.9995,
            gae_lambda=0.65,
            vf_coef=0.25,
            seed=run.seed,
            device=device,
        )
    elif policy == "net":
        env = make_vec_env(env_id, n_envs=512, full_info=False, **training_options)
        model = MaskablePPO(
            AfterstatePolicy,
            LateStarts(env, 0.7),
            policy_kwargs={"unit": 100, "sharpness": 20},
            learning_rate=LinearSchedule(2e-3, 5e-5, end_fraction=1),
            n_steps=8,
            batch_size=512,
            n_epochs=1,
            gamma=0.999,
            gae_lambda=0.5,
            seed=run.seed,
            device=device,
        )
    elif policy == "mlp" and options["observation"] == "features":
        env = make_vec_env(env_id, n_envs=256, full_info=False, **training_options)
        model = MaskablePPO(
            stock_policy,
            env,
            policy_kwargs={"net_arch": [64, 64], "activation_fn": torch.nn.ReLU},
            learning_rate=LinearSchedule(1e-3, 0, end_fraction=1),
            n_steps=16,
            batch_size=512,
            n_epochs=2,
            gamma=0.99,
            gae_lambda=0.8,
            seed=run.seed,
            device=device,
        )
    else:  # The raw board needs a larger network, and more exploration.
        convolutions = {"features_extractor_class": BoardCNN, "net_arch": [64]}
        env = make_vec_env(env_id, n_envs=256, full_info=False, **training_options)
        model = MaskablePPO(
            stock_policy,
            env,
            policy_kwargs=convolutions if policy == "cnn" else {"net_arch": [256, 128]},
            learning_rate=LinearSchedule(1e-3, 5e-5, end_fraction=1),
            n_steps=32,
            batch_size=1024,
            n_epochs=2,
            gamma=0.99,
            gae_lambda=0.9,
            ent_coef=0.01,
            seed=run.seed,
            device=device,
        )

    # RunCallback resumes, saves, and stops the training when the budget is spent.
    model.learn(total_timesteps=sys.maxsize, callback=RunCallback(run))

    result = evaluate(env_id, model, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    seed, steps = game["seed"], game["steps"]
    watch(env_id, model, seed, options=options, fps=300, max_steps=steps, every_frame=False)
    print(result)
    print("\nWatch another game:", run.command("watch"))


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

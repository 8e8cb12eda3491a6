"""Train MaskablePPO on 2048, evaluate it on unseen games, and watch it play.

By default it trains an n-tuple policy for five minutes, after which nearly every game reaches 2048.
`--policy net` is a neural network that learns from the tiles alone.
`--policy mlp` is SB3's stock network on `observation="features"`. That includes a hand-built rating
of each direction, and the network mostly learns to follow it. `--policy cnn` sees only the board,
and learns far more slowly.
"""

import sys
from typing import Any

import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import VecEnv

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

# A reward of 1 a move has the same goal as the score, and far less noise.
ENV_OPTIONS: dict[str, dict[str, object]] = {
    "ntuple": {"observation": "afterstates", "reward": "survival"},
    "net": {"observation": "afterstates", "reward": "survival"},
    "mlp": {"observation": "features", "reward": {"survival": 0.1}},
    "cnn": {"observation": "planes", "reward": "log_score"},
}

COMMON = {
    "n_envs": 256,
    "late_starts": 0.0,  # The share of games that go on from a late position of another game.
    "learning_rate": 1e-3,  # It falls linearly over the budget.
    "final_learning_rate": 5e-5,
    "n_steps": 32,
    "batch_size": 1024,
    "n_epochs": 2,
    "gamma": 0.99,
    "gae_lambda": 0.9,
    "clip_range": 0.2,
    "ent_coef": 0.0,
    "vf_coef": 0.5,
    "torch_threads": 1,  # More gain little here, and stall when a core is busy.
}
BY_POLICY: dict[str, dict[str, object]] = {
    "ntuple": {
        "n_envs": 1024,
        "late_starts": 0.8,
        "learning_rate": 2.0,
        "final_learning_rate": 0.2,
        "n_steps": 8,
        "batch_size": 4096,
        "n_epochs": 1,
        "gamma": 0.9995,
        "gae_lambda": 0.65,
        "vf_coef": 0.25,
    },
    "net": {
        "n_envs": 512,
        "late_starts": 0.85,
        "embedding_size": 12,
        "net_arch": [128, 64],
        "inverse_temperature": 20.0,
        "learning_rate": 4e-3,
        "n_steps": 8,
        "n_epochs": 1,
        "gamma": 0.9995,
        "gae_lambda": 0.7,
    },
    "mlp": {
        "net_arch": [64, 64],
        "final_learning_rate": 0.0,
        "n_steps": 16,
        "batch_size": 512,
        "gae_lambda": 0.8,
    },
    "cnn": {"net_arch": [64], "ent_coef": 0.01},
}
MLP_ON_THE_BOARD = {"net_arch": [256, 128], "ent_coef": 0.01}  # It needs more than on features.


def hyperparameters_for(
    env_id: str, settings: dict[str, Any], options: dict[str, Any]
) -> dict[str, object]:
    if settings["policy"] == "mlp" and options.get("observation", "features") != "features":
        return {**COMMON, **MLP_ON_THE_BOARD}
    return {**COMMON, **BY_POLICY[settings["policy"]]}


def network(run: runs.Run) -> tuple[str | type[Any], dict[str, Any]]:
    """The policy that `--policy` names, and its `policy_kwargs`."""
    hp = run.hyperparameters
    options = run.info.env_options
    name = run.info.settings["policy"]
    if name == "ntuple":
        return NTuplePolicy, {"threads": min(runs.usable_cores(), 4)}
    if name == "net":
        return AfterstatePolicy, {
            "traits": hp["embedding_size"],
            "widths": hp["net_arch"],
            "sharpness": hp["inverse_temperature"],
            "unit": 100,
        }
    stock = "MultiInputPolicy" if options.get("mask_in_observation") else "MlpPolicy"
    if name == "cnn":
        return stock, {"net_arch": hp["net_arch"], "features_extractor_class": BoardCNN}
    if options["observation"] == "features":
        return stock, {"net_arch": hp["net_arch"], "activation_fn": torch.nn.ReLU}
    return stock, {"net_arch": hp["net_arch"]}


def main() -> None:
    parser = runs.argument_parser(
        __doc__,
        name="2048",
        env="Grid2048-v0",
        minutes=5,
        hyperparameters=hyperparameters_for,
        fixed=["embedding_size", "net_arch"],
    )
    parser.add_setting("--policy", "ntuple", choices=ENV_OPTIONS)
    args = parser.parse_args()
    run = runs.Run.start(args, runs.GAME_2048, lambda settings: ENV_OPTIONS[settings["policy"]])

    # The run says what to train: a new one as the flags have it, a resumed one as it began.
    env_id = run.info.env_id
    options = run.info.env_options
    hp = run.hyperparameters
    torch.set_num_threads(hp["torch_threads"])

    # A win ends the game's rewards, so an agent that gets nothing for it learns to avoid it.
    reward = options["reward"]
    rewards_a_win = reward == "win" or (isinstance(reward, dict) and "win" in reward)
    training_options = options if rewards_a_win else options | {"target": None}
    env: VecEnv = make_vec_env(env_id, n_envs=hp["n_envs"], full_info=False, **training_options)
    if hp["late_starts"]:
        env = LateStarts(env, hp["late_starts"])

    policy, policy_kwargs = network(run)
    model = MaskablePPO(
        policy,
        env,
        policy_kwargs=policy_kwargs,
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
    steps = game["steps"]
    watch(env_id, model, game["seed"], options=options, fps=300, max_steps=steps, every_frame=False)
    print(result)
    print("\nWatch another game:", run.command("watch"))


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

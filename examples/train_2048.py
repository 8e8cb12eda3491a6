"""Train MaskablePPO on 2048, evaluate it on unseen games, and watch it play.

With no arguments it trains for five minutes, after which nearly every game reaches 2048.
`--policy mlp` and `--policy cnn` are there to compare with: they learn far more slowly.
"""

import os
from typing import Any

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import BoardCNN, NTuplePolicy, train
from grid_envs.ui import watch

# A point per move has the same goal as the score, and far less noise.
ENV_OPTIONS = {
    "ntuple": {"observation": "afterstates", "reward": "survival"},
    "mlp": {"observation": "planes", "reward": "log_score"},
    "cnn": {"observation": "planes", "reward": "log_score"},
}
NTUPLE: dict[str, Any] = {
    "n_envs": 1024,
    "n_steps": 8,
    "batch_size": 4096,
    "n_epochs": 1,
    "gamma": 0.9995,
    "gae_lambda": 0.65,
    "vf_coef": 0.25,
    "learning_rate": (2.0, 0.2),
    "policy_kwargs": {"threads": min(os.cpu_count() or 1, 4)},
}
NEURAL: dict[str, Any] = {
    "n_envs": 256,
    "n_steps": 32,
    "batch_size": 1024,
    "n_epochs": 2,
    "gamma": 0.99,
    "gae_lambda": 0.9,
    "ent_coef": 0.01,
    "learning_rate": (1e-3, 5e-5),
}
NETWORKS: dict[str, dict[str, Any]] = {
    "mlp": {"net_arch": [256, 128]},
    "cnn": {"features_extractor_class": BoardCNN, "net_arch": [64]},
}


def main() -> None:
    parser = runs.argument_parser(__doc__, name="2048", env="Grid2048-v0", minutes=5)
    parser.add_argument("--policy", choices=ENV_OPTIONS, help="(default: ntuple)")
    run = runs.Run.start(
        parser.parse_args(),
        runs.GAME_2048,
        lambda chosen: ENV_OPTIONS[chosen["policy"]],
        policy="ntuple",
    )
    env_id, options, policy = run.info.env_id, run.info.env_options, run.info.settings["policy"]

    # A win would cut off the rewards to come, so an agent trained with a target learns to dodge it.
    endless = {} if options["reward"] == "win" else {"target": None}
    if policy == "ntuple":
        model = train(run, NTuplePolicy, env_options=endless, **NTUPLE)
    else:
        stock = "MultiInputPolicy" if options.get("mask_in_observation") else "MlpPolicy"
        model = train(run, stock, env_options=endless, policy_kwargs=NETWORKS[policy], **NEURAL)

    result = evaluate(env_id, model, **run.evaluation_settings())
    run.finish(result)
    watch(env_id, model, options=options, fps=300, max_steps=10_000, every_frame=False)
    print(result)
    print(f"\nWatch another game: grid-envs watch {run.path}")


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

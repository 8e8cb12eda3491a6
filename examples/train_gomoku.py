"""Train MaskablePPO on 15×15 Gomoku against `greedy` and its own past selves.

With no arguments it trains for ten minutes, after which it beats `greedy` over nine times in ten.
For Renju: --env Renju-v0
"""

from typing import Any

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import PerCellPolicy, SelfPlay, train
from grid_envs.ui import watch

ENV_OPTIONS = {"observation": "threats", "opening": 2}  # Random openings keep the games varied.
POOL = {"greedy": 3, "self": 1}
BLUNDERS = (0, 0, 0, 0.3, 0.8)  # Some opponents often move at random, so early wins are possible.
PPO: dict[str, Any] = {
    "n_envs": 256,
    "n_steps": 16,
    "batch_size": 512,
    "n_epochs": 2,
    "gamma": 0.98,
    "gae_lambda": 0.85,
    "ent_coef": 0.01,
    "learning_rate": (2e-3, 0.0),
}


def main() -> None:
    parser = runs.argument_parser(__doc__, name="gomoku", env="Gomoku-v0", minutes=10)
    run = runs.Run.start(parser.parse_args(), runs.IN_A_ROW, lambda _: ENV_OPTIONS)
    env_id, options = run.info.env_id, run.info.env_options

    rival = options.get("opponent", "greedy")
    self_play = SelfPlay(POOL, BLUNDERS, snapshots=2, every=200_000)
    model = train(run, PerCellPolicy, callbacks=[] if "opponent" in options else [self_play], **PPO)

    result = evaluate(env_id, model, opponent=rival, **run.evaluation_settings())
    run.finish(result)
    watch(env_id, model, options=options, opponent=rival, every_frame=False)
    print(result)
    print(f"\nPlay against it: grid-envs play {run.path}")


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

"""Train MaskablePPO on tic-tac-toe by self-play, for 2 to 10 players.

With no arguments it trains for 90 seconds, after which it can't be beaten from either seat.
For more players: --env MultiTicTacToe-v0 --option players=3
"""

from typing import Any

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.sb3 import PerCellPolicy, SelfPlay, train
from grid_envs.ui import watch

PPO: dict[str, Any] = {
    "n_envs": 512,
    "n_steps": 8,
    "batch_size": 1024,
    "n_epochs": 2,
    "gamma": 1.0,
    "gae_lambda": 0.85,
    "ent_coef": 0.05,
    "learning_rate": (8e-3, 0.0),
    "policy_kwargs": {"traits": 8},
}


def main() -> None:
    parser = runs.argument_parser(__doc__, name="tictactoe", env="TicTacToe-v0", minutes=1.5)
    run = runs.Run.start(parser.parse_args(), runs.IN_A_ROW, lambda _: {"observation": "threats"})
    env_id, options, game = run.info.env_id, run.info.env_options, run.game.game()

    # Random players show the learner every line of play, and strong ones punish its risks.
    pool, rival = {"self": 1, "greedy": 3}, "greedy"
    if game["players"] == 2 and run.game.cells <= 16:
        pool, rival = {"self": 1, "perfect": 4, "random": 1}, "random"
    if "opponent" in options:
        rival = options["opponent"]
    self_play = [] if "opponent" in options else [SelfPlay(pool, blunders=(0, 0, 0.2))]
    model = train(run, PerCellPolicy, callbacks=self_play, **PPO)

    result = evaluate(env_id, model, opponent=rival, **run.evaluation_settings())
    run.finish(result)
    watch(env_id, model, options=options, opponent=rival, every_frame=False)
    print(result)
    print(f"\nPlay against it: grid-envs play {run.path}")


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

"""Learn any game as AlphaZero does: from nothing but its own searched games.

With no arguments it trains on 15x15 Gomoku for 30 minutes, on every core. Others learn sooner:
  --env TicTacToe-v0 --minutes 0.5
  --env ConnectFour-v0 --minutes 5
  --env Grid2048-v0 --option size=3 --minutes 5
  --import my_game --env MyGame-v0
The run folder plays by itself, and far better with a search: `--agent mcts:model=DIR`.
"""

from grid_envs import registry, runs
from grid_envs.agents import MCTS
from grid_envs.alphazero import AlphaZero
from grid_envs.evaluation import evaluate
from grid_envs.ui import watch


def main() -> None:
    parser = runs.argument_parser(
        __doc__, name="alphazero", env="Gomoku-v0", minutes=30, episodes=100
    )
    args = parser.parse_args()
    # Random openings vary the final games of five in a row. In tic-tac-toe, they would decide them.
    needs_openings = args.env in (None, "Gomoku-v0", "Renju-v0", "MultiTicTacToe-v0")
    run = runs.Run.start(args, None, lambda _: {"opening": 2} if needs_openings else {})
    env_id, options, players = run.info.env_id, run.info.env_options, run.game.players

    learner = AlphaZero(env_id, options=options, seed=run.info.seed, device=run.device)
    learner.learn(run=run)

    rival = None
    if registry.preset(env_id).family is runs.IN_A_ROW:
        strongest = "perfect" if run.game.cells == 9 else "search"
        rival = options.get("opponent", strongest if players == 2 else "greedy")
    elif players > 1:
        rival = options.get("opponent", "mcts:simulations=1000")
    agent = MCTS(run.path, simulations=800 if players > 1 else 50)
    result = evaluate(env_id, agent, opponent=rival, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    seed, seat, steps = game["seed"], game.get("seat"), max(game["steps"], 1)
    watch(
        env_id,
        agent,
        seed,
        seat=seat,
        options=options,
        opponent=rival,
        max_steps=steps,
        every_frame=False,
    )
    print(result)
    searching = f"mcts:model={run.typed_path}"
    if players == 1:
        print("\nWatch another game:", run.command("watch", "--agent", searching))
    else:
        seats = ",".join(["human"] + [searching] * (players - 1))
        print("\nPlay against it:", run.command("play", "--seats", seats))


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

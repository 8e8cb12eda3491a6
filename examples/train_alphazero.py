"""Learn any game as AlphaZero does: from nothing but its own searched games.

It trains for 30 minutes, on every core. Small games need far less:
  grid-envs train Gomoku-v0 --method alphazero
  grid-envs train TicTacToe-v0 --method alphazero --minutes 0.5
  grid-envs train ConnectFour-v0 --method alphazero --minutes 5 --set simulations=32
  grid-envs train Grid2048-v0 --method alphazero --option size=3 --minutes 5
  grid-envs --import my_game train MyGame-v0 --method alphazero
The run folder plays by itself, and far better with a search: `--agent mcts:model=DIR`.
"""

from grid_envs import registry, runs
from grid_envs.agents import MCTS
from grid_envs.alphazero import AlphaZero
from grid_envs.evaluation import evaluate
from grid_envs.ui import watch

# AlphaZero's docstring explains these. It chooses a value to suit the game where one is None.
SETTINGS = {
    "simulations": 16,
    "games": 1024,
    "opening": None,
    "balance_rate": 0.0,
    "fork_rate": None,
    "fork_length": 24,
    "width": 16,
    "curiosity": 2.5,
    "caution": 0.2,
    "c_scale": 0.2,
    "c_visit": 50.0,
    "logit_gap": 6.0,
    "discount": None,
    "trace": 0.85,
    "memory": 500_000,
    "reuse": 4.0,
    "batch_size": 512,
    "muon": True,
    "learning_rate": None,
    "weight_decay": 0.05,
    "value_weight": 2.0,
    "mixed_precision": True,
}
# The settings that trained the pretrained agents, where they differ from those above.
FIVE_IN_A_ROW = {"games": 512, "balance_rate": 0.75, "fork_rate": 0.1, "reuse": 3.0}
TUNED: dict[str, dict[str, float]] = {
    "Gomoku-v0": FIVE_IN_A_ROW,
    "Renju-v0": FIVE_IN_A_ROW,
    "ConnectFour-v0": {"balance_rate": 0.5, "fork_rate": 0.0, "discount": 0.995, "reuse": 3.0},
    "Othello-v0": {"games": 512},
    "TicTacToe-v0": {"games": 256, "fork_rate": 0.0},
    "MultiTicTacToe-v0": {"games": 256, "fork_rate": 0.0, "simulations": 48},
}
# Each game's default network has three of these sizes, which that docstring lists too.
NETWORK_SIZES = {
    "network_width": None,
    "network_layers": None,
    "network_focus": None,
    "network_embedding": None,
    "network_channels": None,
    "network_blocks": None,
}
# Random openings vary the evaluation's games. In tic-tac-toe for two, they would decide them.
NEED_OPENINGS = ("Gomoku-v0", "Renju-v0", "MultiTicTacToe-v0")


def hyperparameters(env_id: str, *_: object) -> dict[str, object]:
    """The defaults of `--set` for an ID."""
    return {**SETTINGS, **TUNED.get(env_id, {}), **NETWORK_SIZES}


def main() -> None:
    parser = runs.argument_parser(
        __doc__,
        name="alphazero",
        env="Gomoku-v0",
        minutes=30,
        episodes=100,
        hyperparameters=hyperparameters,
        fixed=NETWORK_SIZES,
    )
    args = parser.parse_args()
    needs_openings = (args.env or "Gomoku-v0").removeprefix("grid_envs:") in NEED_OPENINGS
    run = runs.Run.start(args, None, lambda _: {"opening": 2} if needs_openings else {})
    env_id = run.info.env_id
    options = run.info.env_options
    players = run.game.players

    given = {key: value for key, value in run.hyperparameters.items() if value is not None}
    learner = AlphaZero(
        env_id,
        options=options,
        seed=run.info.seed,
        device=run.device,
        sizes={key.removeprefix("network_"): given[key] for key in NETWORK_SIZES if key in given},
        **{key: given[key] for key in SETTINGS if key in given},
    )
    learner.learn(run=run)

    agent = MCTS(run.path, simulations=800 if players > 1 else 50)
    opponent = options.get("opponent", strong_opponent(run))
    result = evaluate(env_id, agent, opponent=opponent, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    watch(
        env_id,
        agent,
        game["seed"],
        seat=game.get("seat"),
        options=options,
        opponent=opponent,
        max_steps=max(game["steps"], 1),
        every_frame=False,
    )
    print(result)
    with_search = f"mcts:model={run.typed_path}"
    if players == 1:
        print("\nWatch another game:", run.command("watch", "--agent", with_search))
    else:
        seats = ",".join(["human"] + [with_search] * (players - 1))
        print("\nPlay against it:", run.command("play", "--seats", seats))


def strong_opponent(run: runs.Run) -> str | None:
    """The opponent of the final evaluation."""
    if run.game.players == 1:
        return None
    if registry.preset(run.info.env_id).family is not runs.IN_A_ROW:
        return "mcts:simulations=1000"
    if run.game.players > 2:
        return "greedy"
    return "perfect" if run.game.cells == 9 else "search"


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

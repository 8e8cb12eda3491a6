"""Learn 2048 with n-tuple temporal-difference learning, which needs no neural network.

With no flags it trains for ten minutes on every core, in under 2 GB. The run folder holds
`weights.npz`, which plays by itself or guides a search: `--agent search:weights=DIR,depth=2`.

    grid-envs train Grid2048-v0 --method td
"""

import gymnasium as gym

from grid_envs import agents, runs
from grid_envs.evaluation import evaluate
from grid_envs.game2048.agents.td import Learner, Network
from grid_envs.ui import watch

# The cells of a 4x4 board, row by row. Small tuples learn first, and large ones add detail.
TUPLES = [
    [0, 1, 2, 3, 4, 5],
    [4, 5, 6, 7, 8, 9],
    [0, 1, 2, 4, 5, 6],
    [4, 5, 6, 8, 9, 10],
    [0, 1, 2, 3],
    [4, 5, 6, 7],
    [0, 1, 4, 5],
    [1, 2, 5, 6],
    [5, 6, 9, 10],
]
HYPERPARAMETERS = {
    "learning_rate": 1.0,  # It falls linearly. Temporal coherence scales it for each weight.
    "final_learning_rate": 0.2,
    "trace": 0.5,  # The lambda of TD(lambda).
    "late_starts": 0.8,  # The share of training games that go on from a position of a recent game.
}
STEPS_PER_CALL = 200_000


def learn(run: runs.Run, threads: int) -> None:
    hp = run.hyperparameters
    size = run.game.size
    if run.resumed:
        network = Network.load(run.path, for_learning=True)
    else:
        network = Network(size, TUPLES if size == (4, 4) else None, run.info.settings["optimism"])
    learner = Learner(network, run.info.env_id, run.seed, threads, **run.info.env_options)
    run.settle(hp)

    steps = run.info.steps
    env = gym.make(run.info.env_id, **run.info.env_options)
    agent = agents.make("search", env, weights=network, depth=1)  # It plays as the weights change.
    player = runs.Player(lambda: agent, lambda folder: network.save(folder / "weights.npz"))
    with run.training("mean score", player=player) as go_on:
        while go_on(steps):
            new_steps = int(min(STEPS_PER_CALL, run.info.left.get("steps", STEPS_PER_CALL)))
            final_rate = hp["final_learning_rate"]
            rate = final_rate + (hp["learning_rate"] - final_rate) * run.remaining
            scores = learner.learn(
                new_steps, rate, hp["trace"], coherence=True, late_starts=hp["late_starts"]
            )
            run.results.extend(scores.tolist())
            steps += new_steps


def main() -> None:
    parser = runs.argument_parser(
        __doc__,
        name="2048-td",
        env="Grid2048-v0",
        minutes=10,
        hyperparameters=HYPERPARAMETERS,
    )
    parser.add_argument("--threads", type=int, help="(default: all cores; with 1, runs repeat)")
    # A higher first estimate explores more, which helps only in long runs.
    parser.add_setting("--optimism", 1000.0, type=float, help="the first estimate of every value")
    args = parser.parse_args()
    if args.device not in ("cpu", "auto"):
        raise ValueError("TD learning runs on the CPU only: leave out --device")
    run = runs.Run.start(args, runs.GAME_2048, lambda _: {}, method="td")
    env_id = run.info.env_id
    options = run.info.env_options
    if {"reward", "shaping"} & options.keys() and not run.resumed:
        raise ValueError("this script learns from the score: leave out reward and shaping")

    learn(run, runs.usable_cores() if args.threads is None else args.threads)

    result = evaluate(env_id, run.path, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    seed = game["seed"]
    steps = game["steps"]
    watch(env_id, run.path, seed, options=options, fps=600, max_steps=steps, every_frame=False)
    print(result)
    print("\nWatch another game:", run.command("watch"))


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

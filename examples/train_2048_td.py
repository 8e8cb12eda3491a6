"""Learn 2048 with n-tuple temporal-difference learning, which needs no neural network.

With no arguments it trains for ten minutes on every core, in under 2 GB. The run folder holds
`weights.npz`, which plays by itself or guides a search: `--agent search:weights=DIR,depth=2`.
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
FIRST_RATE = 1.0  # It falls linearly. Temporal coherence scales it for each weight.
LAST_RATE = 0.2
TRACE = 0.5
LATE_STARTS = 0.8  # The share of training games that go on from a position of a recent game.
OPTIMISM = 1000.0  # A higher first estimate explores more, which minutes are too few to repay.
STEPS_PER_CALL = 200_000


def learn(run: runs.Run, threads: int) -> None:
    size = run.game.size
    if run.resumed:
        network = Network.load(run.path, for_learning=True)
    else:
        network = Network(size, TUPLES if size == (4, 4) else None, run.info.settings["optimism"])
    learner = Learner(network, run.info.env_id, run.seed, threads, **run.info.env_options)
    run.settle({"rates": [FIRST_RATE, LAST_RATE], "trace": TRACE, "late_starts": LATE_STARTS})

    steps = run.info.steps
    env = gym.make(run.info.env_id, **run.info.env_options)
    agent = agents.make("search", env, weights=network, depth=1)  # It plays as the weights change.
    player = runs.Player(lambda: agent, lambda folder: network.save(folder / "weights.npz"))
    with run.training("mean score", player=player) as go_on:
        while go_on(steps):
            more = int(min(STEPS_PER_CALL, run.info.left.get("steps", STEPS_PER_CALL)))
            rate = LAST_RATE + (FIRST_RATE - LAST_RATE) * run.remaining
            scores = learner.learn(more, rate, TRACE, coherence=True, late_starts=LATE_STARTS)
            run.results.extend(scores.tolist())
            steps += more


def main() -> None:
    parser = runs.argument_parser(__doc__, name="2048-td", env="Grid2048-v0", minutes=10)
    parser.add_argument("--threads", type=int, help="(default: all cores; with 1, runs repeat)")
    parser.add_argument("--optimism", type=float, help=f"first estimate (default: {OPTIMISM:g})")
    args = parser.parse_args()
    if args.device not in ("cpu", "auto"):
        raise ValueError("TD learning runs on the CPU only: leave out --device")
    run = runs.Run.start(args, runs.GAME_2048, lambda _: {}, method="td", optimism=OPTIMISM)
    env_id = run.info.env_id
    options = run.info.env_options
    if {"reward", "shaping"} & options.keys() and not run.resumed:
        raise ValueError("this script learns from the score: leave out reward and shaping")

    learn(run, runs.usable_cores() if args.threads is None else args.threads)

    result = evaluate(env_id, run.path, **run.evaluation_settings())
    run.finish(result)

    game = result.typical_game()
    seed, steps = game["seed"], game["steps"]
    watch(env_id, run.path, seed, options=options, fps=600, max_steps=steps, every_frame=False)
    print(result)


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

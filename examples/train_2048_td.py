"""Learn 2048 with n-tuple temporal-difference learning, which needs no neural network.

With no arguments it trains for ten minutes on every core, in under 2 GB. The run folder holds
`weights.npz`, which plays by itself or guides a search: `--agent search:weights=DIR,depth=2`.
"""

import os

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.game2048.agents.td import Learner, Network
from grid_envs.ui import watch

RATE = (1.0, 0.2)  # Falls linearly over the run. Temporal coherence scales it for each weight.
TRACE = 0.5
OPTIMISM = 1000.0  # A higher first estimate explores more, which minutes are too few to repay.
STEPS_PER_CALL = 200_000


def learn(run: runs.Run, threads: int) -> None:
    game, path = run.game, run.path / "weights.npz"
    if run.resumed:
        network = Network.load(path, for_learning=True)
    else:
        network = Network(game.size, optimism=run.info.settings["optimism"])
    learner = Learner(network, run.info.env_id, run.seed, threads, **run.info.env_options)

    steps = run.info.steps
    with run.training("mean score", lambda: network.save(path)) as go_on:
        while go_on(steps):
            more = int(min(STEPS_PER_CALL, run.info.left.get("steps", STEPS_PER_CALL)))
            rate = RATE[1] + (RATE[0] - RATE[1]) * run.remaining
            run.results.extend(learner.learn(more, rate, TRACE, coherence=True).tolist())
            steps += more


def main() -> None:
    parser = runs.argument_parser(__doc__, name="2048-td", env="Grid2048-v0", minutes=10)
    parser.add_argument("--threads", type=int, help="(default: all cores; with 1, runs repeat)")
    parser.add_argument("--optimism", type=float, help=f"first estimate (default: {OPTIMISM:g})")
    args = parser.parse_args()
    if args.device not in ("cpu", "auto"):
        raise ValueError("TD learning runs on the CPU only: leave out --device")
    run = runs.Run.start(args, runs.GAME_2048, lambda _: {}, method="td", optimism=OPTIMISM)
    env_id, options = run.info.env_id, run.info.env_options

    learn(run, (os.cpu_count() or 1) if args.threads is None else args.threads)

    result = evaluate(env_id, run.path, **run.evaluation_settings())
    run.finish(result)
    watch(env_id, run.path, options=options, fps=600, max_steps=10_000, every_frame=False)
    print(result)


if __name__ == "__main__":
    with runs.reporting_mistakes():
        main()

"""Time grid_envs beside whichever peers are installed, in one run and on the same work.

Everyone plays uniformly random legal moves, produces an observation and a mask at every step,
and resets finished games. Choosing the moves is timed; compiling is not. Peers may use every
core, while grid_envs uses one thread. Peers pin their own libraries, so give them a separate
virtual environment:

    pip install . pgx jumanji dm-tree envpool open-spiel "pettingzoo[classic]" matplotlib
"""

import argparse
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from grid_envs.benchmark import Work, machine, random_play, rates
from grid_envs.core.streams import pick_each, seeded_streams

BATCH = 1024
SCAN = 100  # Steps in one compiled JAX call.
SOLO = {"opponent": None}


def open_spiel(name: str) -> Work:
    import pyspiel

    game, uniform = pyspiel.load_game(name), random.Random(0).random
    state = game.new_initial_state()

    def play() -> int:
        nonlocal state
        for _ in range(500):
            while state.is_terminal() or state.is_chance_node():
                if state.is_terminal():
                    state = game.new_initial_state()
                else:
                    left = uniform()
                    for outcome, odds in state.chance_outcomes():  # noqa: B007
                        if (left := left - odds) < 0:
                            break
                    state.apply_action(outcome)
            state.observation_tensor()
            legal = state.legal_actions()
            state.apply_action(legal[int(uniform() * len(legal))])
        return 500

    return play


def aec(env: Any) -> Work:
    rng = random.Random(0)

    def play() -> int:
        env.reset()
        moves = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            over = terminated or truncated
            env.step(None if over else rng.choice(observation["action_mask"].nonzero()[0]))
            moves += not over
        return moves

    return play


def pettingzoo() -> Work:
    from pettingzoo.classic import tictactoe_v3

    return aec(tictactoe_v3.env())


def our_aec() -> Work:
    from grid_envs import multiagent

    return aec(multiagent.env("TicTacToe-v0"))


def scanned(start: Any, step: Any, mask_of: Any) -> Work:
    """jit + vmap + scan. The state that the loop carries holds the observation."""
    import jax

    def advance(state: Any, key: Any) -> tuple[Any, None]:
        choice_key, step_key = jax.random.split(key)
        actions = jax.random.categorical(choice_key, jax.numpy.log(mask_of(state)))
        return jax.vmap(step)(state, actions, jax.random.split(step_key, BATCH)), None

    run = jax.jit(lambda state, key: jax.lax.scan(advance, state, jax.random.split(key, SCAN))[0])
    state, calls = jax.vmap(start)(jax.random.split(jax.random.PRNGKey(0), BATCH)), 0

    def play() -> int:
        nonlocal state, calls
        calls += 1
        state = jax.block_until_ready(run(state, jax.random.PRNGKey(calls)))
        return SCAN * BATCH

    return play


def pgx(name: str) -> Work:
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    return scanned(env.init, auto_reset(env.step, env.init), lambda s: s.legal_action_mask)


def jumanji() -> Work:
    import jumanji
    from jumanji.wrappers import AutoResetWrapper

    env = AutoResetWrapper(jumanji.make("Game2048-v1"))
    return scanned(
        env.reset,
        lambda s, action, _: env.step(s[0], action),
        lambda s: s[1].observation.action_mask,
    )


def envpool(name: str) -> Work:
    import envpool

    env = envpool.make(name, env_type="gymnasium", num_envs=BATCH)
    info, streams, actions = (
        env.reset()[1],
        seeded_streams(list(range(BATCH))),
        np.empty(BATCH, int),
    )

    def play() -> int:
        nonlocal info
        masks = info["legal_action_mask"]
        pick_each((masks | ~masks.any(1, keepdims=True)).astype(np.int8), streams, actions)
        info = env.step(actions.astype(np.int32))[4]
        return BATCH

    return play


def ours(env_id: str, envs: int, **options: Any) -> Callable[[], Work]:
    return lambda: random_play(env_id, envs, options=options)


CONTESTS: dict[str, dict[str, Callable[[], Work]]] = {
    "2048, one env": {
        "grid_envs": ours("Grid2048-v0", 1),
        "OpenSpiel": lambda: open_spiel("2048"),
    },
    "2048, 1,024 envs": {
        "grid_envs exponents": ours("Grid2048-v0", BATCH, observation="exponents"),
        "grid_envs planes": ours("Grid2048-v0", BATCH),
        "grid_envs Extreme exponents": ours("Grid2048Extreme-v0", BATCH, observation="exponents"),
        "Pgx": lambda: pgx("2048"),
        "Jumanji": jumanji,
        "EnvPool": lambda: envpool("Play2048-v1"),
    },
    "tic-tac-toe, one env": {
        "grid_envs": ours("TicTacToe-v0", 1, **SOLO),
        "OpenSpiel": lambda: open_spiel("tic_tac_toe"),
    },
    "tic-tac-toe, AEC": {"grid_envs": our_aec, "PettingZoo": pettingzoo},
    "tic-tac-toe, 1,024 envs": {
        "grid_envs": ours("TicTacToe-v0", BATCH, **SOLO),
        "Pgx": lambda: pgx("tic_tac_toe"),
        "EnvPool": lambda: envpool("TicTacToe-v1"),
    },
    "Gomoku": {
        "grid_envs one env": ours("Gomoku-v0", 1, **SOLO),
        "grid_envs 1,024": ours("Gomoku-v0", BATCH, **SOLO),
        "grid_envs 1,024 against greedy": ours("Gomoku-v0", BATCH, opponent="greedy"),
        "grid_envs 1,024 Renju": ours("Renju-v0", BATCH, **SOLO),
        "OpenSpiel": lambda: open_spiel("gomoku"),
    },
}


def chart(results: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 7), layout="constrained")
    heights = [len(row) + 0.5 for row in results.values()]
    panels = figure.subplots(len(results), sharex=True, height_ratios=heights)
    for axes, (contest, row) in zip(panels, results.items(), strict=True):
        colours = ["#2a9d8f" if name.startswith("grid_envs") else "#aaaaaa" for name in row]
        bars = axes.barh(list(row), list(row.values()), color=colours, log=True)
        axes.bar_label(bars, [f" {rate:,.0f}" for rate in row.values()], fontsize=8)
        axes.set_title(contest, loc="left", fontsize=10)
        axes.invert_yaxis()
    fastest = max(max(row.values()) for row in results.values())
    axes.set(xlabel="steps per second (log scale)", xlim=(1e3, 8 * fastest))
    figure.savefig(path, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=3, help="to time each entry for")
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--plot", type=Path, help="save a chart")
    args = parser.parse_args()
    results = {}
    for contest, entries in CONTESTS.items():
        work = {}
        for name, build in entries.items():
            try:
                work[name] = build()
            except ImportError as error:
                print(f"skipping {name} ({contest}): {error}", file=sys.stderr)
        results[contest] = row = rates(work, args.seconds)
        peers = {name: rate for name, rate in row.items() if not name.startswith("grid_envs")}
        for name, rate in () if args.json else row.items():
            ratios = ", ".join(f"{rate / other:.1f}x {peer}" for peer, other in peers.items())
            print(f"{contest:<24}{name:<31}{rate:>12,.0f}  {'' if name in peers else ratios}")
    print(
        json.dumps({"machine": machine(), "results": results}, indent=2) if args.json else machine()
    )
    if args.plot:
        chart({contest: row for contest, row in results.items() if row}, args.plot)


if __name__ == "__main__":
    main()

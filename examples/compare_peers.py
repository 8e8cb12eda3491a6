"""Time grid_envs beside whichever peers are installed, in one run and on the same work.

Everyone plays uniformly random legal moves and produces an observation and a mask at every step.
Both sides of a contest have the same number of games, the same kind of observation and the same
way of restarting a game, but for "real moves", which is our default mode beside Pgx's only one.
Choosing the moves is timed; compiling is not. Peers may use every core,
while grid_envs uses one thread. The searches count simulations, each with one playout, from the
empty board. Peers pin their own libraries, so give them a separate virtual environment:

    pip install . pgx jumanji dm-tree envpool open-spiel "pettingzoo[classic]" matplotlib
"""

import argparse
import json
import random
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import gymnasium as gym
import numpy as np

from grid_envs import agents
from grid_envs.benchmark import Work, machine, rates
from grid_envs.sampling import LegalSampler

if TYPE_CHECKING:
    import jax
    import pyspiel
    from pettingzoo import AECEnv

State = TypeVar("State")

BATCH = 1024
SCAN = 100  # Steps in one compiled JAX call.
SIMULATIONS = 1000  # For each move of a tree search.
UCT_C = 0.7  # OpenSpiel's exploration. Of 0.7, 1, 1.4 and 2, this did best in the duel.
EVERY_SEAT = {"opponent": None}
EXPONENTS = {"observation": "exponents"}
SAME_STEP = {"autoreset_mode": "SameStep"}  # As in Pgx and Jumanji. EnvPool restarts a step later.
GRID_ENVS = "grid_envs"


def one_env(env_id: str, **options: Any) -> Work:
    env = gym.make(env_id, **options)
    uniform = random.Random(0).random
    _, info = env.reset(seed=0)
    actions = len(info["action_mask"])

    def play() -> int:
        nonlocal info
        for _ in range(500):
            mask = info["action_mask"]
            action = int(uniform() * actions)
            while not mask[action]:
                action = int(uniform() * actions)
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                _, info = env.reset()
        return 500

    return play


def many_envs(env_id: str, **options: Any) -> Work:
    envs = gym.make_vec(env_id, BATCH, **options)
    sample = LegalSampler(seed=0)
    _, info = envs.reset(seed=0)

    def play() -> int:
        nonlocal info
        for _ in range(100):
            _, _, _, _, info = envs.step(sample(info["action_mask"]))
        return 100 * BATCH

    return play


def real_moves(env_id: str) -> Work:
    """The default mode. A step that only restarts a finished game is timed, but not counted."""
    envs = gym.make_vec(env_id, BATCH, opponent=None)
    sample = LegalSampler(seed=0)
    _, info = envs.reset(seed=0)

    def play() -> int:
        nonlocal info
        restarts = 0
        for _ in range(100):
            _, _, terminated, _, info = envs.step(sample(info["action_mask"]))
            restarts += int(np.count_nonzero(terminated))
        return 100 * BATCH - restarts

    return play


def open_spiel(name: str) -> Work:
    import pyspiel

    game = pyspiel.load_game(name)
    uniform = random.Random(0).random
    state = game.new_initial_state()

    def play() -> int:
        nonlocal state
        for _ in range(500):
            while state.is_terminal() or state.is_chance_node():
                if state.is_terminal():
                    state = game.new_initial_state()
                    continue
                left = uniform()
                for outcome, probability in state.chance_outcomes():
                    left -= probability
                    if left < 0:
                        state.apply_action(outcome)
                        break
            state.observation_tensor()
            legal = state.legal_actions()
            state.apply_action(legal[int(uniform() * len(legal))])
        return 500

    return play


def aec(env: "AECEnv") -> Work:
    rng = random.Random(0)

    def play() -> int:
        env.reset()
        moves = 0
        for _ in env.agent_iter():
            observation, _, terminated, truncated, _ = env.last()
            if terminated or truncated:
                env.step(None)
            else:
                env.step(rng.choice(observation["action_mask"].nonzero()[0]))
                moves += 1
        return moves

    return play


def pettingzoo() -> Work:
    from pettingzoo.classic import tictactoe_v3

    return aec(tictactoe_v3.env())


def our_aec() -> Work:
    from grid_envs import multiagent

    return aec(multiagent.env("TicTacToe-v0"))


def scanned(
    start: Callable[["jax.Array"], State],
    step: Callable[[State, "jax.Array", "jax.Array"], State],
    mask_of: Callable[[State], "jax.Array"],
) -> Work:
    """Play a JAX env by jit, vmap and scan. The loop's state holds the observation."""
    import jax

    def advance(state: State, key: jax.Array) -> tuple[State, None]:
        choice_key, step_key = jax.random.split(key)
        # One random number a game, as on our side. `jax.random.categorical` takes one an action.
        counts = mask_of(state).cumsum(axis=1)
        chosen = jax.random.uniform(choice_key, (BATCH, 1)) * counts[:, -1:]
        actions = (counts <= chosen).sum(axis=1)
        return jax.vmap(step)(state, actions, jax.random.split(step_key, BATCH)), None

    run = jax.jit(lambda state, key: jax.lax.scan(advance, state, jax.random.split(key, SCAN))[0])
    state = jax.vmap(start)(jax.random.split(jax.random.PRNGKey(0), BATCH))
    calls = 0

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
    return scanned(env.init, auto_reset(env.step, env.init), lambda state: state.legal_action_mask)


def jumanji() -> Work:
    import jumanji
    from jumanji.wrappers import AutoResetWrapper

    env = AutoResetWrapper(jumanji.make("Game2048-v1"))
    return scanned(
        env.reset,
        lambda pair, action, _: env.step(pair[0], action),  # A pair is a state and a time step.
        lambda pair: pair[1].observation.action_mask,
    )


def envpool(name: str) -> Work:
    import envpool

    env = envpool.make(name, env_type="gymnasium", num_envs=BATCH)
    sample = LegalSampler(seed=0)
    _, info = env.reset()

    def play() -> int:
        nonlocal info
        masks = info["legal_action_mask"]
        finished = ~masks.any(1, keepdims=True)  # Any action restarts such a game.
        info = env.step(sample(masks | finished).astype(np.int32))[4]
        return BATCH

    return play


def our_search() -> Work:
    env = gym.make("ConnectFour-v0", **EVERY_SEAT)
    env.reset(seed=0)
    agent = agents.make("mcts", env, seed=0, simulations=SIMULATIONS)

    def play() -> int:
        agent.act(env)
        return SIMULATIONS

    return play


def spiel_bot() -> tuple["pyspiel.Game", "pyspiel.MCTSBot"]:
    """OpenSpiel's Connect Four, and its C++ search with one playout a simulation and proofs on."""
    import pyspiel

    game = pyspiel.load_game("connect_four")
    playouts = pyspiel.RandomRolloutEvaluator(1, 0)
    settings = {"uct_c": UCT_C, "max_memory_mb": 1000, "solve": True, "seed": 0, "verbose": False}
    return game, pyspiel.MCTSBot(game, playouts, max_simulations=SIMULATIONS, **settings)


def spiel_search() -> Work:
    game, bot = spiel_bot()
    state = game.new_initial_state()

    def play() -> int:
        bot.step(state)
        return SIMULATIONS

    return play


def duel(openings: int) -> dict[str, int]:
    """How our search fares against OpenSpiel's, from either seat of random two-move openings."""
    game, bot = spiel_bot()
    env = gym.make("ConnectFour-v0", **EVERY_SEAT)
    rng = random.Random(0)
    agent = agents.make("mcts", env, seed=0, simulations=SIMULATIONS)
    results = []
    for _ in range(openings):
        opening = rng.choices(range(game.num_distinct_actions()), k=2)
        for seat in (0, 1):
            env.reset(options={"moves": opening})
            state = game.new_initial_state()
            for action in opening:
                state.apply_action(action)
            while not state.is_terminal():
                action = agent.act(env) if state.current_player() == seat else bot.step(state)
                state.apply_action(action)
                env.step(action)
            results.append(state.returns()[seat])
    return {"wins": results.count(1), "draws": results.count(0), "losses": results.count(-1)}


CONTESTS: dict[str, dict[str, Callable[[], Work]]] = {
    "2048, one env, tiles": {
        GRID_ENVS: lambda: one_env("Grid2048-v0", **EXPONENTS),
        "OpenSpiel": lambda: open_spiel("2048"),
    },
    "2048, 1,024 envs, tiles, same-step": {
        GRID_ENVS: lambda: many_envs("Grid2048-v0", **EXPONENTS, **SAME_STEP),
        "Jumanji": jumanji,
    },
    "2048, 1,024 envs, planes, same-step": {
        GRID_ENVS: lambda: many_envs("Grid2048-v0", **SAME_STEP),
        "Pgx": lambda: pgx("2048"),
    },
    "2048, 1,024 envs, planes, next-step": {
        GRID_ENVS: lambda: many_envs("Grid2048-v0"),
        "EnvPool": lambda: envpool("Play2048-v1"),
    },
    "tic-tac-toe, one env": {
        GRID_ENVS: lambda: one_env("TicTacToe-v0", **EVERY_SEAT),
        "OpenSpiel": lambda: open_spiel("tic_tac_toe"),
    },
    "tic-tac-toe, AEC": {GRID_ENVS: our_aec, "PettingZoo": pettingzoo},
    "tic-tac-toe, 1,024 envs, same-step": {
        GRID_ENVS: lambda: many_envs("TicTacToe-v0", **EVERY_SEAT, **SAME_STEP),
        "Pgx": lambda: pgx("tic_tac_toe"),
    },
    "tic-tac-toe, 1,024 envs, real moves": {
        GRID_ENVS: lambda: real_moves("TicTacToe-v0"),
        "Pgx": lambda: pgx("tic_tac_toe"),
    },
    "tic-tac-toe, 1,024 envs, next-step": {
        GRID_ENVS: lambda: many_envs("TicTacToe-v0", **EVERY_SEAT),
        "EnvPool": lambda: envpool("TicTacToe-v1"),
    },
    "Gomoku, one env": {
        GRID_ENVS: lambda: one_env("Gomoku-v0", **EVERY_SEAT),
        "OpenSpiel": lambda: open_spiel("gomoku"),
    },
    "Othello, one env": {
        GRID_ENVS: lambda: one_env("Othello-v0", **EVERY_SEAT),
        "OpenSpiel": lambda: open_spiel("othello"),
    },
    "Othello, 1,024 envs, same-step": {
        GRID_ENVS: lambda: many_envs("Othello-v0", **EVERY_SEAT, **SAME_STEP),
        "Pgx": lambda: pgx("othello"),
    },
    "Othello, 1,024 envs, real moves": {
        GRID_ENVS: lambda: real_moves("Othello-v0"),
        "Pgx": lambda: pgx("othello"),
    },
    "Connect Four, one env": {
        GRID_ENVS: lambda: one_env("ConnectFour-v0", **EVERY_SEAT),
        "OpenSpiel": lambda: open_spiel("connect_four"),
    },
    "Connect Four, 1,024 envs, same-step": {
        GRID_ENVS: lambda: many_envs("ConnectFour-v0", **EVERY_SEAT, **SAME_STEP),
        "Pgx": lambda: pgx("connect_four"),
    },
    "Connect Four, 1,024 envs, real moves": {
        GRID_ENVS: lambda: real_moves("ConnectFour-v0"),
        "Pgx": lambda: pgx("connect_four"),
    },
    "Connect Four, simulations of mcts": {GRID_ENVS: our_search, "OpenSpiel": spiel_search},
}


def print_contest(contest: str, row: dict[str, float]) -> None:
    for name, rate in row.items():
        ratio = "" if name == GRID_ENVS else f"  {GRID_ENVS} is {row[GRID_ENVS] / rate:.1f}x"
        print(f"{contest:<40}{name:<12}{rate:>12,.0f}{ratio}")


def chart(results: dict[str, dict[str, float]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 0.5 + 0.75 * len(results)), layout="constrained")
    heights = [len(row) + 0.5 for row in results.values()]
    panels = figure.subplots(len(results), sharex=True, height_ratios=heights)
    for axes, (contest, row) in zip(panels, results.items(), strict=True):
        colours = ["#2a9d8f" if name == GRID_ENVS else "#aaaaaa" for name in row]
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
    parser.add_argument("words", nargs="?", default="", help="only contests with this in the name")
    parser.add_argument("--seconds", type=float, default=3, help="to time each entry for")
    parser.add_argument(
        "--duel", type=int, metavar="N", help="play the searches on N openings instead"
    )
    parser.add_argument("--json", action="store_true")
    parser.add_argument("--plot", type=Path, help="save a chart")
    args = parser.parse_args()
    if args.duel:
        print(json.dumps(duel(args.duel)))
        return
    results = {}
    for contest, entries in CONTESTS.items():
        if args.words not in contest:
            continue
        work = {}
        for name, build in entries.items():
            try:
                work[name] = build()
            except ImportError as error:
                print(f"skipping {name} ({contest}): {error}", file=sys.stderr)
        results[contest] = rates(work, args.seconds)
        if not args.json:
            print_contest(contest, results[contest])
    if args.json:
        print(json.dumps({"machine": machine(), "results": results}, indent=2))
    else:
        print(machine())
    if args.plot:
        chart({contest: row for contest, row in results.items() if row}, args.plot)


if __name__ == "__main__":
    main()

"""Time the simulator beside OpenSpiel, and the tree search beside mctx on Pgx.

It needs the peers, and skips one that is missing:  pip install open-spiel pgx mctx
The two sides take turns on the same work, and each side's best timing counts.
"""

import argparse
import importlib.util
import time
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from grid_envs.planning import Simulator, search

POSITIONS = 1024
STONES = 20
TREES = 256
SIMULATIONS = 200
PGX_NAMES = {"TicTacToe-v0": "tic_tac_toe", "Grid2048-v0": "2048"}

Work = Callable[[], object]
Floats = NDArray[np.float32]


def stepping() -> tuple[Work, Work]:
    """Step many Gomoku positions, and observe the results and their legal moves, on both sides."""
    import pyspiel

    sim = Simulator("Gomoku-v0")
    game = pyspiel.load_game("gomoku")
    rng = np.random.default_rng(0)
    states = sim.initial(POSITIONS)
    their_states = [game.new_initial_state() for _ in range(POSITIONS)]
    moves = rng.permuted(np.tile(np.arange(sim.action_count), (POSITIONS, 1)), axis=1)
    for made in range(STONES):
        states, _ = sim.step(states, moves[:, made])
        for state, move in zip(their_states, moves[:, made].tolist(), strict=True):
            state.apply_action(move)
    actions = moves[:, STONES].copy()
    pairs = list(zip(their_states, actions.tolist(), strict=True))

    def ours() -> object:
        after, _ = sim.step(states, actions)
        return sim.observe(after), sim.masks(after)

    def theirs() -> None:
        for state, action in pairs:
            child = state.child(action)
            child.observation_tensor(0)
            child.legal_actions()

    return ours, theirs


def searching(env_id: str) -> tuple[Work, Work]:
    """Gumbel search from new games, with equal logits and a value of 0 for every position."""
    import jax
    import jax.numpy as jnp
    import mctx
    import pgx

    sim = Simulator(env_id)
    env = pgx.make(PGX_NAMES[env_id])
    states = sim.initial(TREES, seed=0)
    key = jax.random.key(0)
    their_states = jax.vmap(env.init)(jax.random.split(key, TREES))
    trees = jnp.arange(TREES)

    def know_nothing(observations: object, masks: NDArray[np.bool_]) -> tuple[Floats, Floats]:
        return np.zeros(masks.shape, np.float32), np.zeros(len(masks), np.float32)

    def logits(state: pgx.State) -> jax.Array:
        return jnp.where(state.legal_action_mask, 0.0, jnp.finfo(jnp.float32).min)

    def expand(
        _: None, key: jax.Array, actions: jax.Array, state: pgx.State
    ) -> tuple[mctx.RecurrentFnOutput, pgx.State]:
        after = jax.vmap(env.step)(state, actions, jax.random.split(key, TREES))
        output = mctx.RecurrentFnOutput(
            reward=after.rewards[trees, state.current_player],
            discount=jnp.where(after.terminated, 0.0, 1.0 if env.num_players == 1 else -1.0),
            prior_logits=logits(after),
            value=jnp.zeros(TREES),
        )
        return output, after

    def their_search(key: jax.Array, state: pgx.State) -> tuple[jax.Array, jax.Array]:
        root = mctx.RootFnOutput(
            prior_logits=logits(state), value=jnp.zeros(TREES), embedding=state
        )
        illegal = ~state.legal_action_mask
        found = mctx.gumbel_muzero_policy(None, key, root, expand, SIMULATIONS, illegal)
        return found.action, found.action_weights

    compiled = jax.jit(their_search)
    return (
        lambda: search(sim, states, know_nothing, SIMULATIONS, seed=0, explore=True),
        lambda: jax.block_until_ready(compiled(key, their_states)),
    )


def compare(name: str, peer: str, amount: int, works: tuple[Work, Work], rounds: int) -> None:
    best = [np.inf, np.inf]
    for _ in range(1 + rounds):  # The first round compiles.
        for side, work in enumerate(works):
            began = time.perf_counter()
            work()
            best[side] = min(best[side], time.perf_counter() - began)
    ours, theirs = (amount / seconds for seconds in best)
    print(f"{name:34}{ours:12,.0f}{theirs:12,.0f}{ours / theirs:7.1f}x  {peer}", flush=True)


def installed(*modules: str) -> bool:
    missing = [module for module in modules if importlib.util.find_spec(module) is None]
    if missing:
        print(f"Skipped, since {' and '.join(missing)} can't be imported")
    return not missing


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=5, help="timings of each side (default: 5)")
    rounds = max(parser.parse_args().rounds, 1)
    print(f"{'Per second':34}{'grid_envs':>12}{'peer':>12}{'ratio':>8}")
    if installed("pyspiel"):
        compare("Gomoku-v0 positions", "OpenSpiel", POSITIONS, stepping(), 4 * rounds)
    if installed("pgx", "mctx"):
        for env_id in PGX_NAMES:
            works = searching(env_id)
            compare(f"{env_id} simulations", "mctx on Pgx", TREES * SIMULATIONS, works, rounds)


if __name__ == "__main__":
    main()

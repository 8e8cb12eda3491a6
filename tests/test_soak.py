"""Invariants under random options. GRID_ENVS_SOAK sets the steps per ID."""

import os

import gymnasium as gym
import numpy as np
import pytest

from grid_envs.core.rules.prng import pick_each, seeded_rng_states
from tests.driving import IDS_2048, IDS_IN_A_ROW

STEPS = int(os.environ.get("GRID_ENVS_SOAK", "15000"))
GAMES, ROUNDS = (1000, 250) if STEPS > 10**6 else (50, 150)


def random_options(env_id, rng):
    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    options = {"illegal": one_of("ignore", "end"), "max_stall": one_of(2, 100)}
    if env_id in IDS_2048:
        size = one_of((4, 4), tuple(rng.integers(2, 9, 2)))
        return options | {
            "size": size,
            "blockers": rng.integers(np.prod(size) // 2),
            "blocker_mode": one_of("sliding", "fixed"),
            "merge": one_of("classic", "cascade", "far_first"),
            "undo": one_of(False, False, True),
            "target": one_of(None, 64),
            "reward": one_of("score", "log_score", "survival", "win"),
            "observation": one_of("planes", "exponents", "afterstates"),
        }
    options["opponent"] = one_of(None, "random", "greedy")
    options["observation"] = one_of("planes", "board", "threats")
    longest = {"TicTacToe-v0": 5, "MultiTicTacToe-v0": 11}.get(env_id, one_of(9, 9, 15, 26))
    size = tuple(rng.integers(5 if longest > 5 else 3, longest + 1, 2))
    options |= {"size": size, "opening": rng.integers(4)}
    if env_id != "Renju-v0":
        options |= {
            "k": one_of(3, rng.integers(3, max(size) + 1)),
            "rule": one_of("freestyle", "exact"),
        }
    return options | ({"players": rng.integers(3, 11)} if env_id.startswith("Multi") else {})


def check_2048(game, before, after, actions, info, going):
    assert ((after == -1).sum((1, 2)) == game.blockers).all()
    assert (after.max((1, 2)) == info["max_tile"]).all()
    added = (after.sum((1, 2)) - before.sum((1, 2)))[going]
    sign = np.where(info["illegal"], 0, np.where(actions == 4, -1, 1))[going]
    assert ((added == 2 * sign) | (added == 4 * sign)).all()


def check_in_a_row(game, before, after, actions, info, going):
    assert ((before == after) | (before == 0))[going].all()
    stones = (after != 0).sum((1, 2))
    first = (after == 1).sum((1, 2))
    assert (first == -(-stones // game.players)).all()
    playing = info["playing"]
    assert (stones % game.players == info["seat"])[playing].all()
    empty = (after == 0).reshape(len(after), -1)[playing]
    masks = info["action_mask"][playing]
    assert (masks <= empty).all() if game.rule == "renju" else (masks == empty).all()


@pytest.mark.parametrize("env_id", IDS_2048 + IDS_IN_A_ROW)
def test_invariants_hold(env_id):
    rng = np.random.default_rng(0)
    rng_states = seeded_rng_states(list(range(GAMES)))
    check = check_2048 if env_id in IDS_2048 else check_in_a_row
    for round_number in range(STEPS // (GAMES * ROUNDS)):
        envs = gym.make_vec(env_id, GAMES, **random_options(env_id, rng))
        info = envs.reset(seed=round_number * GAMES)[1]
        space = envs.single_observation_space
        actions = np.empty(GAMES, np.int64)
        over = np.zeros(GAMES, bool)
        before = envs.board
        for _ in range(ROUNDS):
            pick_each(info["action_mask"], rng_states, actions)
            actions[:5] = rng.integers(envs.single_action_space.n, size=5)
            masked = info["action_mask"][np.arange(GAMES), actions] == 0
            observations, rewards, terminated, truncated, info = envs.step(actions)
            assert space.low.min() <= observations.min() <= observations.max() <= space.high.max()
            assert np.isfinite(rewards).all() and info["action_mask"].any(1).all()
            assert (info["illegal"] == masked & ~over).all() and not (terminated & over).any()
            after = envs.board
            check(envs.engine.game, before, after, actions, info | {"playing": ~terminated}, ~over)
            over = terminated | truncated
            before = after

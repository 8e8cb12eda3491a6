"""Named rewards and potentials, which the step kernel gives, against the plain reference."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.driving import episode, few_games, legal_actions, quick_or_slow, started
from tests.inarow import reference

REWARD = {"outcome": 2, "win": 3, "loss": -7, "draw": 11, "survival": 0.125}
SHAPING = {"threats": 0.5, "center": -0.3}
GAMMA, ILLEGAL_REWARD = 0.9, -13
REWARDS = {"reward": REWARD, "shaping": SHAPING, "gamma": GAMMA, "illegal_reward": ILLEGAL_REWARD}


def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(1)


def expected(options, seat, before, after, legal, terminated, winner):
    """The reward for one step, with `before` and `after` as `env.board` has them."""

    def potential(board):
        weights = options.shaping or {}
        return reference.potential(board.tolist(), options.game.k, options.players, seat, weights)

    reward = reference.reward(options.reward, options.players, seat, terminated, winner)
    shaping = (0 if terminated else GAMMA * potential(after)) - potential(before)
    return (reward if legal else ILLEGAL_REWARD) + shaping


def check_single_game(env, seed):
    """Play to the end, with some illegal moves and some that are taken back."""
    rng, info, over = np.random.default_rng(seed), env.reset(seed=seed)[1], False
    while not over:
        before, seat, mask = env.board, info["seat"], env.action_masks()
        legal = mask.all() or rng.random() > 0.1
        action = rng.choice(np.flatnonzero(mask == legal))
        _, reward, terminated, truncated, info = env.step(action)
        step = (seat, before, env.board, legal, terminated, info["winner"])
        assert reward == pytest.approx(expected(env.engine.options, *step), abs=1e-9)
        over = terminated or truncated
        if (legal or terminated) and rng.random() < 0.2:
            over, info = False, env.undo()[1]


@pytest.mark.parametrize(
    ("players", "opponent"),
    quick_or_slow(
        [(2, None), (2, "random"), (3, "greedy"), (4, last_legal), (10, None)],
        itertools.product(range(2, 11), [None, "random", "greedy", last_legal]),
    ),
)
def test_every_steps_reward_matches_the_reference(players, opponent):
    for illegal, opening in (("end", 0), ("ignore", 3)):
        options = {"players": players, "opponent": opponent, "illegal": illegal, "max_stall": 2}
        env = started("MultiTicTacToe-v0", opening=opening, **options, **REWARDS)
        for seed in range(3):
            check_single_game(env, seed)


@few_games
@given(
    st.integers(3, 7),
    st.integers(3, 7),
    st.integers(3, 5),
    st.dictionaries(st.sampled_from(list(REWARD)), st.integers(-9, 9), min_size=1),
    st.dictionaries(st.sampled_from(list(SHAPING)), st.floats(-2, 2)),
    st.integers(0, 999),
)
def test_any_board_and_any_weights(rows, cols, k, reward, shaping, seed):
    options = REWARDS | {"reward": reward, "shaping": shaping, "illegal": "ignore"}
    game = {"size": (rows, cols), "k": min(k, max(rows, cols)), "rule": "exact"}
    check_single_game(started("Gomoku-v0", **game, **options), seed)


def test_the_largest_board_and_renju():
    check_single_game(started("Renju-v0", opponent="greedy", illegal="ignore", **REWARDS), 0)
    env = started("Gomoku-v0", size=26, k=13, opening=60, opponent=None, **REWARDS)
    potential = reference.potential(env.board.tolist(), 13, 2, 0, SHAPING)
    assert env.engine.batch.potentials[0] == pytest.approx([potential, -potential])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
@pytest.mark.parametrize(
    "options",
    [
        {"players": 2, "opponent": None},
        {"players": 2, "opponent": "random", "illegal": "ignore", "max_stall": 1},
        {"players": 4, "opponent": [last_legal, "greedy", "random"], "opening": 3},
    ],
)
def test_every_autoreset_mode_rewards_alike_and_a_reset_has_no_reward(mode, options):
    games, rng, endings = 6, np.random.default_rng(0), 0
    options = options | REWARDS | {"observation": "board"}
    envs = gym.make_vec("MultiTicTacToe-v0", games, autoreset_mode=mode, **options)
    info, restarting = envs.reset(seed=0)[1], np.zeros(games, bool)
    for _ in range(30):
        before, seats, masks = envs.board, info["seat"], envs.action_masks()
        actions = np.where(rng.random(games) < 0.1, 0, legal_actions(masks, rng))
        _, rewards, terminated, truncated, info = envs.step(actions)
        over = terminated | truncated
        for i in range(games):
            after, winner = envs.board[i], info["winner"][i]
            if mode == "SameStep" and over[i]:
                seen, final = info["final_obs"][i], info["final_info"]
                after = np.where(seen, (seen - 1 + final["seat"][i]) % options["players"] + 1, 0)
                winner = final["winner"][i]
            step = (seats[i], before[i], after, masks[i, actions[i]], terminated[i], winner)
            wanted = 0 if restarting[i] else expected(envs.engine.options, *step)
            assert rewards[i] == pytest.approx(wanted, abs=1e-9)
        endings += over.sum()
        restarting = over & (mode == "NextStep")
        if mode == "Disabled" and over.any():
            seats = envs.reset(options={"reset_mask": over})[1]["seat"]
            info = {"seat": np.where(over, seats, info["seat"])}
    assert endings > 10


@pytest.mark.parametrize("players", [2, 5])
def test_a_function_sees_boards_as_the_seat_that_moved(players):
    seen = []

    def reward(before, actions, after, info):
        seen.append((before[0].ravel()[actions[0]], after[0].ravel()[actions[0]], after[0]))
        return [0.0]

    env = started("MultiTicTacToe-v0", players=players, opponent=None, reward=reward)
    for made, _ in enumerate(episode(env)):
        was, now, after = seen[-1]
        assert (was, now) == (0, 1)
        assert np.array_equal(after, np.where(env.board, (env.board - 1 - made) % players + 1, 0))

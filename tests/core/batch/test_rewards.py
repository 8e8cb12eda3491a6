"""The `reward` and `shaping` options in every form. Families test their named terms' values."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode

from grid_envs import multiagent
from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.options import reward_names
from grid_envs.sb3 import make_vec_env
from tests.driving import assert_same, episode, every_id_and_nim, legal_actions, started

GAMES = 6
SMALL_GAMES = [
    ("Grid2048-v0", {"size": (2, 3), "undo": True, "max_stall": 4}),
    ("TicTacToe-v0", {"illegal": "ignore", "max_stall": 2}),
    ("TicTacToe-v0", {"opponent": None}),
    ("TicTacToe-v0", {"opponent": lambda _, masks: masks.argmax(1)}),
]


def fingerprint(before, actions, after, info):
    """A number that depends on every argument, and on where the pieces are."""
    places = np.arange(1, 1 + before[0].size).reshape(before[0].shape)
    boards = ((3 * after - before) * places).sum((1, 2))
    return boards + 0.5 * actions + 0.25 * info["action_mask"].sum(1)


def pieces(boards):
    return (boards == 1).sum((1, 2)) + 0.5 * (boards > 1).sum((1, 2))


def seen_by(seat, board, players):
    return board if players == 1 else np.where(board, (board - 1 - seat) % players + 1, 0)


class Expected:
    """Follows a single env with the default reward, and says what the functions should add."""

    def __init__(self, env_id, seed, options):
        self.env = gym.make(env_id, **options).unwrapped
        self.players = self.env.engine.options.players
        self.reset(seed)

    def reset(self, seed=None):
        self.info = self.env.reset(seed=seed)[1]
        self.over = False
        self.last_reward = None

    def step(self, action):
        seat = self.info.get("seat", 0)
        before = seen_by(seat, self.env.board, self.players)[None]
        _, reward, terminated, truncated, self.info = self.env.step(action)
        after = seen_by(seat, self.env.board, self.players)[None]
        self.over = terminated or truncated
        if self.info["illegal"]:
            expected = -2 if self.over and self.players > 1 else reward  # The loss, at its weight.
        elif action == self.env.engine.undo_action:
            expected = -self.last_reward
        else:
            info = {key: np.array([value]) for key, value in self.info.items()}
            expected = 2 * reward - 3 * fingerprint(before, action, after, info).item()
            self.last_reward = expected
        return expected + 5 * (
            0.9 * pieces(after).item() * (not terminated) - pieces(before).item()
        )


def with_functions(env_id, options):
    default = make_options(env_id).reward
    return options | {"reward": {default: 2, fingerprint: -3}, "shaping": {pieces: 5}, "gamma": 0.9}


@pytest.mark.parametrize(("env_id", "options"), SMALL_GAMES)
@pytest.mark.parametrize("mode", [*AutoresetMode, "sb3"])
def test_functions_reward_legal_moves_and_undo_takes_it_back(env_id, options, mode):
    twins = [Expected(env_id, 7 + game, options) for game in range(GAMES)]
    if mode == "sb3":
        envs = make_vec_env(env_id, GAMES, 7, **with_functions(env_id, options))
        envs.reset()
    else:
        envs = gym.make_vec(env_id, GAMES, autoreset_mode=mode, **with_functions(env_id, options))
        envs.reset(seed=7)
    rng = np.random.default_rng(0)
    returns = np.zeros(GAMES)
    ended = 0
    for _ in range(60):
        actions = legal_actions(envs.action_masks(), rng)
        actions[0] = rng.integers(envs.action_masks().shape[1])
        wanted = [
            (twin.reset() or 0) if twin.over else twin.step(action)
            for twin, action in zip(twins, actions, strict=True)
        ]
        result = envs.step(actions)
        over = np.array([twin.over for twin in twins])
        np.testing.assert_allclose(result[1], wanted, atol=1e-3 if mode == "sb3" else 1e-9)
        returns += wanted
        ended += over.sum()
        if mode is AutoresetMode.DISABLED and over.any():
            envs.reset(options={"reset_mask": over})
        for game in np.flatnonzero(over) if mode is not AutoresetMode.NEXT_STEP else ():
            if mode == "sb3":
                assert result[3][game]["episode"]["r"] == pytest.approx(returns[game], abs=1e-5)
            returns[game] = 0
            twins[game].reset()
    assert ended > GAMES


@pytest.mark.parametrize(("env_id", "options"), SMALL_GAMES)
def test_functions_reward_a_single_env(env_id, options):
    env = started(env_id, 3, **with_functions(env_id, options))
    twin = Expected(env_id, 3, options)
    for action, (_, reward, *_) in episode(env):
        assert type(reward) is float and reward == pytest.approx(twin.step(action))


def test_a_function_is_called_once_with_only_the_games_that_moved():
    calls = []

    def note(before, actions, after, info):
        calls.append((before.shape, actions.tolist(), after.shape, info["winner"].tolist()))
        return np.ones(len(actions))

    envs = gym.make_vec("TicTacToe-v0", 3, opponent=None, reward=note, illegal_reward=-7)
    envs.reset(options={"moves": [0, 3, 1, 4]})
    assert envs.step([2, 0, 8])[1].tolist() == [1, -7, 1]
    assert envs.step([0, 0, 0])[1].tolist() == [0, 0, -7]  # Two restart, so none has moved.
    assert calls == [((2, 3, 3), [2, 8], (2, 3, 3), [0, -1])]


def test_a_function_may_scribble_on_its_arguments():
    def scribble(before, actions, after, info):
        for array in (before, actions, after, *info.values()):
            array[...] = 0
        return actions

    envs = [
        gym.make_vec("Grid2048-v0", 3, reward=reward)
        for reward in ({scribble: 1, fingerprint: 1}, fingerprint)
    ]
    actions = [each.reset(seed=0)[1]["action_mask"].argmax(1) for each in envs]
    assert_same(envs[0].step(actions[0]), envs[1].step(actions[1]))
    assert_same(actions[0], actions[1])


@every_id_and_nim
def test_weights_scale_and_add_up_the_named_rewards(env_id):
    names = reward_names(make_options(env_id).game)
    weights = {name: 0.5 * place - 1.25 for place, name in enumerate(names)}

    def rewards(reward):
        return np.array([result[1] for _, result in episode(started(env_id, reward=reward))])

    total = sum(weight * rewards(name) for name, weight in weights.items())
    np.testing.assert_allclose(rewards(weights), total, atol=1e-9)
    assert total.any()


BAD_ANSWERS = {
    "shape \\(\\)": lambda n: 1.0,
    "shape \\(\\d, 1\\)": lambda n: np.ones((n, 1)),
    "NaN": lambda n: np.full(n, np.nan),
    "infinity": lambda n: [np.inf] * n,
    "something else: None": lambda n: None,
    "something else: \\['1'": lambda n: ["1"] * n,
    "something else: array": lambda n: np.ones(n) * 1j,
    "division by zero": lambda n: 1 / 0,
}


@pytest.mark.parametrize("option", ["reward", "shaping"])
@pytest.mark.parametrize("env_id", ["Grid2048-v0", "TicTacToe-v0"])
def test_a_bad_function_is_named_and_changes_no_game(env_id, option):
    answers = []

    def mine(boards, *rest):
        return answers.pop()(len(boards)) if answers else np.ones(len(boards))

    single = gym.make(env_id, **{option: mine})
    batch = gym.make_vec(
        env_id, 3, autoreset_mode="SameStep", max_episode_steps=2, **{option: mine}
    )
    for env in (single, batch):
        action = env.reset(seed=0)[1]["action_mask"].argmax(-1)
        twin = copy.deepcopy(env)
        state = env.get_state()
        for words, answer in BAD_ANSWERS.items():
            answers[:] = [answer, np.ones] if option == "shaping" else [answer]  # After the move.
            with pytest.raises((ValueError, ZeroDivisionError), match=words) as caught:
                env.step(action)
            assert caught.match(f"{option} .*mine") and env.get_state() == state
        assert_same(env.step(action), twin.step(action))


@pytest.mark.parametrize(
    ("reward", "words"),
    [
        ({}, "at least one of 'score'"),
        (None, "reward must be one of 'score'"),
        (["score"], "a function, or a dict of weights"),
        ({"outcome": 1}, "a reward name must be one of 'score'"),
        ({"score": "1"}, r"reward\['score'\] must be a finite number"),
        ({fingerprint: np.nan}, r"reward\[fingerprint\] must be a finite number"),
    ],
)
def test_a_bad_reward_is_named(reward, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make_options("Grid2048-v0", reward=reward)


def test_pettingzoo_gives_named_rewards_to_every_seat_and_functions_to_the_mover():
    def ten_times_the_cell(before, actions, after, info):
        return 10 * actions

    reward = {"win": 3, "loss": -2, "draw": 7, "survival": 0.5, ten_times_the_cell: 1}
    env = multiagent.env("TicTacToe-v0", reward=reward)
    for moves, action, expected in [
        ([], 4, [40.5, 0]),
        ([0, 3, 1, 4], 2, [23.5, -2]),
        ([0, 1, 2, 4, 3, 5, 7, 6], 8, [87.5, 7]),
        ([0], 0, [3, -2]),
    ]:
        env.reset(options={"moves": moves})
        env.step(action)
        assert list(env.rewards.values()) == expected


def test_a_shaping_function_that_fails_for_another_seat_changes_no_game():
    def fails_on_an_opponents_stone(boards):
        return np.where((boards == 2).any((1, 2)), np.nan, 0)

    env = multiagent.env("TicTacToe-v0", shaping=fails_on_an_opponents_stone)
    env.reset(seed=0)
    with pytest.raises(ValueError, match="NaN"):
        env.step(4)
    assert not env.state().any() and env.agent_selection == "player_0"

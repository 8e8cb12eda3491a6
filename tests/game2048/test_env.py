import math
import re
from functools import partial

import gymnasium as gym
import numpy as np
import pytest

from grid_envs import IllegalMoveError
from grid_envs.game2048.game import Game2048
from tests.driving import episode, started

UP, RIGHT, DOWN, LEFT, UNDO = range(5)


def top_row(*row):
    return {"board": [list(row), [0] * 4, [0] * 4, [0] * 4]}


def test_observations_encode_the_board():
    start = top_row(2, -1, 0, 1024)
    seen = {
        kind: gym.make("Grid2048Hard-v0", observation=kind).reset(options=start)[0]
        for kind in ("planes", "exponents", "afterstates")
    }
    assert seen["planes"].shape == (19, 4, 4)
    assert (seen["planes"].sum(0) == 1).all()
    assert seen["planes"].argmax(0)[0].tolist() == [1, 18, 0, 10]
    assert seen["exponents"][0].tolist() == [1, -1, 0, 10]
    assert gym.make("Grid2048-v0").observation_space.shape == (18, 4, 4)


@pytest.mark.parametrize("size", [4, (3, 5), (3, 2)])
def test_afterstate_observation_is_the_board_then_each_move(size):
    env = started("Grid2048Hard-v0", size=size, observation="afterstates")
    for _, (observation, *_) in episode(env):
        expected = [env.board, *(env.afterstate(action)[0] for action in range(4))]
        shown = np.where(observation > 0, 2 ** observation.clip(min=0).astype(int), observation)
        assert np.array_equal(shown, expected)


@pytest.mark.parametrize(
    ("reward", "first", "second"),
    [("score", 2052, 0), ("log_score", math.log2(2053), 0), ("survival", 1, 1), ("win", 1, 0)],
)
def test_rewards(reward, first, second):
    env = started("Grid2048-v0", start=top_row(1024, 1024, 2, 2), reward=reward, four_probability=0)
    _, received, terminated, _, info = env.step(LEFT)
    assert (received, terminated, info["won"]) == (pytest.approx(first), False, True)
    assert env.step(DOWN)[1] == second


def test_target_ends_the_game_as_a_win():
    _, _, terminated, _, info = started("Grid2048-v0", 0, top_row(8, 8, 0, 0), target=16).step(LEFT)
    assert terminated and info["won"]


def test_undo_takes_back_the_move_its_spawn_and_its_reward():
    env = started("Grid2048-v0", start=top_row(1024, 1024, 0, 0), undo=True, illegal="raise")
    before = env.board
    with pytest.raises(IllegalMoveError, match="no move to undo"):
        env.step(UNDO)
    boards = set()
    for _ in range(10):
        assert env.step(LEFT)[4]["action_mask"][UNDO]
        boards.add(env.board.tobytes())
        _, reward, _, _, info = env.step(UNDO)
        assert (reward, info["score"], info["max_tile"], info["won"]) == (-2048, 0, 1024, False)
        assert np.array_equal(env.board, before)
    assert len(boards) > 1  # An undo doesn't take the RNG state back.
    with pytest.raises(IllegalMoveError, match="twice in a row"):
        env.step(UNDO)


def test_an_undo_loop_is_truncated():
    env = started("Grid2048-v0", start=top_row(0, 2, 0, 0), undo=True, max_stall=10)
    truncated = [env.step(UNDO if step % 2 else LEFT)[3] for step in range(11)]
    assert truncated == [False] * 10 + [True]


@pytest.mark.parametrize(
    ("start", "words"),
    [
        ({"board": [[2, 0], [0, 0]]}, r"shape \(4, 4\)"),
        ({"board": "2222"}, r"shape \(4, 4\)"),
        ({"board": [[2, 0, 0, 0], [0] * 4, [0] * 4, [0] * 3]}, r"shape \(4, 4\)"),
        (top_row(3, 0, 0, 0), "power of two"),
        (top_row(1, 0, 0, 0), "power of two"),
        (top_row(2.5, 0, 0, 0), "integers"),
        (top_row(-2, 2, 0, 0), "power of two"),
        (top_row(2, -1, 0, 0), "blockers=0"),
        (top_row(0, 0, 0, 0), "at least one tile"),
        (top_row(131072, 131072, 0, 0), "outgrow"),
        (top_row(2**62, 0, 0, 0), "outgrow"),
        (top_row(2**200, 0, 0, 0), "integers"),
        ({"board": np.array(top_row(2, 2**64 - 1, 0, 0)["board"], np.uint64)}, "power of two"),
        ({"board": [[2, 4, 2, 4], [4, 2, 4, 2]] * 2}, "already over"),
        ({"bord": []}, "'board'"),
    ],
)
def test_a_bad_board_is_refused_and_nothing_changes(start, words):
    env = started("Grid2048-v0")
    state, mask = env.get_state(), env.action_masks()
    with pytest.raises(ValueError, match=words):
        env.reset(seed=5, options=start)
    assert env.get_state() == state
    assert np.array_equal(env.action_masks(), mask)


@pytest.mark.parametrize(
    "form", [np.array, partial(np.array, dtype=np.uint64), partial(np.array, dtype=np.int8), list]
)
def test_each_game_can_have_a_start_of_its_own(form):
    boards = [top_row(2 << game, 0, 2, 0)["board"] for game in range(3)]
    envs = gym.make_vec("Grid2048-v0", 3)
    _, info = envs.reset(seed=0, options={"board": form(boards)})
    assert envs.board.tolist() == boards
    assert info["max_tile"].tolist() == [2, 4, 8]
    unused = top_row(3, 0, 0, 0)["board"]
    only_last = np.array([False, False, True])
    envs.reset(options={"board": form([unused, unused, boards[0]]), "reset_mask": only_last})
    assert envs.board.tolist() == [boards[0], boards[1], boards[0]]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ((6, 0, 0, 0), "power of two"),
        ((-2, 2, 0, 0), "power of two"),
        ((2, -1, 0, 0), "blockers=0"),
        ((0, 0, 0, 0), "at least one tile"),
        ((2**62,) * 4, "outgrow"),
        ((131072, 131072, 0, 0), "outgrow"),
    ],
)
def test_one_bad_start_among_many_is_named_and_nothing_changes(row, words):
    envs = gym.make_vec("Grid2048-v0", 3)
    envs.reset(seed=0)
    state, good = envs.get_state(), top_row(2, 0, 0, 0)["board"]
    with pytest.raises(ValueError, match=f"game 1: .*{words}"):
        envs.reset(options={"board": np.array([good, top_row(*row)["board"], good], np.int64)})
    assert envs.get_state() == state


def test_the_space_of_boards_holds_blockers_and_the_largest_tile():
    env = started("Grid2048Hard-v0", start=top_row(131072, -1, 0, 0))
    assert env.board in env.engine.game.shown_space()
    assert 2 * env.board.clip(min=0) not in env.engine.game.shown_space()


def test_actions_are_written_and_read_as_in_play():
    engine = started("Grid2048-v0", undo=True).engine
    names = [engine.action_name(action) for action in range(5)]
    assert names == ["up", "right", "down", "left", "undo"]
    for words in (names, "wdsau", [" UP\n", "D", "Down", "A", "U"]):
        assert [engine.parse_action(word) for word in words] == [UP, RIGHT, DOWN, LEFT, UNDO]
    for text in ("", "3", "wd", "north"):
        with pytest.raises(ValueError, match="is no move"):
            engine.parse_action(text)
    with pytest.raises(ValueError, match="undo=True"):
        started("Grid2048-v0").engine.parse_action("undo")


def test_help_names_every_option_and_info_key():
    env = gym.make("Grid2048-v0").unwrapped
    options, game, (_, info) = env.engine.options, env.engine.game, env.reset()
    unused = {"opponent", "seat", "opening"}
    assert [
        name for name in options.as_dict().keys() - unused if f":param {name}:" not in env.__doc__
    ] == []
    names = [*info, *game.OBSERVATIONS, *game.REWARDS, *game.SHAPING]
    assert set(names) <= set(re.findall(r'`"?(\w+)"?`', env.__doc__))


def test_named_potentials():
    def potential(name, *row):
        game = Game2048()
        return getattr(game, name)(game.load(np.array(top_row(*row)["board"])), 0)

    assert potential("empty", 2, 2, 0, 0) == 14 / 16
    assert (potential("corner", 8, 2, 0, 0), potential("corner", 2, 8, 0, 0)) == (1, 0)
    assert (potential("monotonic", 8, 4, 2, 0), potential("monotonic", 2, 8, 2, 0)) == (0, -2 / 16)
    assert (potential("smooth", 4, 4, 0, 32), potential("smooth", 4, 32, 0, 0)) == (0, -3 / 16)

import itertools
import pickle

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs import IllegalMoveError
from tests.driving import assert_same, episode, few_games, started
from tests.inarow import reference


def drawn(*rows):
    return [[".XOZ".index(letter) for letter in row] for row in rows]


@few_games
@given(
    st.integers(3, 8),
    st.integers(3, 8),
    st.integers(3, 5),
    st.integers(2, 4),
    st.sampled_from(["freestyle", "exact"]),
    st.integers(0, 999),
)
def test_a_board_from_any_game_gives_the_same_position(rows, cols, k, players, rule, seed):
    options = {"size": (rows, cols), "k": min(k, max(rows, cols)), "players": players, "rule": rule}
    env, twin = (
        started("Gomoku-v0", opponent=None, observation="threats", **options) for _ in range(2)
    )
    for _, (planes, _, terminated, _, info) in episode(env, seed):
        if not terminated:
            assert_same(twin.reset(options={"board": env.board}), (planes, info))


@pytest.mark.parametrize(
    ("env_id", "options"),
    [("Renju-v0", {"size": 9}), ("Gomoku-v0", {"size": 9, "k": 3, "rule": "exact"})],
)
def test_crowded_boards_full_of_overlines_and_fouls_are_reached(env_id, options):
    env, twin = (started(env_id, opponent=None, **options) for _ in range(2))
    rng = np.random.default_rng(0)
    for _ in range(15):
        env.reset()
        side = np.arange(81) % 9 < 5  # Each seat keeps to its own side, and never ends the game.
        for made in range(70):
            liking = (side == made % 2) + rng.random(81)
            for cell in np.argsort(-liking).tolist():
                if env.action_masks()[cell]:
                    if not env.step(cell)[2]:
                        break
                    env.undo()
            else:
                break
            if made % 10 == 9:
                twin.reset(options={"board": env.board})
                assert_same((twin.board, twin.action_masks()), (env.board, env.action_masks()))


def test_a_board_is_a_start_for_moves_undo_and_states():
    board = drawn("XXXXXX.", ".......", "OOO.OOO")
    options = {"size": (3, 7), "rule": "exact", "observation": "threats", "opponent": "greedy"}
    env, twin = (started("Gomoku-v0", **options) for _ in range(2))
    start = env.reset(seed=1, options={"board": board})
    assert_same(twin.reset(seed=1, options={"moves": env.moves}), start)
    assert env.board.tolist() == board and env.get_state() == twin.get_state()
    with pytest.raises(IllegalMoveError, match="start of the game"):
        env.undo()
    assert_same(pickle.loads(pickle.dumps(env)).step(7), env.step(7))
    assert_same(env.undo(), start)


def test_opponents_move_on_from_a_board_until_a_fixed_seats_turn():
    env = started("MultiTicTacToe-v0", seat=0, opponent="greedy")
    info = env.reset(options={"board": drawn("X...", "....", "....", "....")})[1]
    assert info["seat"] == 0 and env.board[0, 0] == 1 and len(env.moves) == 3


@pytest.mark.parametrize(
    ("moves", "words"),
    [
        ([0, 0], "move 2 is illegal: A1 is occupied"),
        ([0, 9], "move 2 must be an integer from 0 to 8"),
        ([0.5], "move 1 must be an integer"),
        ([0, 3, 1, 4, 2], "already decided after move 5"),
        ([0, 3, 1, 4, 2, 5], "already decided after move 5"),
        ([0, 3, 1, 4], "decided before the caller's first turn"),
        ("012", "must list"),
        (range(10**9), "must list at most 9"),
    ],
)
def test_a_bad_move_list_is_refused_and_nothing_changes(moves, words):
    env = started("TicTacToe-v0", seat=1, opponent="greedy")
    state = env.get_state()
    with pytest.raises((TypeError, ValueError), match=words):
        env.reset(seed=9, options={"moves": moves})
    assert env.get_state() == state


@pytest.mark.parametrize(
    ("board", "words"),
    [
        (drawn("XX.", "...", "..."), r"\[2, 0\] stones.* they have \[1, 1\]"),
        (drawn("O..", "...", "..."), "turn order"),
        (drawn("XOZ", "...", "..."), "1 to 2 for the seats' stones, not 3"),
        (drawn("XXX", "OO.", "..."), "X has won"),
        (drawn("XOX", "XOO", "OXX"), "no move is left"),
        (drawn("XX.", "OO.", "..."), "decided before the caller's first turn"),
        (drawn("X..", "..."), r"shape \(3, 3\)"),
        (drawn("X..", "...", ".."), "shape"),
        (np.full((3, 3), -1), "not -1"),
        (np.full((3, 3), 256), "not 256"),
        (np.eye(3) / 2, "integers"),
        ("X........", "integers"),
    ],
)
def test_a_bad_board_is_refused_and_nothing_changes(board, words):
    env = started("TicTacToe-v0", seat=1, opponent="greedy")
    state = env.get_state()
    with pytest.raises(ValueError, match=words):
        env.reset(seed=9, options={"board": board})
    assert env.get_state() == state


def test_white_stones_that_allow_a_black_block_are_played_before_it():
    board = drawn("O...O.O", ".O....O", "..XXX..", "O.XXX..", "O.XXXX.", "......O", "..O....")
    assert started("Renju-v0", start={"board": board}, size=7).board.tolist() == board


def test_a_black_overline_is_no_position_of_renju():
    board = drawn("XXXXXX.", ".......", "OOO.OOO")
    with pytest.raises(ValueError, match="no order of legal moves"):
        started("Renju-v0", start={"board": board}, size=(3, 7))


def test_tic_tac_toe_starts_from_exactly_its_unfinished_positions():
    env, lines, accepted = started("TicTacToe-v0", opponent=None), list(reference.lines(3, 3)), 0
    for flat in itertools.product(range(3), repeat=9):
        if flat.count(1) - flat.count(2) in (0, 1):
            board = [flat[:3], flat[3:6], flat[6:]]
            if 0 in flat and reference.winner(board, 3, "freestyle", lines) < 0:
                env.reset(options={"board": board})
                accepted += env.board.ravel().tolist() == list(flat)
            else:
                with pytest.raises(ValueError, match="already decided"):
                    env.reset(options={"board": board})
    assert accepted == 5478 - 958


def test_each_game_of_a_vector_env_takes_its_own_start():
    envs = gym.make_vec("TicTacToe-v0", 3, opponent=None)
    info = envs.reset(options={"moves": [[4], [], [0, 8]]})[1]
    boards = envs.board
    assert boards.tolist() == [
        drawn("...", ".X.", "..."),
        drawn("...", "...", "..."),
        drawn("X..", "...", "..O"),
    ]
    assert_same(envs.reset(options={"board": boards})[1], info)
    envs.reset(options={"board": boards[::-1], "reset_mask": np.array([True, False, False])})
    assert np.array_equal(envs.board, boards[[2, 1, 2]])

    state, boards[1, 0] = envs.get_state(), 1
    with pytest.raises(ValueError, match=r"game 1: board: .* turn order"):
        envs.reset(options={"board": boards})
    assert envs.get_state() == state

"""The members of `InARow` that no episode shows."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs import NO_MOVE, OVER, RulesError
from grid_envs.core.envs.factory import make_options
from tests.driving import IDS_IN_A_ROW, episode, quick_or_slow, started
from tests.inarow import reference

ONLY_GAME = np.zeros(1, np.int64)


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ({}, 1),
        ({"observation": "board", "shaping": {"center": 1}, "opponent": "search"}, 1),
        ({"observation": "threats"}, 10),
        ({"shaping": {"threats": 1}}, 10),
        ({"opponent": "greedy"}, 10),
        ({"rule": "renju"}, 10),
    ],
)
def test_threats_are_counted_only_for_what_reads_them(options, rows):
    assert len(make_options("Gomoku-v0", **options).game.start()) == rows


def test_greedy_refuses_a_board_without_counts():
    engine = started("Gomoku-v0").engine
    with pytest.raises(RulesError, match="threat counts"):
        engine.rulebook.suggestions("greedy", engine.batch.positions, engine.rng_states)


def test_a_state_serves_an_env_that_counts_threats_and_one_that_does_not():
    plain, counting = (started("Gomoku-v0", observation=o) for o in ("board", "threats"))
    for _ in itertools.islice(episode(plain), 10):
        counting.set_state(state := plain.get_state())
        planes = counting.engine.view(ONLY_GAME, ONLY_GAME)[0]
        assert planes.tolist() == reference.threats(plain.board.tolist(), 5, 2, 0)
        plain.set_state(counting.get_state())
        assert plain.get_state() == state


@pytest.mark.parametrize(
    ("env_id", "observation"),
    quick_or_slow(
        [("TicTacToe-v0", "planes"), ("MultiTicTacToe-v0", "board"), ("Renju-v0", "threats")],
        itertools.product(IDS_IN_A_ROW, ["planes", "board", "threats"]),
    ),
)
def test_the_methods_run_as_python_and_agree_with_the_env(env_id, observation):
    env = started(env_id, size=6, observation=observation, opponent=None)
    game, seat = env.engine.game, 0
    board = game.start()
    for action, (seen, reward, terminated, _, info) in episode(env):
        rewards, mask, out = np.zeros(game.players), np.zeros(36, bool), np.zeros_like(seen)
        after = game.play(board, seat, action, rewards)
        assert (after == OVER, rewards[seat]) == (terminated, reward)
        assert np.array_equal(game.load(env.board), board)
        seat = info["seat"]
        game.legal(board, seat, mask)
        game.observe(board, seat, out)
        assert np.array_equal(out, seen)
        assert np.array_equal(mask, info["action_mask"] * (not terminated))


@given(st.integers(2, 3), st.sampled_from(["freestyle", "exact"]), st.integers(0, 999))
def test_a_forced_move_is_a_win_or_else_one_of_two_players_blocks(players, rule, seed):
    env = started("TicTacToe-v0", size=(4, 5), players=players, rule=rule, opponent=None)
    game, lines = env.engine.game, list(reference.lines(4, 5))

    def winning_cells(seat):
        for cell in np.flatnonzero(env.board == 0):
            board = env.board
            board.flat[cell] = seat + 1
            if reference.winner(board.tolist(), 3, rule, lines) == seat:
                yield cell

    for _, (_, _, terminated, _, info) in episode(env, seed):
        if not terminated:
            wins = list(winning_cells(info["seat"]))
            blocks = list(winning_cells(1 - info["seat"])) if players == 2 else []
            board, mask = game.load(env.board), env.action_masks()
            move = game.forced_move(board, info["seat"], np.uint64(0), mask)
            assert move in (wins or blocks or [NO_MOVE])

"""The log costs what the games need, and a game that outlasts it is still whole."""

import copy

import gymnasium as gym
import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs.core.turn_machine import move_log
from grid_envs.core.turn_machine.move_log import MoveLog
from tests.driving import assert_same, legal_actions

GAMES = st.lists(st.lists(st.integers(0, 9), max_size=80), min_size=1, max_size=4)


def log_of(games, capacity):
    log = MoveLog(np.array([len(moves) for moves in games]), capacity)
    moves = np.array([move for moves in games for move in moves], np.int16)
    log.restore(np.arange(len(games)), moves.tobytes())
    return log


@given(GAMES, st.integers(1, 90), st.integers(1, 90))
def test_moves_pass_between_logs_of_any_capacity(games, theirs, ours):
    every = np.arange(len(games))
    log = log_of([[7] * len(moves) for moves in games], ours)
    log.restore(every, log_of(games, theirs).export(every))
    kept = min(theirs, ours)
    for game, moves in enumerate(games):
        if len(moves) <= kept:
            assert log.moves(game) == moves
            assert log.last(game) == (moves[-1] if moves else None)
        else:
            assert log.last(game) is None
            with pytest.raises(ValueError, match=f"only the first {kept} moves"):
                log.moves(game)


def test_a_generous_capacity_costs_only_the_moves_made():
    before = psutil.Process().memory_info().rss
    log = MoveLog(np.full(256, 20), 10**6)
    log.restore(np.arange(256), np.ones(256 * 20, np.int16).tobytes())
    assert log.moves(255) == [1] * 20
    assert psutil.Process().memory_info().rss - before < 30 * 2**20


def test_a_game_that_outlasts_the_log_can_be_read_copied_and_played_on(monkeypatch):
    monkeypatch.setattr(move_log, "_BATCH_CAPACITY", 12)
    monkeypatch.setattr(move_log, "_MIN_SHARE", 1)
    envs = gym.make_vec("Kalah-v0", 4, opponent=None)
    envs.reset(seed=0)
    rng = np.random.default_rng(0)
    for _ in range(6):
        envs.step(legal_actions(envs.action_masks(), rng))
    assert_same(envs.envs[2].board, envs.board[2])
    with pytest.raises(ValueError, match=r"only the first 3 moves.*smaller batch"):
        envs.envs[2].moves  # noqa: B018
    actions = legal_actions(envs.action_masks(), rng)
    assert_same(copy.deepcopy(envs).step(actions), envs.step(actions))

"""The checks of an evaluator's answers, and the memory that a recurrent one gets."""

import copy

import numpy as np
import pytest

from grid_envs.core.players.evaluator import checked, legal_logits
from grid_envs.core.players.seat_memory import SeatMemory
from tests.driving import started


def test_the_other_seats_share_the_opposite_of_a_single_value():
    _, values = checked((np.zeros((1, 4)), [0.5]), (1, 4), players=3)
    assert values.tolist() == [[0.5, -0.25, -0.25]]


@pytest.mark.parametrize("answer", [None, "ab", (np.zeros((1, 4)),), (np.zeros((1, 3)), [0])])
def test_an_answer_of_another_form_is_refused(answer):
    with pytest.raises(ValueError, match="an evaluator must return"):
        checked(answer, (1, 4), players=2)


def test_only_a_legal_logit_has_to_be_finite():
    logits = np.array([[1, np.nan]])
    assert legal_logits(logits, np.array([[True, False]])).tolist() == [[1, -np.inf]]
    with pytest.raises(ValueError, match="not finite"):
        legal_logits(logits, np.array([[True, True]]))


def test_a_seats_memory_lasts_for_one_episode_and_a_copy_has_none():
    env = started("TicTacToe-v0", opponent=None)
    games = env.engine.every_game
    memory = SeatMemory((1,))
    memory.store(env.engine, games, np.array([[7.0]]))
    env.step(0)
    assert memory.recall(env.engine, games, -1.0) == -1
    env.step(1)
    assert memory.recall(env.engine, games, -1.0) == 7
    assert copy.deepcopy(memory).recall(env.engine, games, -1.0) == -1
    env.reset()
    assert memory.recall(env.engine, games, -1.0) == -1

"""The quick ways with small boards give what the general ones give."""

import gymnasium as gym
import numpy as np
import pytest

from grid_envs.core.streams import pick_each
from tests.driving import legal_actions, started
from tests.inarow import reference


@pytest.mark.parametrize("size", [(3, 3), (3, 4), (5, 3), (4, 4)])
def test_the_random_opponent_picks_as_on_any_board(size):
    envs = gym.make_vec("TicTacToe-v0", 300, size=size, k=max(size), seat=0, opening=4)
    masks = envs.reset(seed=0)[1]["action_mask"].copy()
    games, own = np.arange(300), legal_actions(masks, np.random.default_rng(0))
    masks[games, own] = 0
    replies = np.empty(300, np.int64)
    pick_each(masks, envs.engine.streams.copy(), replies)
    envs.step(own)
    replied = envs.engine.batch.counts == 6
    assert replied.sum() > 200
    assert np.array_equal(envs.engine.batch.moves[replied, 5], replies[replied])


@pytest.mark.parametrize(
    ("size", "k", "rule"), [((3, 3), 3, "freestyle"), ((3, 4), 3, "exact"), ((4, 3), 4, "exact")]
)
def test_the_table_of_wins_matches_the_reference(size, k, rule):
    table = started("TicTacToe-v0", size=size, k=k, rule=rule).engine.batch.winning
    cells, lines = size[0] * size[1], list(reference.lines(*size))
    boards = (np.arange(2**cells)[:, None] >> np.arange(cells) & 1).reshape(-1, *size).tolist()
    assert table.tolist() == [reference.winner(board, k, rule, lines) == 0 for board in boards]

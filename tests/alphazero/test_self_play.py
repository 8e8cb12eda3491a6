"""Self-play's forks, and the value targets that the replay buffer makes of its turns."""

import numpy as np
import pytest

from grid_envs.alphazero.replay_buffer import ReplayBuffer
from grid_envs.alphazero.self_play import SelfPlay, Turn
from grid_envs.alphazero.settings import default_settings
from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.position import TURN
from grid_envs.planning.dynamics import Dynamics

GAMES = 200


def prefer_the_first_cells(observations, masks):
    return np.tile(-50.0 * np.arange(9), (len(masks), 1)), np.zeros(len(masks))


def first_turns(**given):
    """Four turns of tic-tac-toe, by a search that plays the one move which it looks into."""
    dynamics = Dynamics(make_options("TicTacToe-v0"))
    settings = default_settings(2, True, {"simulations": 1, "logit_gap": 1000, **given})
    rng = np.random.default_rng(0)
    group = SelfPlay(dynamics, settings, dynamics.rulebook.first[None], GAMES, rng)
    turns = group.play(group.new_games(GAMES), prefer_the_first_cells)
    first_moves = dynamics.masks(turns[0].next_positions).argmin(1)
    return turns, first_moves


def test_without_forks_every_move_is_the_searchs():
    turns, first_moves = first_turns(fork_rate=0)
    assert not any(turn.forked.any() for turn in turns) and set(first_moves) == {0}


def test_in_a_fork_one_seat_plays_at_random_and_the_policy_target_stays_the_searchs():
    turns, first_moves = first_turns(fork_rate=0.5, fork_length=1000)
    forked = turns[0].forked
    assert forked.mean() == pytest.approx(0.5, abs=0.1)
    assert set(first_moves[forked]) == set(range(9)) and set(first_moves[~forked]) == {0}
    assert (turns[0].policies.argmax(1) == 0).all()
    for turn in turns:
        assert (turn.forked[forked] == (turn.positions[forked, TURN] == 0)).all()


def test_value_targets_are_lambda_returns_that_stop_at_a_forks_move():
    dynamics = Dynamics(make_options("TicTacToe-v0"))
    settings = default_settings(2, True, {"trace": 0.5, "discount": 0.9, "games": 2})
    positions = np.tile(dynamics.rulebook.first, (2, 1))

    def turn(value, reward=0, forked=(False, False)):
        values, rewards = (np.tile([number, -number], (2, 1)) for number in (value, reward))
        ended = np.full(2, reward != 0)
        return Turn(
            positions, np.zeros((2, 9)), values, rewards, ended, np.array(forked), positions
        )

    buffer = ReplayBuffer(dynamics, settings, 8, positions)
    buffer.add([turn(0.2), turn(0.4, forked=(False, True)), turn(0.6, reward=-1), turn(0.8)])
    # In the first game: -0.2 = (0.6 - 1) / 2, then 0.11 = (0.4 - 0.9 * 0.2) / 2, and so on.
    expected = [[0.1495, 0.28], [0.11, 0.4], [-0.2, -0.2], [0.8, 0.8]]
    np.testing.assert_allclose(buffer.values[:, 0].reshape(4, 2), expected, atol=1e-6)
    np.testing.assert_array_equal(buffer.values[:, 1], -buffer.values[:, 0])

"""Self-play's forks, and the value targets that the replay buffer makes of its turns."""

import numpy as np

from grid_envs.alphazero.replay_buffer import ReplayBuffer
from grid_envs.alphazero.self_play import SelfPlay, Turn
from grid_envs.alphazero.settings import default_settings
from grid_envs.core.envs.factory import make_options
from grid_envs.planning.dynamics import Dynamics

GAMES = 200


def prefer_the_first_cells(observations, masks):
    return np.tile(-50.0 * np.arange(9), (len(masks), 1)), np.zeros(len(masks))


def play(rounds, **given):
    """Tic-tac-toe from the empty board, with a network that takes the first free cell."""
    dynamics = Dynamics(make_options("TicTacToe-v0"))
    settings = default_settings(2, True, {"simulations": 4, **given})
    rng = np.random.default_rng(0)
    group = SelfPlay(dynamics, settings, dynamics.rulebook.first[None], GAMES, rng)
    positions = group.new_games(GAMES)
    turns = []
    for _ in range(rounds):
        turns += group.play(positions, prefer_the_first_cells)
        positions = turns[-1].next_positions
    return Turn(*map(np.array, zip(*turns, strict=True))), dynamics


def stones(dynamics, positions):
    return np.count_nonzero(dynamics.rulebook.shown(positions), axis=(1, 2))


def test_without_forks_every_game_is_played_out_from_its_opening():
    turns, dynamics = play(6, fork_rate=0)
    assert not turns.forked.any()
    assert stones(dynamics, turns.positions[turns.ended]).min() >= 4
    assert set(stones(dynamics, turns.next_positions[turns.ended])) == {0}


def test_a_fork_is_dropped_after_its_weak_players_last_move():
    turns, dynamics = play(6, fork_rate=1, fork_length=1)
    assert turns.ended[turns.forked].all()
    assert set(stones(dynamics, turns.positions[turns.forked])) == {0, 1}


def test_in_a_fork_the_network_plays_unaided_and_its_losses_are_retried():
    turns, dynamics = play(8, fork_rate=1, fork_length=1000)
    is_fork = np.roll(turns.ended, 1, axis=0)
    is_fork[0] = False
    is_fork = is_fork.cumsum(0) > 0  # A group's first games are ordinary ones.
    unaided = is_fork & ~turns.forked & ~turns.ended
    before = dynamics.masks(turns.positions[unaided])
    moves = (before & ~dynamics.masks(turns.next_positions[unaided])).argmax(1)
    assert (moves == before.argmax(1)).all()
    assert (turns.policies[unaided].argmax(1) != moves).any()  # The search would have blocked.

    # The game's greedy opponent beats this network. A retry begins at a move of the network's.
    first_positions = turns.next_positions[:-1][turns.ended[:-1]]
    is_retry = stones(dynamics, first_positions) > 0
    assert 0.3 < is_retry.mean() < 0.7
    assert not turns.forked[1:][turns.ended[:-1]][is_retry].any()


def buffer_after(last_reward):
    """Two games of three turns and a fourth of the next. In the second, turn 2 is a weak move."""
    dynamics = Dynamics(make_options("TicTacToe-v0"))
    settings = default_settings(2, True, {"trace": 0.5, "discount": 0.9, "games": 2})
    positions = np.tile(dynamics.rulebook.first, (2, 1))
    actions = np.array([3, 3])
    policies = np.tile([0.25, 0.75, *[0] * 7], (2, 1))

    def turn(value, reward=0, forked=(False, False)):
        values, rewards = (np.tile([number, -number], (2, 1)) for number in (value, reward))
        ended = np.full(2, reward != 0)
        forked = np.array(forked)
        return Turn(positions, actions, policies, values, rewards, ended, forked, positions)

    buffer = ReplayBuffer(dynamics, settings, 10, positions)
    buffer.add([turn(0.2), turn(0.4, forked=(False, True)), turn(0.6, reward=last_reward)])
    buffer.add([turn(0.8)])
    return buffer


def test_value_targets_are_lambda_returns_that_stop_at_a_weak_players_blunder():
    buffer = buffer_after(last_reward=-1)
    # In the first game: -0.2 = (0.6 - 1) / 2, then 0.11 = (0.4 - 0.9 * 0.2) / 2, and so on.
    expected = [[0.1495, 0.28], [0.11, 0.4], [-0.2, -0.2], [0.8, 0.8]]
    np.testing.assert_allclose(buffer.values[:8, 0].reshape(4, 2), expected, atol=1e-6)
    np.testing.assert_array_equal(buffer.values[:, 1], -buffer.values[:, 0])
    assert not buffer.policies[:, 3].any()


def test_a_weak_move_that_beats_the_searchs_value_counts_in_both_targets():
    buffer = buffer_after(last_reward=1)
    # The weak move returns 0.9 * (0.6 + 1) / 2 = 0.72, where the search expected 0.4.
    expected = [[0.352, 0.352], [0.56, 0.56], [0.8, 0.8], [0.8, 0.8]]
    np.testing.assert_allclose(buffer.values[:8, 0].reshape(4, 2), expected, atol=1e-6)
    share = (0.72 - 0.4) / 0.72
    raised = [0.25 * (1 - share), 0.75 * (1 - share), 0, share]
    np.testing.assert_allclose(buffer.policies[3, :4], raised, atol=1e-3)
    assert np.flatnonzero(buffer.policies[:, 3]).tolist() == [3]


def test_a_balanced_game_begins_from_the_opening_whose_value_is_closest_to_zero():
    dynamics = Dynamics(make_options("TicTacToe-v0"))
    first_moves = np.array([0, 4])
    openings, _ = dynamics.step(np.tile(dynamics.rulebook.first, (2, 1)), first_moves)

    def fears_the_centre(observations, masks):
        return np.zeros(masks.shape), np.where(masks[:, 4], 0.2, -0.6)

    def share_in_the_corner(balance_rate):
        given = {"simulations": 2, "fork_rate": 0, "balance_rate": balance_rate}
        settings = default_settings(2, True, given)
        group = SelfPlay(dynamics, settings, openings, GAMES, np.random.default_rng(0))
        turns = group.play(group.new_games(GAMES), fears_the_centre)
        turns += group.play(turns[-1].next_positions, fears_the_centre)
        new_games = np.concatenate([turn.next_positions[turn.ended] for turn in turns])
        return (new_games == openings[0]).all(axis=1).mean()

    assert 0.4 < share_in_the_corner(0) < 0.6
    assert 0.65 < share_in_the_corner(0.5) < 0.85
    assert share_in_the_corner(1) == 1

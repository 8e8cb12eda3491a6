import tracemalloc

import numpy as np
import pytest

from grid_envs.alphazero.random_games import Survey, _refuse_lost_bits, openings, staggered
from grid_envs.core.envs.factory import make_options
from grid_envs.planning import Simulator
from grid_envs.planning.dynamics import Dynamics


def test_observations_that_float32_would_confuse_are_refused():
    _refuse_lost_bits(np.array([[2**40 + 1], [2**41 + 1]]))
    with pytest.raises(ValueError, match="24 bits"):
        _refuse_lost_bits(np.array([[2**40], [2**40 + 1]]))


def test_a_survey_keeps_only_the_positions_that_it_chooses(monkeypatch):
    monkeypatch.setattr("grid_envs.alphazero.random_games._MOST_BYTES", 2**18)
    dynamics = Dynamics(make_options("Gomoku-v0"))
    Survey.of(dynamics)  # This compiles.
    tracemalloc.start()
    survey = Survey.of(dynamics)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 128 * survey.mean_length * dynamics.rulebook.width / 3


def test_openings_of_every_length_are_like_the_envs_own():
    dynamics = Dynamics(make_options("Gomoku-v0"))
    stones = dynamics.rulebook.shown(openings(dynamics, 4, np.random.default_rng(0))) > 0
    lengths = np.bincount(stones.sum((1, 2)))
    assert len(lengths) == 5 and len(set(lengths)) == 1
    sim = Simulator("Gomoku-v0", opening=4)
    assert np.array_equal(stones.any(0), sim.boards(sim.initial(4000, seed=0)).any(0))


def test_staggered_games_are_at_every_stage_and_none_is_over():
    dynamics = Dynamics(make_options("TicTacToe-v0"))
    new_games = np.tile(dynamics.rulebook.first, (500, 1))
    games = staggered(dynamics, new_games, 12, np.random.default_rng(0))
    dynamics.require_moves(games)
    assert set(np.count_nonzero(dynamics.rulebook.shown(games), axis=(1, 2))) == set(range(9))

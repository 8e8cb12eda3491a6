"""Which matches are exact, and how often the intervals of real games hold the truth."""

import itertools
import random
import tempfile

import numpy as np
import pytest
import torch

from grid_envs import agents
from grid_envs.evaluation import evaluate, tournament
from grid_envs.evaluation.curve_points import Curve
from tests.driving import started
from tests.evaluation.samples import CORRIDOR, POKER, first_legal, folds_the_lowest, last_legal

TTT = "TicTacToe-v0"
# Of uniformly random tic-tac-toe, by a sum over its game tree.
FIRST_WINS = 737 / 1260
DRAWS = 8 / 63


def intervals_in(figures):
    parts = [figures, *figures.get("seats", ())]
    return [value for part in parts for key, value in part.items() if key.endswith("_interval")]


class Prefers(torch.nn.Module):
    """Its first legal action, by so much that a sample hardly ever takes another."""

    def forward(self, observations):
        count = len(observations)
        return -30.0 * torch.arange(9).expand(count, 9), torch.zeros(count)


@pytest.mark.parametrize(
    ("env_id", "agent", "options"),
    [
        (TTT, first_legal, {"opponent": last_legal}),
        (TTT, first_legal, {"opponent": last_legal, "seat": 1, "illegal": "end"}),
        (TTT, first_legal, {"opponent": last_legal, "starts": [{"moves": [4]}, {}]}),
        (TTT, Prefers(), {"opponent": Prefers()}),
        ("MultiTicTacToe-v0", first_legal, {"opponent": [last_legal, first_legal]}),
        (CORRIDOR, last_legal, {}),
    ],
)
def test_a_match_in_which_nothing_is_random_is_exact(env_id, agent, options):
    with pytest.warns(UserWarning, match="exact for this start"):
        result = evaluate(env_id, agent, 24, options=options, record="games")
    assert result["exact"] and set(intervals_in(result)) == {None}
    assert "exact for this start" in str(result)


def test_a_temporary_file_is_no_chance():
    """The compile cache makes some in the first match of a game."""

    def writes_a_file(observations, masks):
        with tempfile.NamedTemporaryFile():
            return masks.argmax(1)

    tempfile.NamedTemporaryFile().close()  # This creates the generator of `tempfile`.
    with pytest.warns(UserWarning, match="exact for this start"):
        evaluate(TTT, writes_a_file, 4, opponent=first_legal)


def slips_rarely(draw):
    return lambda seen, masks: (last_legal if draw() < 1e-9 else first_legal)(seen, masks)


@pytest.mark.parametrize(
    "make",
    [
        lambda: slips_rarely(np.random.default_rng(0).random),
        lambda: slips_rarely(np.random.RandomState(0).rand),
        lambda: slips_rarely(random.random),
        lambda: slips_rarely(lambda: torch.rand(1)),
        lambda: agents.make(Prefers(), started(TTT), deterministic=False),
    ],
)
def test_a_rare_event_that_stayed_away_is_no_exactness(make):
    for agent, opponent in itertools.permutations([make(), first_legal]):
        with pytest.warns(UserWarning, match="only 2 of 24 games were distinct, so"):
            result = evaluate(TTT, agent, 24, opponent=opponent)
        assert not result["exact"] and None not in intervals_in(result)


def test_a_function_with_a_state_is_not_exact():
    def varies(observations, masks):
        return np.where(np.arange(len(masks)) % 2, masks.argmax(1), last_legal(None, masks))

    assert not evaluate(TTT, varies, 8, opponent=first_legal)["exact"]
    assert not evaluate(TTT, varies, 2, opponent=first_legal)["exact"]  # Nothing was repeated.


@pytest.mark.parametrize(
    ("env_id", "options"),
    [(POKER, {"opponent": first_legal}), (TTT, {"opponent": first_legal, "opening": 1}), (TTT, {})],
)
def test_any_chance_gives_intervals(env_id, options):
    result = evaluate(env_id, first_legal, 4, options=options)
    assert not result["exact"] and None not in intervals_in(result)


@pytest.mark.filterwarnings("error::UserWarning")
def test_more_games_narrow_an_interval_however_often_they_repeat():
    result = evaluate(POKER, last_legal, 10_000, opponent=last_legal)
    assert result["distinct_games"] <= 12
    assert result["win_rate_interval"] == pytest.approx([0.49, 0.51], abs=0.012)
    assert np.ptp(result["win_rate_interval"]) == pytest.approx(0.0196, abs=0.0005)


def assert_covered(truth, intervals):
    low, high = np.transpose(intervals)
    assert 0.9 <= np.mean((low <= truth) & (truth <= high)) <= 0.99


@pytest.mark.slow
def test_the_intervals_of_tic_tac_toe_hold_the_truth():
    results = [evaluate(TTT, "random", 30, seed, optimum=False) for seed in range(200)]
    truths = {"win_rate": (1 - DRAWS) / 2, "draw_rate": DRAWS, "points_rate": 0.5, "mean_return": 0}
    for key, truth in truths.items():
        assert_covered(truth, [result[f"{key}_interval"] for result in results])
    assert_covered(FIRST_WINS, [result["seats"][0]["win_rate_interval"] for result in results])


@pytest.mark.slow
def test_the_intervals_of_a_game_for_stakes_hold_the_truth():
    pair = {"bets": last_legal, "folds": folds_the_lowest}
    results = [tournament(POKER, pair, 30, seed) for seed in range(200)]
    assert_covered(1 / 3, [result["mean_return_interval"]["folds"] for result in results])
    assert_covered(400 * np.log10(3 / 2), [result["elo_interval"]["folds"] for result in results])


@pytest.mark.slow
def test_the_intervals_of_paired_openings_hold_the_truth():
    results = [tournament(TTT, ["random", "random"], 30, seed) for seed in range(200)]
    assert_covered(0, [result["elo_interval"]["random #2"] for result in results])
    curves = (Curve(TTT, {}, seed=seed, budget={}, episodes=30) for seed in range(200))
    assert_covered(0.5, [curve.point("random", lambda: False)["interval"] for curve in curves])

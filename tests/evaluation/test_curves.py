import itertools
import json

import pytest

from grid_envs import registry
from grid_envs.core.family_components.curve_measures import is_rate
from grid_envs.evaluation import curve_points, evaluate
from tests.evaluation.samples import (
    CORRIDOR,
    POKER,
    first_legal,
    folds_the_lowest,
    last_legal,
)

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def curve_of(env_id, options=None, **settings):
    settings = {"seed": 0, "budget": {"steps": 1000}} | settings
    return registry.service("curve")(env_id, options or {}, **settings)


def point_of(curve, agent):
    return curve.point(agent, lambda: False)


@pytest.mark.parametrize(
    ("env_id", "opponent", "measure"),
    [
        ("Grid2048-v0", None, "mean score"),
        ("TicTacToe-v0", "perfect", "points rate against perfect"),
        ("MultiTicTacToe-v0", None, "mean return against random"),
        (POKER, first_legal, "mean return against first_legal"),
    ],
)
def test_the_rules_choose_the_measure(env_id, opponent, measure):
    assert curve_of(env_id, opponent=opponent).measure == measure


def test_an_opponents_name_makes_no_measure_a_rate():
    assert is_rate("points rate against x") and not is_rate(
        "mean return against a first rate model"
    )


def test_drawing_a_perfect_player_scores_half_the_points():
    curve = curve_of("TicTacToe-v0", opponent="perfect")
    assert point_of(curve, "random")["value"] < 0.25 < point_of(curve, "perfect")["value"] == 0.5


def test_a_point_is_what_evaluate_gives_and_repeats():
    curve = curve_of(POKER, opponent=last_legal, seed=3)
    result = evaluate(POKER, folds_the_lowest, 100, 3, opponent=last_legal)
    wanted = {"value": result["mean_return"], "interval": result["mean_return_interval"]}
    assert point_of(curve, folds_the_lowest) == wanted == point_of(curve, folds_the_lowest)


@pytest.mark.parametrize("env_id", ["TicTacToe-v0", "ConnectFour-v0"])
def test_each_opening_is_played_from_both_seats(env_id):
    seen = set()

    def noting(observations, masks):
        seen.update(each.tobytes() for each in observations)
        return masks.argmax(1)

    point = point_of(curve_of(env_id, opponent=first_legal), noting)
    assert point["value"] == 0.5 and point["interval"] and len(seen) > 50


@pytest.mark.parametrize(
    ("options", "key"), [({"opening": 0}, None), ({"starts": [{}]}, None), ({}, "win_rate")]
)
def test_a_curve_can_keep_the_ordinary_start(options, key):
    curve = curve_of("TicTacToe-v0", options, opponent=first_legal, key=key)
    assert point_of(curve, first_legal) == {"value": 0.5, "interval": None}


@pytest.mark.parametrize("players", [1, 2])
@pytest.mark.parametrize(("steps", "limit"), [(32, 200), (30_000, 300)])
def test_the_budget_bounds_a_game_that_never_ends(players, steps, limit):
    calls = itertools.count()

    def stays(observations, masks):
        next(calls)
        return masks.argmax(1)

    opponent = first_legal if players == 2 else None
    curve = curve_of(CORRIDOR, {"players": players}, opponent=opponent, budget={"steps": steps})
    point = point_of(curve, stays)
    value = 0.5 if players == 2 else 0  # A stopped game counts as a draw.
    assert (point["value"], point["unfinished"], point["max_steps"]) == (value, 100, limit)
    assert next(calls) == players * limit


def test_a_small_budget_cuts_no_game_that_is_only_long():
    assert point_of(curve_of(CORRIDOR, {"length": 300}), last_legal)["value"] == 1
    assert "unfinished" not in point_of(curve_of("Grid2048-v0"), "greedy")


def test_the_clock_sets_the_bound_once_and_a_resumed_curve_keeps_it(monkeypatch):
    monkeypatch.setattr(curve_points.time, "monotonic", itertools.count().__next__)
    curve = curve_of(CORRIDOR, budget={"seconds": 250})
    first = point_of(curve, first_legal)
    assert 200 < first["max_steps"] < 210 and point_of(curve, first_legal) == first
    resumed = curve_of(CORRIDOR, budget={"steps": 10**9}, earlier=[json.loads(json.dumps(first))])
    assert point_of(resumed, first_legal) == first


@pytest.mark.parametrize(
    ("budget", "games"), [({"steps": 10**6}, 40), ({"seconds": 60}, 40), ({"seconds": 300}, 100)]
)
def test_a_short_run_plays_fewer_long_games(budget, games):
    point = point_of(curve_of("Grid2048-v0", budget=budget), "random")
    assert point["value"] == evaluate("Grid2048-v0", "random", games)["mean_score"]


def test_a_point_can_be_stopped_at_any_move():
    asked = itertools.count()
    curve = curve_of(CORRIDOR)
    assert curve.point(first_legal, lambda: next(asked) == 5) is None and next(asked) == 6
    assert point_of(curve, last_legal)["value"] == 1


def test_a_game_that_a_curve_has_to_stop_counts_as_a_draw():
    stopping = curve_points.Curve(
        "TicTacToe-v0", {"opening": 0}, seed=0, budget={}, earlier=[{"max_steps": 1}]
    )
    point = stopping.point("random", lambda: False)
    assert (point["value"], point["unfinished"]) == (0.5, 100)

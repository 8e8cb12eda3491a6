import json

import numpy as np
import pytest

from grid_envs import OpponentError
from grid_envs.evaluation import evaluate, evaluating
from grid_envs.support.intervals import mean_with_interval, rate_with_interval
from tests.driving import started


def first_legal(observations, masks):
    return masks.argmax(1)


def test_it_plays_exactly_the_seeded_episodes_to_their_ends(monkeypatch):
    monkeypatch.setattr(evaluating, "_BATCH", 7)
    scores = []
    for seed in range(100, 120):
        env = started("Grid2048-v0", seed)
        while not (step := env.step(env.action_masks().argmax()))[2]:
            pass
        scores.append(step[4]["score"])
    options = {"reward": "survival", "shaping": {"empty": 9}}
    result = evaluate("Grid2048-v0", first_legal, 20, 100, options=options)
    assert (result["mean_score"], result["max_score"]) == (np.mean(scores), max(scores))
    assert json.loads(json.dumps(result)) == result and "mean score" in str(result)


def test_seats_take_turns_and_outcomes_add_up():
    result = evaluate("MultiTicTacToe-v0", "greedy", 100, opponent=["random", "greedy"])
    assert [seat["episodes"] for seat in result["seats"]] == [34, 33, 33]
    assert result["wins"] + result["draws"] + result["losses"] == 100
    assert result["wins"] == sum(seat["wins"] for seat in result["seats"])


def test_repeated_games_are_counted_and_warned_of():
    with pytest.warns(UserWarning, match="only 2 of 50 games were distinct"):
        evaluate("TicTacToe-v0", first_legal, 50, opponent=first_legal)


def test_stopped_games_are_counted_and_warned_of():
    with pytest.warns(UserWarning, match="3 of 3 games were stopped"):
        assert evaluate("Grid2048-v0", "random", 3, max_steps=5)["mean_steps"] == 5


def test_solved_boards_grade_the_moves():
    perfect, random = (
        evaluate("TicTacToe-v0", who, 200, opponent="perfect") for who in ("perfect", "random")
    )
    assert (perfect["share_of_optimum"], perfect["share_of_moves_losing_value"]) == (1, 0)
    assert random["share_of_optimum"] == random["draw_rate"] < 0.3
    assert random["share_of_moves_losing_value"] > 0.2


def test_an_illegal_answer_is_an_error():
    with pytest.raises(OpponentError, match="the agent chose illegal action 0"):
        evaluate("TicTacToe-v0", lambda _, masks: np.zeros(len(masks), int), 4)


def test_intervals_match_textbook_values():
    assert rate_with_interval("x", np.arange(10) < 0)["x_interval"] == pytest.approx(
        [0, 0.2775], abs=1e-4
    )
    assert mean_with_interval("x", np.arange(10))["x_interval"] == pytest.approx(
        [2.334, 6.666], abs=2e-3
    )


def test_results_fit_json_whatever_the_options_hold():
    result = evaluate("Grid2048-v0", "random", 2, options={"shaping": {"empty": np.float32(1)}})
    assert json.loads(json.dumps(result))["env_options"] == {"shaping": {"empty": 1}}

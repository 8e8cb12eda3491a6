"""When a run is evaluated, and that its curve keeps one measure."""

import json
import signal
from pathlib import Path
from unittest import mock

import pytest

from grid_envs import runs
from grid_envs.evaluation import evaluate
from grid_envs.runs import curve, reporting, training_loop
from grid_envs.runs.periodic_evaluation import EVALUATION_SEED
from tests.runs.scripted import ScriptedCurve, scripted_curve, train


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr(curve, "save_picture", lambda *_: None)


def follow(agent, steps, options=None, may_differ=(), **tracking):
    """Train a run of tic-tac-toe whose model is a built-in agent."""
    run = runs.Run("run", "TicTacToe-v0", options, resume=True, may_differ=may_differ)
    run.set_budget(steps)
    run.track(**tracking)
    player = runs.Player(lambda: agent, lambda folder: (folder / "who").write_text(str(agent)))
    with run.training("win rate", player=player) as go_on:
        go_on(steps)
    return runs.read_run("run")


def edit_run_file(folder, change):
    file = Path(folder, "run.json")
    file.write_text(json.dumps(change(json.loads(file.read_text()))))


@pytest.mark.parametrize(
    ("seconds_a_point", "least", "most"), [(0.01, 50, 200), (1.4, 11, 12), (10, 3, 6)]
)
@pytest.mark.parametrize("budget", [{"steps": 600}, {"minutes": 1}, {"steps": 600, "minutes": 99}])
def test_a_minutes_training_gets_a_point_at_each_tenth_that_it_can_afford(
    seconds_a_point, least, most, budget, monkeypatch
):
    now = [0.0]
    monkeypatch.setattr("time.monotonic", lambda: now[0])

    def agent():
        now[0] += seconds_a_point
        return -now[0]

    run = runs.Run("run", "Grid2048-v0")
    run.set_budget(**budget)
    steps = 0
    with scripted_curve(), run.training("x", player=runs.Player(agent, lambda _: None)) as go_on:
        while go_on(steps):
            steps += 1
            now[0] += 0.1
    assert least <= len(run.info.evaluations) <= most and not run.info.left


def test_the_last_line_gives_the_last_point_and_earlier_ones_say_when_theirs_was(capsys):
    with scripted_curve():
        train("run", [1, 2, 3, 4, 5], 4)
    assert capsys.readouterr().err.splitlines()[-1] == "100%  4 steps, mean score 5"
    info = runs.read_run("run")
    info.steps = 9
    assert reporting.describe(info, "") == "9 steps, mean score 5 at 4"


def test_an_evaluation_says_that_it_is_going_and_hears_ctrl_c(monkeypatch, capsys):
    monkeypatch.setattr(training_loop, "QUIET_SECONDS", 0)
    agent = mock.Mock(side_effect=lambda _, masks: signal.raise_signal(2) or masks.argmax(1))
    with pytest.raises(KeyboardInterrupt):
        follow(lambda *seen: agent(*seen), 10)
    assert agent.call_count == 1 and runs.read_run("run").evaluations == []
    assert "Still evaluating" in capsys.readouterr().err


def test_a_curve_keeps_its_opponent_and_best_counts_draws():
    follow("perfect", 1, opponent="perfect")
    info = follow("random", 2, default_opponent="greedy")
    assert info.measure == "points rate against perfect"
    assert [point["value"] >= 0.5 for point in info.evaluations] == [True, True, False]
    assert Path("run/best/who").read_text() == "perfect"
    with pytest.raises(ValueError, match="can't resume with the opponent random"):
        follow("random", 3, opponent="random")
    assert runs.read_run("run") == info


def test_a_stored_opponent_that_is_not_built_in_must_be_given_again():
    def first_legal(_, masks):
        return masks.argmax(1)

    follow("random", 1, opponent=first_legal)
    assert follow("random", 2, opponent=first_legal).measure.endswith("against first_legal")
    with pytest.raises(ValueError, match="give that opponent again"):
        follow("random", 3)
    edit_run_file("run", lambda run: run | {"measured": {"opponent": "gomocup:engine"}})
    with pytest.raises(ValueError, match="give that opponent again"):
        follow("random", 3)


def test_an_earlier_releases_curve_goes_on_as_win_rates_from_the_ordinary_start():
    def as_stored(run):
        return {k: v for k, v in run.items() if k not in ("measured", "rules", "files")} | {
            "measure": "win rate against greedy"
        }

    before = follow("random", 1).evaluations
    for folder in ("run", "run/best"):
        edit_run_file(folder, as_stored)
    info = follow("perfect", 2)
    plain = evaluate("TicTacToe-v0", "perfect", 100, EVALUATION_SEED + 1, opponent="greedy")
    assert info.measure == "win rate against greedy" and info.evaluations[:2] == before
    assert info.evaluations[2]["value"] == plain["win_rate"]


def test_only_another_game_gives_best_a_new_start():
    follow("perfect", 1)
    follow("random", 2, {"illegal_reward": -2}, ["illegal_reward"])
    assert Path("run/best/who").read_text() == "perfect"
    follow("random", 3, {"illegal_reward": -2, "size": 4}, ["size"])
    assert Path("run/best/who").read_text() == "random"


def test_the_final_evaluation_is_bounded_if_the_curve_had_to_stop_games():
    run = runs.Run("run", "Grid2048-v0", {"size": 8})
    run.info.evaluations.append({"max_steps": 200})
    assert run.evaluation_settings()["max_steps"] == 2000


def test_a_pretrained_opponent_needs_no_trust_and_is_known_by_its_moves():
    options = {"opponent": "mcts:model=pretrained"}
    assert runs.Run("run", "TicTacToe-v0", options).info.env_options == options
    with pytest.raises(ValueError, match="must be a built-in one"):
        runs.Run("run", "TicTacToe-v0", {"opponent": "mcts:model=./pretrained"})

    def follow_with_moves(digest, steps):
        with (
            scripted_curve(),
            mock.patch.object(ScriptedCurve, "opponent_fingerprint", lambda _: digest, create=True),
        ):
            return follow(1, steps, opponent="pretrained")

    follow_with_moves("first release", 1)
    assert follow_with_moves("first release", 2).steps == 2
    with pytest.raises(ValueError, match="plays other moves"):
        follow_with_moves("later release", 3)

import itertools
import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from grid_envs.benchmark import comparisons, random_play, rates, sweeping, timing
from grid_envs.cli.app import app
from grid_envs.core.envs.factory import make_options
from tests.driving import every_id_and_nim


def bench(*arguments):
    result = CliRunner().invoke(
        app, ["bench", *arguments, "--seconds", "0.001", "--json"], catch_exceptions=False
    )
    return json.loads(result.stdout)["results"]


def test_a_rate_is_the_median_of_rounds_taken_in_turn(monkeypatch):
    now, order = [0.0], []

    def work(name, *durations):
        left = list(durations)

        def play():
            order.append(name)
            now[0] += left.pop(0)
            return 100

        return play

    monkeypatch.setattr(timing.time, "perf_counter", lambda: now[0])
    found = rates({"a": work("a", 999, 1, 50, 2), "b": work("b", 999, 4, 4, 4)}, 3, rounds=3)
    assert found == {"a": 50, "b": 25} and order == ["a", "b"] * 4


@pytest.mark.parametrize("mode", ["NextStep", "SameStep", "Disabled"])
def test_random_play_makes_only_legal_moves(mode):
    options = {"illegal": "raise", "autoreset_mode": mode, "copy": False}
    assert random_play("TicTacToe-v0", 8, options=options)() == 4000


def test_the_ratios_are_those_of_the_rates():
    (row,) = bench("TicTacToe-v0", "--ratios")
    assert row["work"] == "SameStep"
    assert row["ratio"] == pytest.approx(row["steps_per_second"] / row["baseline"], abs=0.01)


@pytest.mark.parametrize("between_versions", [False, True])
def test_every_family_has_comparisons_with_valid_options(between_versions):
    for env_id in ("Grid2048-v0", "TicTacToe-v0", "Gomoku-v0", "ConnectFour-v0", "Othello-v0"):
        listed = comparisons.comparisons_of(env_id, between_versions)
        assert listed
        for workload in itertools.chain(*listed.values()):
            own = workload.options.keys() - {"autoreset_mode", "copy"}
            make_options(workload.env_id, **{name: workload.options[name] for name in own})


@every_id_and_nim
def test_the_sweep_changes_every_option(env_id):
    changed = {name for name, _ in sweeping.option_changes(env_id, {})}
    options = make_options(env_id)
    unswept = options.as_dict().keys() - changed - {"gamma"}
    if env_id in ("Grid2048-v0", "Gomoku-v0"):
        assert unswept == ({"opening", "opponent"} if options.players == 1 else set())
    assert {"illegal", "shaping", "mask_in_observation"} <= changed


def test_the_sweep_marks_what_is_over_three_times_slower(monkeypatch):
    def speed(env_id, envs, threads, options):
        return {"raise": 32, "end": 34}.get(options.get("illegal"), 100)

    monkeypatch.setattr(sweeping, "random_play", speed)
    monkeypatch.setattr(sweeping, "rates", lambda work, *_, **__: work)
    rows = bench("Nim-v0", "--sweep", "--envs", "4")
    assert [row["option"] for row in rows if row["slow"]] == ["illegal=raise"]
    assert "autoreset_mode=SameStep" in [row["option"] for row in rows]


def test_the_other_checkout_is_what_the_baseline_runs(monkeypatch):
    Path("other/grid_envs").mkdir(parents=True)
    Path("other/grid_envs/__init__.py").touch()
    Path("other/grid_envs/benchmark.py").write_text(
        "import time\ndef random_play(*_, **__):\n    return lambda: time.sleep(0.02) or 1"
    )
    pair = comparisons.comparisons_of("TicTacToe-v0", True)["tic-tac-toe, no opponent"]
    monkeypatch.setattr(comparisons, "comparisons_of", lambda *_, **__: {"one row": pair})
    (row,) = bench("TicTacToe-v0", "--against", "other")
    assert row["baseline"] <= 50 < row["steps_per_second"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--against .", "not a checkout"),
        ("--ratios --sweep", "one of them"),
        ("--ratios --startup", "one of them"),
        ("--ratios --envs 8", "their own"),
        ("Renju-v0 --ratios", "no row"),
        ("Chess-v0 --ratios", "unknown environment"),
    ],
)
def test_mistakes_are_refused(arguments, words):
    with pytest.raises(ValueError, match=words):
        bench(*arguments.split())

import sys
from pathlib import Path

import pytest

from grid_envs import runs
from grid_envs.alphazero import AlphaZero
from grid_envs.evaluation import evaluate
from tests.driving import script

TIC_TAC_TOE = ("--env", "TicTacToe-v0", "--episodes", 4, "--out", "run")


@pytest.mark.slow
def test_alphazero_learns_tic_tac_toe_and_resumes():
    untrained = AlphaZero("TicTacToe-v0").network
    assert evaluate("TicTacToe-v0", untrained, 200, opponent="perfect")["loss_rate"] > 0.3
    script("train_alphazero", *TIC_TAC_TOE, "--steps", 1)
    output = script("train_alphazero", *TIC_TAC_TOE, "--steps", 30_000, "--resume")
    run = runs.read_run("run")
    assert run.steps == 9 * 4096 and run.evaluation["loss_rate"] == 0
    assert "grid-envs play ./run --seats human,mcts:model=./run" in output
    # The network has learnt the game by itself, without the search.
    assert evaluate("TicTacToe-v0", "run", 200, opponent="perfect")["loss_rate"] < 0.05


def test_solved_positions_count_a_worse_result_as_a_mistake():
    lines = ["a\t121212\tWLLLLLL", "a\t121212\tDDDDDDD", "", "b\t121212\tDWLLLLL"]
    Path("solved.tsv").write_text("\r\n".join(lines))
    shown = script("solved_positions", "solved.tsv", "--agent", "greedy").split()
    assert shown == ["a", "0.0%", "b", "100.0%", "mean", "50.0%"]


def test_imitation_collects_moves_and_rates_the_network_before_and_after():
    flags = "--games 5 --nodes 50 --updates 5 --episodes 4"
    moves, *rated = script("imitate_search", *flags.split()).splitlines()
    assert int(moves.split()[0]) >= 5 * 5
    assert [line.split()[0] for line in rated] == ["untrained"] * 2 + ["imitating"] * 2


def test_a_curriculum_is_recorded_and_compared():
    shown = script("blocker_curriculum", "--seeds", 1, "--steps", 6144, "--out", "runs")
    stages = runs.read_run("runs/curriculum-0").stages
    assert [stage["options"]["blockers"] for stage in stages][-2:] == [[2, 3], [4]]
    steps = [each["steps"] for each in runs.read_run("runs/curriculum-0").evaluations]
    assert {0, 2048, 4096, 6144} <= set(steps)
    assert "stages" in shown and len(runs.compare(list(Path("runs").iterdir()))["groups"]) == 2


def test_the_comparison_times_the_peers_that_are_there(monkeypatch):
    monkeypatch.setitem(sys.modules, "mctx", None)
    *_, row, skipped = script("compare_planning", "--rounds", 1).splitlines()
    assert row.startswith("Gomoku-v0 positions") and row.endswith("OpenSpiel")
    assert "Skipped" in skipped and "mctx" in skipped

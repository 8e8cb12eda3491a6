import sys

import pytest

from grid_envs import runs
from grid_envs.evaluation import evaluate
from tests.driving import script

TIC_TAC_TOE = ("--env", "TicTacToe-v0", "--episodes", 4, "--out", "run")


@pytest.mark.filterwarnings("ignore:only .* games were distinct")
def test_alphazero_learns_tic_tac_toe_and_resumes():
    script("train_alphazero", *TIC_TAC_TOE, "--steps", 1)
    assert evaluate("TicTacToe-v0", "run", 200, opponent="random")["loss_rate"] > 0.1
    output = script("train_alphazero", *TIC_TAC_TOE, "--steps", 8000, "--resume")
    run = runs.read_run("run")
    assert run.steps == 5 * 2048 and run.evaluation["loss_rate"] == 0
    assert "grid-envs play ./run --seats human,mcts:model=./run" in output
    # The network has learnt the game by itself, without the search.
    assert evaluate("TicTacToe-v0", "run", 200, opponent="perfect")["loss_rate"] < 0.05


def test_alphazero_refuses_a_reward_that_it_would_ignore(capsys):
    with pytest.raises(SystemExit):
        script("train_alphazero", *TIC_TAC_TOE, "--option", "reward=win")
    assert "leave out reward" in capsys.readouterr().err


def test_the_comparison_times_the_peers_that_are_there(monkeypatch):
    monkeypatch.setitem(sys.modules, "mctx", None)
    *_, row, skipped = script("compare_planning", "--rounds", 1).splitlines()
    assert row.startswith("Gomoku-v0 positions") and row.endswith("OpenSpiel")
    assert "Skipped" in skipped and "mctx" in skipped

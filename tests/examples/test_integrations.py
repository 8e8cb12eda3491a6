"""The training programs in docs/integrations.md learn. Each is skipped without its library."""

import re
import runpy
from pathlib import Path

import pytest

from grid_envs.evaluation import evaluate
from tests.driving import ROOT

PAGE = (ROOT / "docs/integrations.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("heading", "library"),
    [("A CleanRL-style loop", "torch"), ("TorchRL", "torchrl"), ("Tianshou", "tianshou")],
)
def test_masked_training_beats_the_random_opponent(heading, library, capsys):
    pytest.importorskip(library)
    program = re.search(rf"## {heading}\n.*?```python\n(.*?)```", PAGE, re.S)[1]
    Path("program.py").write_text(program, "utf-8")
    runpy.run_path("program.py", run_name="__main__")  # A new process would import PyTorch again.
    shown = capsys.readouterr().out
    wins = float(re.search(r"^wins +([\d.]+)%", shown, re.M)[1])
    untrained = 100 * evaluate("TicTacToe-v0", "random", 1000)["win_rate"]
    assert untrained < 50 and wins > untrained + 20, shown

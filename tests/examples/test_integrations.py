"""The training programs in docs/integrations.md learn. Each is skipped without its library."""

import re

import pytest

from grid_envs.evaluation import evaluate
from tests.driving import ROOT, python

PAGE = (ROOT / "docs/integrations.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("heading", "library"),
    [("A CleanRL-style loop", "torch"), ("TorchRL", "torchrl"), ("Tianshou", "tianshou")],
)
def test_masked_training_beats_the_random_opponent(heading, library):
    pytest.importorskip(library)
    program = re.search(rf"## {heading}\n.*?```python\n(.*?)```", PAGE, re.S)[1]
    result = python("-c", program)
    assert result.returncode == 0, result.stderr
    wins = float(re.search(r"^wins +([\d.]+)%", result.stdout, re.M)[1])
    untrained = 100 * evaluate("TicTacToe-v0", "random", 1000)["win_rate"]
    assert untrained < 50 and wins > untrained + 20, result.stdout

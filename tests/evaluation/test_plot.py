"""The chart of a tournament among checkpoints."""

from pathlib import Path

import pytest

from grid_envs.evaluation import tournament
from grid_envs.evaluation.plot import elo_figure, save_elo_plot
from tests.evaluation.samples import first_legal, last_legal

GAME = "TicTacToe-v0"


def test_each_run_is_a_line_of_elo_over_steps_with_intervals():
    players = {"a/20": "greedy", "a/5": "random", "_b$/7": first_legal, "perfect": "perfect"}
    result = tournament(GAME, players, 10)
    steps = {"a/20": 20, "a/5": 5, "_b$/7": 7}
    (axes,) = elo_figure(result, steps).axes

    elo = result["elo"]
    assert [text.get_text() for text in axes.get_legend().texts] == ["a", r"_b\$", "perfect"]
    first, second, level = axes.lines
    assert first.get_xydata().tolist() == [[5, elo["a/5"]], [20, elo["a/20"]]]
    assert second.get_xydata().tolist() == [[7, elo["_b$/7"]]]
    assert set(level.get_ydata()) == {elo["perfect"]}
    assert axes.collections[0].get_segments()[0][:, 1].tolist() == result["elo_interval"]["a/5"]

    save_elo_plot(result, steps, Path("elo.png"))
    assert Path("elo.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_an_exact_result_has_no_intervals_and_an_unrated_checkpoint_no_point():
    players = {"a/1": first_legal, "a/2": last_legal, "a/3": lambda seen, masks: 1 / 0}
    result = tournament(GAME, players, 4, options={"opening": 0})
    assert result["exact"]
    (axes,) = elo_figure(result, {"a/1": 1, "a/2": 2, "a/3": 3}).axes
    assert list(axes.lines[0].get_xdata()) == [1, 2]
    assert not axes.collections
    with pytest.raises(ValueError, match="no checkpoint has a rating"):
        elo_figure(result, {"a/3": 3})

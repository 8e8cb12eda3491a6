"""The tables of results."""

import csv
import io

import pytest

from grid_envs.evaluation import evaluate


@pytest.mark.parametrize(
    "name", ["=1+1", "@SUM(A1)", "-2+3", "a|b*c*<b>", 'x,"y"\nz', "[a](http://b)"]
)
def test_a_name_stays_text_in_csv_and_markdown(name):
    def agent(observations, masks):
        return masks.argmax(1)

    agent.__name__ = name
    flat = " ".join(name.split())
    result = evaluate("TicTacToe-v0", agent, 2, optimum=False)
    header = next(csv.reader(io.StringIO(result.csv())))
    assert header[1] == ("'" if name[0] in "=@-" else "") + flat
    markdown = pytest.importorskip("markdown_it").MarkdownIt("commonmark").enable("table")
    cells = [token.children for token in markdown.parse(result.markdown()) if token.children]
    assert [(child.type, child.content) for child in cells[1]] == [("text", flat)]

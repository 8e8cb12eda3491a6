"""Every page's Python blocks run, in order, as one program. Its links and option tables hold."""

import io
import re
import runpy
from pathlib import Path

import gymnasium as gym
import pytest

from tests import api_page
from tests.driving import ROOT, python

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


# These blocks train for a while, and tests/examples/test_integrations.py runs each by itself.
RUN_ELSEWHERE = re.compile(r"^((from|import) (torchrl|tianshou)\b|optimizer = torch.optim)", re.M)
USES_PYTORCH = re.compile(r"^(from|import) (torch|sb3_contrib|grid_envs\.(sb3|alphazero))\b", re.M)


def program(page):
    blocks = re.findall(r"^```python\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)
    return "\n".join(block for block in blocks if not RUN_ELSEWHERE.search(block))


@pytest.mark.parametrize("page", [page for page in PAGES if program(page)])
def test_snippets_run(page, monkeypatch):
    brief = re.sub(r"(\blearn\((steps=)?)[\d_]{5,}", r"\g<1>1_000", program(page))  # Train less.
    if USES_PYTORCH.search(brief) and "register(" not in brief:
        # A new process would spend longer on importing PyTorch than on the page.
        monkeypatch.setattr("sys.stdin", io.StringIO())  # A game against a person ends at once.
        Path("page.py").write_text(brief, "utf-8")
        runpy.run_path("page.py", run_name="__main__")
    else:
        result = python("-c", brief)
        assert result.returncode == 0, result.stderr


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    path = PAGES[page]
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text("utf-8")):
        target = path.parent / file if file else path
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = PAGES["README.md"].read_text("utf-8")
    assert [page for page in PAGES if f"(docs/{page})" not in readme] == ["README.md"]


def test_the_api_page_shows_no_raw_field():
    assert re.findall(r"^:\w+.*", api_page.page(), re.M) == []


def test_the_api_page_is_up_to_date():
    assert api_page.PAGE.read_text("utf-8") == api_page.page(), "run: python -m tests.api_page"


@pytest.mark.parametrize(
    ("page", "env_id"),
    [
        ("2048.md", "Grid2048-v0"),
        ("gomoku.md", "Gomoku-v0"),
        ("connect-four.md", "ConnectFour-v0"),
        ("othello.md", "Othello-v0"),
    ],
)
def test_every_option_is_documented(page, env_id):
    text = PAGES[page].read_text("utf-8") + PAGES["environments.md"].read_text("utf-8")
    options = gym.make(f"grid_envs:{env_id}").unwrapped.engine.options.as_dict()
    assert [name for name in options if not re.search(rf"`{name}[`=]", text)] == []

"""Every page's Python blocks run, in order, as one program. Its links and option tables hold."""

import dataclasses
import re

import pytest

from grid_envs.game2048.options import Options2048
from grid_envs.inarow.options import InARowOptions
from tests.driving import ROOT, python

PAGES = {path.name: path for path in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]}


def program(page):
    return "\n".join(
        re.findall(r"^```python\n(.*?)^```", PAGES[page].read_text("utf-8"), re.M | re.S)
    )


@pytest.mark.parametrize("page", [page for page in PAGES if program(page)])
def test_snippets_run(page):
    result = python("-c", program(page))
    assert result.returncode == 0, result.stderr


def test_links_lead_somewhere():
    for path in PAGES.values():
        for target in re.findall(r"\]\((?!http)([^)#]+)", path.read_text("utf-8")):
            assert (path.parent / target).exists(), f"{path.name}: {target}"


@pytest.mark.parametrize(
    ("page", "options"), [("2048.md", Options2048), ("in-a-row.md", InARowOptions)]
)
def test_every_option_is_documented(page, options):
    text = PAGES[page].read_text("utf-8") + PAGES["environments.md"].read_text("utf-8")
    assert [f.name for f in dataclasses.fields(options) if f"| `{f.name}`" not in text] == []

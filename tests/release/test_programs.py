"""The release's own example scripts and doc snippets, taken from git, run on today's code."""

import io
import re
import subprocess
import tarfile

import pytest

from tests.driving import ROOT, python, script

RELEASE = "93189d6"
SHORT = "--steps 3000 --episodes 2"
SCRIPTS = {
    "quickstart": ("", "Game over"),
    "pettingzoo_game": ("", "gets"),
    "stock_ppo": ("2048", "mean score"),
    "train_2048": (f"{SHORT} --option size=2x3", "mean score"),
    "train_2048_td": (f"{SHORT} --option size=2x3", "mean score"),
    "train_tictactoe": (SHORT, "wins"),
    "train_gomoku": (SHORT, "wins"),
    "record_minari": ("--episodes 2", "2 episodes"),
    "compare_peers": ("--seconds 0.01", "grid_envs planes"),
}
PAGES = "2048 adding-a-game agents environments in-a-row masking-and-shaping records training"


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    wanted = [RELEASE, "README.md", "docs", "examples"]
    archive = subprocess.run(["git", "-C", ROOT, "archive", *wanted], capture_output=True)
    if archive.returncode:
        pytest.skip("this copy of the project has no git history")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_released_script_runs(release, name, monkeypatch, tmp_path):
    if name == "record_minari":
        pytest.importorskip("minari")
        monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    arguments, expected = SCRIPTS[name]
    assert expected in script(name, *arguments.split(), folder=release / "examples")


def test_the_released_snippets_run(release):
    pages = [release / "README.md", *(release / f"docs/{name}.md" for name in PAGES.split())]
    blocks = [
        re.findall(r"^```python\n(.*?)^```", p.read_text("utf-8"), re.M | re.S) for p in pages
    ]
    assert all(blocks)
    result = python("-c", "\n".join(block for page in blocks for block in page))
    assert result.returncode == 0, result.stderr

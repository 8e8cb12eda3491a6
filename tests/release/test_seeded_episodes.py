"""Seeded episodes go as they did in releases 0.2 and 0.3, in every kind of env."""

import json
import re

import pytest

from tests.driving import ROOT
from tests.release import seeded, seeded_3
from tests.release.tracing import close_to

CASES = seeded.CASES | seeded_3.CASES
EPISODES = {
    name: traces
    for release in ("release-2", "release-3")
    for name, traces in json.loads(
        (ROOT / f"tests/stored/{release}/episodes.json").read_text()
    ).items()
}

# Each of these varies one term, size or ID of a case that does run by default.
VARIATIONS = re.compile(
    r"(2048 )?pays |2048 \w+ on 3|2048 (monotonic|corner) on 4|2048 (oblong|far|gamma|twos|mask)"
    r"|(MultiTicTacToe|Renju)-v0 (planes|board|threats)|Gomoku-v0 (planes|board)"
    r"|\S+ shaped by center"
    r"|(TicTacToe|Gomoku)-v0 shaped|(MultiTicTacToe|Renju)-v0 greedy|(Gomoku|Renju)-v0 every seat"
    r"|seat [01]|ten players|perfect oblong|weights for three|long opening|(Othello|Kalah)-v0 every"
)


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if VARIATIONS.match(name) else [])
        for name in EPISODES
    ],
)
def test_seeded_episodes_go_as_they_did(name):
    for form, stored in EPISODES[name].items():
        assert seeded.played(CASES[name], form) == close_to(stored), form

"""Seeded episodes of the games that 0.3 added. `stored/release-3/episodes.json` holds each."""

from tests.release.seeded import ENDINGS, by_the_view

FOUR = "ConnectFour-v0"
OTHELLO = "Othello-v0"
NIM = "Nim-v0"
KALAH = "Kalah-v0"
PIG = "Pig-v0"
CATCH = "Catch-v0"
FOUR_STARTS = [{"moves": [3, 3]}, {}, {"board": [[0] * 7] * 5 + [[1, 2, 1, 0, 0, 0, 0]]}]
PIG_STARTS = [{"moves": [0, 0, 1]}, {}, {"board": [9, 3, 0, 0, 0]}]

# As in `seeded.CASES`.
CASES = {
    **{f"{id} random": (id, {}) for id in (FOUR, OTHELLO, NIM, KALAH, PIG, CATCH)},
    **{f"{id} every seat": (id, {"opponent": None}) for id in (FOUR, OTHELLO, KALAH, PIG)},
    **{f"{id} greedy": (id, {"opponent": "greedy", "opening": 3}) for id in (FOUR, OTHELLO, PIG)},
    "four shaped": (FOUR, {"shaping": {"threats": 1, "center": 0.5}, "reward": ENDINGS}),
    "four starts": (FOUR, {"starts": FOUR_STARTS}),
    "four forfeit": (FOUR, {"mistakes": 0.9, "opponent": None}),
    "othello function opponent": (OTHELLO, {"opponent": by_the_view, "opening": 2}),
    "othello ignore": (OTHELLO, {"illegal": "ignore", "max_stall": 3, "mistakes": 0.5}),
    "nim shaped": (NIM, {"shaping": {"left": 1}, "gamma": 0.9, "seat": 1}),
    "kalah outcome": (KALAH, {"reward": {"score": 0.5, "outcome": 2}, "seat": 0}),
    "pig starts": (PIG, {"starts": PIG_STARTS}),
    "pig board": (PIG, {"start": {"board": [0, 0, 9, 0, 0]}, "seat": 0}),
    "pig listed opponents": (PIG, {"opponent": [by_the_view, "random"]}),
    "catch moves": (CATCH, {"start": {"moves": [0, 2]}}),
}

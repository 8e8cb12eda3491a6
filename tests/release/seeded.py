"""Seeded episodes under every option. `stored/release-2/episodes.json` holds how each went."""

import gymnasium as gym
import numpy as np

from grid_envs import multiagent
from grid_envs.sb3 import make_vec_env
from tests.release.tracing import trace

GAMES = 5


def first_row(boards):
    return boards[:, 0].sum(axis=1) / 8


def change(before, actions, after, info):
    return (after != before).sum(axis=(1, 2)) + actions / 8 + first_row(after)


def by_the_view(observations, masks):
    """An opponent whose move depends on everything that it is shown."""
    flat = observations.reshape(len(masks), -1).astype(np.int64)
    keys = flat @ np.arange(1, flat.shape[1] + 1)
    return (masks * (1 + (keys[:, None] + 7 * np.arange(masks.shape[1])) % 11)).argmax(axis=1)


FORMS = {
    "single": gym.make,
    "next-step": lambda id, **options: gym.make_vec(id, GAMES, **options),
    "same-step": lambda id, **o: gym.make_vec(id, GAMES, autoreset_mode="SameStep", **o),
    "disabled": lambda id, **o: gym.make_vec(id, GAMES, autoreset_mode="Disabled", **o),
    "sb3": lambda id, **options: make_vec_env(id, GAMES, seed=11, **options),
    "pettingzoo": multiagent.env,
}
TILES = "Grid2048-v0"
TTT = "TicTacToe-v0"
MULTI = "MultiTicTacToe-v0"
GOMOKU = "Gomoku-v0"
RENJU = "Renju-v0"
SMALL = {"size": 3, "target": 32}
TILE_TERMS = ("score", "log_score", "merges", "survival", "new_max_tile", "win", "loss")
ENDINGS = {"outcome": 0.5, "win": 2, "loss": -3, "draw": 0.25, "survival": 0.01}
BOTH = {"threats": 0.5, "center": 0.2}
CORNERED = [[64, 32, 8, 2], [4, 16, 2, 0], [2, 0, 0, 0], [0, 0, 0, 2]]
FORKED = np.zeros((9, 9), int)  # Black would make a double three at (4, 4).
FORKED[[4, 4, 2, 3], [2, 3, 4, 4]] = 1
FORKED[[0, 0, 8, 8], [0, 8, 0, 8]] = 2

# An ID with its options. `start` holds the options of the first reset, and `mistakes` is the share
# of moves that ignore the mask.
CASES = {
    **{f"2048 {x}": (TILES, {"observation": x}) for x in ("planes", "exponents", "afterstates")},
    "2048 features": (TILES, {"observation": "features"}),
    "2048 oblong features": ("Grid2048Hard-v0", {"observation": "features", "size": [3, 5]}),
    "2048 mask inside": (TILES, {"mask_in_observation": True, "size": 2}),
    **{f"2048 pays {term}": (TILES, SMALL | {"reward": term}) for term in TILE_TERMS},
    "2048 weights": (TILES, {"reward": {term: n - 2.5 for n, term in enumerate(TILE_TERMS)}}),
    **{
        f"2048 {term} on {size}": (TILES, {"shaping": {term: 2}, "size": size})
        for term in ("empty", "monotonic", "corner", "smooth")
        for size in (3, 4)
    },
    "2048 gamma": ("Grid2048Extreme-v0", {"shaping": {"empty": 1, "smooth": 3}, "gamma": 0.9}),
    "2048 functions": (TILES, SMALL | {"reward": {change: 2, "score": 1}, "shaping": first_row}),
    "2048 undo": (TILES, {"undo": True, "reward": {change: 1, "merges": 1}, "mistakes": 0.2}),
    "2048 walls": (TILES, {"size": 5, "blockers": 3, "blocker_mode": "fixed"}),
    "2048 far first": (TILES, {"size": [2, 3], "merge": "far_first"}),
    "2048 cascade": ("Grid2048Cascade-v0", SMALL),
    "2048 twos": ("Grid2048Twos-v0", {}),
    "2048 board": (TILES, {"start": {"board": CORNERED}}),
    "2048 ignore": (TILES, {"size": 3, "illegal_reward": -2, "mistakes": 0.5}),
    "2048 stall": (TILES, {"size": 2, "max_stall": 2, "mistakes": 1}),
    "2048 end": (TILES, {"illegal": "end", "mistakes": 0.3}),
    **{
        f"{id} {observation}": (id, {"observation": observation})
        for id in (TTT, MULTI, GOMOKU, RENJU)
        for observation in ("planes", "board", "threats")
    },
    "mask inside": (MULTI, {"mask_in_observation": True}),
    **{f"pays {term}": (TTT, {"reward": term}) for term in ENDINGS},
    "weights": (TTT, {"reward": ENDINGS}),
    "weights for three": (MULTI, {"reward": ENDINGS}),
    "weights for every seat": (MULTI, {"reward": ENDINGS, "opponent": None}),
    **{
        f"{id} shaped by {term}": (id, {"shaping": {term: 2}})
        for id in (TTT, MULTI, GOMOKU)
        for term in BOTH
    },
    "gamma": (RENJU, {"size": 7, "shaping": BOTH, "gamma": 0.9, "opponent": "greedy"}),
    "every seat shaped": (MULTI, {"shaping": BOTH, "opponent": None}),
    "functions": (MULTI, {"reward": {change: 2, "outcome": 1}, "shaping": first_row}),
    "functions for every seat": (TTT, {"reward": change, "shaping": first_row, "opponent": None}),
    **{f"{id} greedy": (id, {"opponent": "greedy"}) for id in (TTT, MULTI, GOMOKU, RENJU)},
    **{f"{id} every seat": (id, {"opponent": None}) for id in (TTT, MULTI, GOMOKU, RENJU)},
    "perfect": (TTT, {"opponent": "perfect"}),
    "perfect oblong": (TTT, {"opponent": "perfect", "size": [3, 4]}),
    "search": (GOMOKU, {"opponent": "search:nodes=40", "size": 7}),
    "function opponent": (MULTI, {"opponent": by_the_view, "observation": "threats"}),
    "listed opponents": (MULTI, {"players": 4, "opponent": ["greedy", by_the_view, "random"]}),
    "ten players": (MULTI, {"players": 10}),
    "exact": (GOMOKU, {"rule": "exact", "size": [5, 8], "k": 4}),
    "crowded renju": (RENJU, {"size": 7}),
    **{f"seat {seat}": (MULTI, {"seat": seat}) for seat in range(3)},
    "opening": (GOMOKU, {"opening": 3, "size": 9}),
    "long opening": (TTT, {"opening": 4, "opponent": "greedy"}),
    "opening for three": (MULTI, {"opening": 8, "opponent": "greedy", "seat": 1}),
    "opening for every seat": (RENJU, {"opening": 24, "size": 7, "opponent": None}),
    "moves": (MULTI, {"start": {"moves": [5, 0, 6, 9]}}),
    "moves and seat": (TTT, {"start": {"moves": [4]}, "seat": 0}),
    "board": (TTT, {"start": {"board": [[1, 0, 0], [0, 2, 0], [0, 0, 1]]}}),
    "renju board": (RENJU, {"size": 9, "start": {"board": FORKED}, "opponent": None}),
    "forfeit": (TTT, {"mistakes": 0.3}),
    "forfeit of three": (MULTI, {"mistakes": 0.3, "opponent": None}),
    "ignore": (RENJU, {"size": 7, "illegal": "ignore", "shaping": BOTH, "mistakes": 0.5}),
    "stall": (TTT, {"illegal": "ignore", "max_stall": 2, "illegal_reward": -0.5, "mistakes": 1}),
    "raise": (TTT, {"illegal": "raise"}),
    "step limit": (GOMOKU, {"max_episode_steps": 7, "shaping": BOTH}),
    "2048 step limit": (TILES, {"max_episode_steps": 7, "shaping": {"empty": 1}}),
}


def forms_of(case):
    options = case[1]
    left_out = {"sb3"} if "start" in options else set()
    if options.keys() & {"mistakes", "max_episode_steps"}:
        left_out.add("pettingzoo")
    return [form for form in FORMS if form not in left_out]


def played(case, form):
    env_id = case[0]
    options = dict(case[1])
    start = options.pop("start", None)
    mistakes = options.pop("mistakes", 0)
    env = FORMS[form](env_id, **options)
    env.reset() if form == "sb3" else env.reset(seed=11, options=start)
    return trace(env, 100 if form in ("single", "pettingzoo") else 40, mistakes)

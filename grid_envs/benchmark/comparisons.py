"""What the ordinary options cost, and how this version compares with another."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import NamedTuple

import numpy as np

from grid_envs.benchmark.checkouts import THIS_CHECKOUT, playing_in, start_seconds
from grid_envs.benchmark.step_speed import random_play
from grid_envs.benchmark.timing import Row, Work, rates
from grid_envs.support.arrays import Array, Floats, Ints


def trivial_reward(before: Array, actions: Ints, after: Array, info: object) -> Floats:
    return np.ones(len(actions))


class Play(NamedTuple):
    env_id: str
    envs: int = 1024
    options: Mapping[str, object] = {}
    form: str = "gymnasium"  # Or "sb3", between checkouts.

    def given(self, **options: object) -> "Play":
        return self._replace(options={**self.options, **options})


_ONE_2048 = Play("Grid2048-v0", 1)
_PLANES = Play("Grid2048-v0")
_EXPONENTS = _PLANES.given(observation="exponents")
_TIC_TAC_TOE = Play("TicTacToe-v0").given(opponent=None)
_ONE_GOMOKU = Play("Gomoku-v0", 1).given(opponent=None)
_SB3 = _PLANES._replace(form="sb3")
_FOUR_TERMS = {"empty": 1, "monotonic": 1, "corner": 1, "smooth": 1}
_WEIGHTS = {"score": 0.01, "new_max_tile": 5, "loss": -10}
_SHAPED = _EXPONENTS.given(shaping=_FOUR_TERMS)
_TWO_PLAYERS = {
    "tic-tac-toe": "TicTacToe-v0",
    "Gomoku": "Gomoku-v0",
    "Connect Four": "ConnectFour-v0",
    "Othello": "Othello-v0",
}

# What is timed, and what it is compared with.
OPTION_COSTS = {
    "one env, four shaping terms": (_ONE_2048.given(shaping=_FOUR_TERMS), _ONE_2048),
    "one env, threats shaping": (_ONE_GOMOKU.given(shaping={"threats": 1}), _ONE_GOMOKU),
    "exponents, four shaping terms": (_SHAPED, _EXPONENTS),
    "exponents, weighted reward": (_EXPONENTS.given(reward=_WEIGHTS), _EXPONENTS),
    "exponents, reward function": (_EXPONENTS.given(reward=trivial_reward), _EXPONENTS),
    "exponents, SameStep": (_EXPONENTS.given(autoreset_mode="SameStep"), _EXPONENTS),
    "SameStep": (_TIC_TAC_TOE.given(autoreset_mode="SameStep"), _TIC_TAC_TOE),
    "exponents, size 3 against 4": (_EXPONENTS.given(size=3), _EXPONENTS),
    "exponents, size 5 against 4": (_EXPONENTS.given(size=5), _EXPONENTS),
    "features against planes": (_PLANES.given(observation="features"), _PLANES),
    "8 envs against one": (_PLANES._replace(envs=8), _ONE_2048),
    "Connect Four against random": (
        Play("ConnectFour-v0"),
        Play("ConnectFour-v0").given(opponent=None),
    ),
    "Othello against random": (Play("Othello-v0"), Play("Othello-v0").given(opponent=None)),
}
# What this checkout plays, and what the other does.
VERSION_GAINS = {
    "one 2048 env": (_ONE_2048, _ONE_2048),
    "planes": (_PLANES, _PLANES),
    "exponents": (_EXPONENTS, _EXPONENTS),
    "exponents, copy=False only here": (_EXPONENTS.given(copy=False), _EXPONENTS),
    "SB3 step and masks": (_SB3, _SB3),
    "exponents, four shaping terms": (_SHAPED, _SHAPED),
    **{
        f"{name}, {work}": (play, play)
        for name, env_id in _TWO_PLAYERS.items()
        for work, play in {
            "no opponent": Play(env_id).given(opponent=None),
            "against random": Play(env_id),
            "one env": Play(env_id, 1).given(opponent=None),
            "SB3 step and masks": Play(env_id, form="sb3"),
        }.items()
    },
}


def ratios(env_ids: Collection[str], seconds: float, other: Path | None) -> Iterator[Row]:
    """Steps per second with an option over those without, or else here over `other` checkout's.

    Each checkout runs in a process of its own.
    """
    for name, (play, plain) in (VERSION_GAINS if other else OPTION_COSTS).items():
        if play.env_id in env_ids:
            with _work(play, other and THIS_CHECKOUT) as ours, _work(plain, other) as theirs:
                rate, baseline = rates({"work": ours, "baseline": theirs}, seconds).values()
            yield {
                "id": play.env_id,
                "work": name,
                "steps_per_second": round(rate),
                "baseline": round(baseline),
                "ratio": round(rate / baseline, 2),
            }


def start_times(env_id: str, options: Mapping[str, object], other: Path) -> Iterator[Row]:
    """Seconds to start here, over those of another checkout: the medians of three turns each."""
    turns = [[start_seconds(c, env_id, options) for c in (THIS_CHECKOUT, other)] for _ in range(3)]
    for name, (here, there) in zip(
        ("first", "cached"), np.median(turns, 0).T.tolist(), strict=True
    ):
        figures = {"seconds": here, "baseline": there, "ratio": here / there}
        yield {
            "id": env_id,
            "work": f"{name} start",
            **{k: round(x, 2) for k, x in figures.items()},
        }


def _work(play: Play, checkout: Path | None) -> AbstractContextManager[Work]:
    if checkout is None:
        return nullcontext(random_play(play.env_id, play.envs, options=play.options))
    return playing_in(checkout, play.form, play.env_id, play.envs, play.options)

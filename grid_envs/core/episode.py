"""What an episode means in every game: illegal moves, stalls, the end, and the step's report."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, unsigned
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct

# A family's step kernel takes one command per game: an action, or one of these.
RESTART = -1  # Deal a new game.
RESUME = -2  # Go on from a position that the engine has just loaded.
LOOK = -3  # Change nothing, and fill in the report.
IDLE = -4  # Change nothing, and the game's row of the report may be left unfilled.

# Rows of `Report.flags`. A family's own flags follow.
TERMINATED, TRUNCATED, ILLEGAL = range(3)
COMMON_FLAGS = 3

RULE_FIELDS = [
    ("rows", "i8"),
    ("cols", "i8"),
    ("observation", "i8"),
    ("max_stall", "i8"),
    ("illegal_reward", "f8"),
    ("gamma", "f8"),
    ("illegal_ends", "?"),
    ("shaped", "?"),  # Whether `shaping` names any term.
]


class Episodes(NamedTuple):
    """How each game's episode stands. An array per field lets kernels step games with SIMD."""

    rewards: Floats  # Of the last step.
    stalls: Ints
    terminated: Bools
    truncated: Bools
    illegal: Bools
    numbers: Ints  # Rises when a game begins or is loaded, which tells games apart. Not saved.


class Report(NamedTuple):
    """The arrays that a step kernel fills, for `n` games."""

    observations: Array  # (n, features), with the dtype of the observation space
    masks: Bytes  # (n, actions)
    rewards: Floats  # (n,)
    flags: Bools  # (flags, n)
    counts: Ints  # (counts, n): the family's integer info


def new_episodes(count: int) -> Episodes:
    return Episodes(
        rewards=np.zeros(count, np.float64),
        stalls=np.zeros(count, np.int64),
        terminated=np.zeros(count, np.bool_),
        truncated=np.zeros(count, np.bool_),
        illegal=np.zeros(count, np.bool_),
        numbers=np.zeros(count, np.int64),
    )


@inline
def span(first: int, last: int) -> Iterable[int]:
    """`range(first, last)`, unsigned: indexing then skips the test for a negative index."""
    return range(unsigned(first), unsigned(last))


@inline
def is_over(episodes: Episodes, i: int) -> bool:
    over: bool = episodes.terminated[i] | episodes.truncated[i]
    return over


@inline
def begin(episodes: Episodes, i: int) -> None:
    """Clear what the last episode left."""
    episodes.numbers[i] += 1
    episodes.rewards[i] = 0.0
    episodes.stalls[i] = 0
    episodes.terminated[i] = False
    episodes.truncated[i] = False
    episodes.illegal[i] = False


@inline
def accept(rules: Struct, episodes: Episodes, i: int, progress: bool) -> None:
    """Account for a legal action."""
    episodes.illegal[i] = False
    episodes.stalls[i] = (episodes.stalls[i] + 1) * (not progress)
    episodes.truncated[i] = episodes.stalls[i] >= rules.max_stall


@inline
def finish_if(episodes: Episodes, i: int, ended: bool) -> None:
    """End a game by its rules."""
    episodes.terminated[i] |= ended
    episodes.truncated[i] &= not ended


@inline
def refuse(rules: Struct, episodes: Episodes, i: int) -> None:
    """Account for an illegal action."""
    accept(rules, episodes, i, False)
    episodes.illegal[i] = True
    episodes.rewards[i] = rules.illegal_reward
    finish_if(episodes, i, rules.illegal_ends)


@inline
def report_outcomes(episodes: Episodes, report: Report, first: int, last: int) -> None:
    """Fill in the report's rewards and common flags."""
    for i in span(first, last):
        report.rewards[i] = episodes.rewards[i]
        report.flags[TERMINATED, i] = episodes.terminated[i]
        report.flags[TRUNCATED, i] = episodes.truncated[i]
        report.flags[ILLEGAL, i] = episodes.illegal[i]


@inline
def report_episodes(episodes: Episodes, report: Report, first: int, last: int) -> None:
    """Fill in the common part of the report, after the family has written the masks."""
    report_outcomes(episodes, report, first, last)
    for i in span(first, last):
        if episodes.terminated[i]:
            for action in range(report.masks.shape[1]):
                report.masks[i, action] = 1

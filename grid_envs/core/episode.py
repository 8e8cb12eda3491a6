"""What an episode means in every game: illegal moves, stalls, the end, and the step's report."""

from typing import NamedTuple

from grid_envs.core.arrays import Bools, Bytes, Floats, Ints, Record
from grid_envs.core.jit import inline

# A family's step kernel takes one command per game: an action, or one of these.
RESTART = -1  # Deal a new game.
RESUME = -2  # Go on from a position that the engine has just loaded.
LOOK = -3  # Change nothing, and fill in the report.
IDLE = -4  # Touch neither the game nor its row of the report.

# Rows of `Report.flags`. A family's own flags follow.
TERMINATED, TRUNCATED, ILLEGAL = range(3)
COMMON_FLAGS = 3

GAME_FIELDS = [
    ("reward", "f8"),
    ("stall", "i4"),
    ("terminated", "?"),
    ("truncated", "?"),
    ("illegal", "?"),
]
RULE_FIELDS = [
    ("rows", "i8"),
    ("cols", "i8"),
    ("observation", "i8"),
    ("max_stall", "i8"),
    ("illegal_reward", "f8"),
    ("illegal_ends", "?"),
]


class Report(NamedTuple):
    """The arrays that a step kernel fills, for `n` games."""

    observations: Bytes  # (n, features)
    masks: Bytes  # (n, actions)
    rewards: Floats  # (n,)
    flags: Bools  # (flags, n)
    counts: Ints  # (counts, n): the family's integer info


@inline
def is_over(game: Record) -> bool:
    return bool(game.terminated | game.truncated)


@inline
def begin(game: Record) -> None:
    """Clear what the last episode left."""
    game.reward = 0.0
    game.stall = 0
    game.terminated = False
    game.truncated = False
    game.illegal = False


@inline
def accept(rules: Record, game: Record, progress: bool) -> None:
    """Account for a legal action, after the family has set `terminated`."""
    game.illegal = False
    game.stall = 0 if progress else game.stall + 1
    game.truncated = (game.stall >= rules.max_stall) & (not game.terminated)


@inline
def refuse(rules: Record, game: Record) -> None:
    """Account for an illegal action."""
    game.terminated = rules.illegal_ends
    accept(rules, game, False)
    game.illegal = True
    game.reward = rules.illegal_reward


@inline
def report_episode(game: Record, report: Report, i: int) -> None:
    """Fill in the common part of the report, after the family has written the mask."""
    report.rewards[i] = game.reward
    report.flags[TERMINATED, i] = game.terminated
    report.flags[TRUNCATED, i] = game.truncated
    report.flags[ILLEGAL, i] = game.illegal
    if game.terminated:
        for action in range(report.masks.shape[1]):
            report.masks[i, action] = 1

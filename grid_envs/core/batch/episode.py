"""What an episode means in every game: illegal moves, stalls, the end, and the step's report."""

from typing import NamedTuple, TypeVar

import numpy as np

from grid_envs.compiled.jit import inline, span
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Ints, Struct

# A step kernel takes one command per game: an action, or one of these.
RESET = -1  # Start a new game.
RESUME = -2  # Continue from a position that the engine has just loaded.
LOOK = -3  # Change nothing, and fill in the report.
IDLE = -4  # Change nothing, and the game's row of the report may be left unfilled.

# Rows of `Report.flags`. An engine's own flags follow.
TERMINATED = 0
TRUNCATED = 1
ILLEGAL = 2
COMMON_FLAGS = 3

Potential = TypeVar("Potential", float, Floats)


class Episodes(NamedTuple):
    """How each game's episode stands. An array per field lets kernels step games with SIMD."""

    rewards: Floats  # The reward of the last step.
    stalls: Ints  # How many steps in a row have made no progress.
    terminated: Bools
    truncated: Bools
    illegal: Bools  # Whether the last action was illegal.
    # Each episode's ID, which rises when a game begins or is loaded. `get_state` doesn't save it.
    numbers: Ints


class Report(NamedTuple):
    """The arrays that a step kernel fills, for `n` games."""

    observations: Array  # (n, features), with the dtype of the observation space
    masks: Bytes  # (n, actions)
    rewards: Floats  # (n,)
    flags: Bools  # (flags, n)
    numbers: Ints  # (numbers, n): the rows of the engine's info that are no flags


def new_episodes(count: int) -> Episodes:
    return Episodes(
        rewards=np.zeros(count, np.float64),
        stalls=np.zeros(count, np.int64),
        terminated=np.zeros(count, np.bool_),
        truncated=np.zeros(count, np.bool_),
        illegal=np.zeros(count, np.bool_),
        numbers=np.zeros(count, np.int64),
    )


def limits(options: Options[Game]) -> dict[str, object]:
    """Return the fields of the struct that the functions below take as `limits`."""
    return {
        "max_stall": options.max_stall,
        "illegal_reward": float(options.illegal_reward),
        "illegal_ends": options.illegal == "end",
        "gamma": float(options.discount),
    }


@inline
def shaping(gamma: float, before: Potential, after: Potential, terminated: bool) -> Potential:
    """Return the reward for a change of potential. A terminated game has a potential of 0."""
    # Here and below, a boolean serves as a factor so that the step kernels have no branch.
    return gamma * after * (not terminated) - before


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
def accept(limits: Struct, episodes: Episodes, i: int, progress: bool) -> None:
    """Account for a legal action. Progress sets the count of stalls back to 0."""
    episodes.illegal[i] = False
    episodes.stalls[i] = (episodes.stalls[i] + 1) * (not progress)
    episodes.truncated[i] = episodes.stalls[i] >= limits.max_stall


@inline
def finish_if(episodes: Episodes, i: int, ended: bool) -> None:
    """End a game by its rules."""
    episodes.terminated[i] |= ended
    episodes.truncated[i] &= not ended


@inline
def refuse(limits: Struct, episodes: Episodes, i: int, least_reward: float) -> None:
    """Account for an illegal action. If the episode ends, the reward is at most a loss's."""
    accept(limits, episodes, i, False)
    episodes.illegal[i] = True
    finish_if(episodes, i, limits.illegal_ends)
    reward = limits.illegal_reward
    episodes.rewards[i] = min(reward, least_reward) if is_over(episodes, i) else reward


@inline
def report_outcomes(episodes: Episodes, report: Report, first: int, last: int) -> None:
    """Fill in the report's rewards and common flags."""
    for i in span(first, last):
        report.rewards[i] = episodes.rewards[i]
        report.flags[TERMINATED, i] = episodes.terminated[i]
        report.flags[TRUNCATED, i] = episodes.truncated[i]
        report.flags[ILLEGAL, i] = episodes.illegal[i]

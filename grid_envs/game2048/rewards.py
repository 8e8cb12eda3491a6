"""What a move pays, and the named shaping potentials."""

import math

import numpy as np

from grid_envs.compiled.jit import inline, kernel, unsigned
from grid_envs.game2048 import lines, moves
from grid_envs.game2048.moves import Table
from grid_envs.support.arrays import Bytes, Floats, Ints, Struct

# Places in `rules.reward_weights` and in `rules.shaping_weights`.
SCORE, LOG_SCORE, SURVIVAL, WIN, NEW_MAX_TILE, LOSS, MERGES = range(7)
EMPTY, MONOTONIC, CORNER, SMOOTH = range(4)

# A move's score is a multiple of 4, and seldom large. Looking its logarithm up is much quicker.
_LOG_SCORES = np.array([math.log2(1 + 4 * quarter) for quarter in range(256)], np.float64)


@inline
def move_reward(
    rules: Struct, gain: int, merges: int, old_top: int, top: int, terminated: bool
) -> float:
    """What a legal move pays. The top exponents are from before it and from after its spawn."""
    return linear_reward(rules, gain, merges, old_top, top, terminated) + log_reward(rules, gain)


@inline
def linear_reward(
    rules: Struct, gain: int, merges: int, old_top: int, top: int, terminated: bool
) -> float:
    """Every term but `log_score`, which would keep a loop over games from using SIMD."""
    weights, won = rules.reward_weights, top >= rules.goal
    reward = weights[SURVIVAL] + weights[SCORE] * gain + weights[MERGES] * merges
    reward += weights[WIN] * (won & (old_top < rules.goal))
    reward += weights[NEW_MAX_TILE] * (top > old_top)
    reward += weights[LOSS] * (terminated & (not won))
    return float(reward)


@inline
def log_reward(rules: Struct, gain: int) -> float:
    quarter = gain >> 2
    if quarter < len(_LOG_SCORES):
        logarithm = _LOG_SCORES[unsigned(quarter)]
    else:
        logarithm = math.log2(1.0 + gain)
    return float(rules.reward_weights[LOG_SCORE] * logarithm)


@inline
def potential(rules: Struct, table: Table, boards: Bytes, i: int, top: int) -> float:
    """The weighted sum of the named potentials of board `i`, whose top exponent is `top`."""
    if not rules.shaped:  # The table then holds no surveys.
        return 0.0
    weights, survey = rules.shaping_weights, lines.survey(rules, table, boards, i)
    total = weights[EMPTY] * survey.empty
    total -= weights[MONOTONIC] * survey.disorder + weights[SMOOTH] * survey.roughness
    in_corner = _top_of_corners(rules, table, boards, i) == top
    return float(total / (rules.rows * rules.cols) + weights[CORNER] * in_corner)


@inline
def _top_of_corners(rules: Struct, table: Table, boards: Bytes, i: int) -> int:
    bottom, right = rules.rows - 1, rules.cols - 1
    top = 0
    for corner in range(4):
        row, col = bottom * (corner // 2), right * (corner % 2)
        top = max(top, moves.piece_at(rules, table, boards, i, row, col))
    return top


@kernel
def fill_potentials(rules: Struct, table: Table, boards: Bytes, tops: Ints, out: Floats) -> None:
    for i in range(len(boards)):
        out[i] = potential(rules, table, boards, i, tops[i])

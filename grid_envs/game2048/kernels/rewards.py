"""The named reward terms and shaping potentials of 2048.

Conditions are multiplied as 0 or 1, so that the step kernel's loop over games has no branch.
"""

import math

from grid_envs.compiled.jit import inline, kernel, unsigned
from grid_envs.game2048.kernels import lines
from grid_envs.game2048.kernels.moves import Table
from grid_envs.support.arrays import Bytes, Floats, Ints, Struct

# The terms' names, in the order of `rules.reward_weights` and of `rules.shaping_weights`.
REWARDS = ("score", "log_score", "survival", "win", "new_max_tile", "loss", "merges")
SHAPING = ("empty", "monotonic", "corner", "smooth")
SCORE, LOG_SCORE, SURVIVAL, WIN, NEW_MAX_TILE, LOSS, MERGES = range(len(REWARDS))


@inline
def for_slide(rules: Struct, gain: int, merges: int) -> float:
    """The reward for making a legal move, for the move's score and for its merges."""
    weights = rules.reward_weights
    return float(weights[SURVIVAL] + weights[SCORE] * gain + weights[MERGES] * merges)


@inline
def for_logarithm(rules: Struct, gain: int) -> float:
    """The `log_score` reward. It stands apart because a logarithm keeps a loop from using SIMD."""
    return float(rules.reward_weights[LOG_SCORE] * math.log2(1.0 + gain))


@inline
def for_events(rules: Struct, old_top: int, top: int, ended: bool) -> float:
    """The reward for a win, a new largest tile and a loss, from the old and new top exponents."""
    weights = rules.reward_weights
    won = top >= rules.goal
    just_won = won & (old_top < rules.goal)
    lost = ended & (not won)
    reward = weights[WIN] * just_won + weights[NEW_MAX_TILE] * (top > old_top)
    return float(reward + weights[LOSS] * lost)


@inline
def for_giving_up(rules: Struct, top: int) -> float:
    """The highest reward for a forfeit or a stall: no more than a losing move's, nor than 0."""
    losing_move = for_events(rules, top, top, True) + min(for_slide(rules, 0, 0), 0.0)
    return float(min(losing_move, 0.0))


@inline
def shaping_terms(
    rules: Struct, table: Table, boards: Bytes, i: int, top: int
) -> tuple[float, float, float, float]:
    """The named potentials of board `i`, whose top exponent is `top`."""
    stats = lines.board_stats(rules, table, boards, i)
    per_cell = 1 / (rules.rows * rules.cols)
    board = boards[i]
    right = unsigned(rules.cols - 1)
    last = unsigned(boards.shape[1] - 1)
    largest_corner = max(board[0], board[right], board[last - right], board[last])
    empty = per_cell * stats.empty
    monotonic = -per_cell * stats.disorder
    corner = 1.0 * (largest_corner == top)
    smooth = -per_cell * stats.roughness
    return empty, monotonic, corner, smooth


@inline
def potential(rules: Struct, table: Table, boards: Bytes, i: int, top: int) -> float:
    """The weighted sum of `shaping_terms`."""
    empty, monotonic, corner, smooth = shaping_terms(rules, table, boards, i, top)
    weights = rules.shaping_weights
    return float(
        weights[0] * empty + weights[1] * monotonic + weights[2] * corner + weights[3] * smooth
    )


@kernel
def fill_potentials(rules: Struct, table: Table, boards: Bytes, tops: Ints, out: Floats) -> None:
    for i in range(len(boards)):
        out[i] = potential(rules, table, boards, i, tops[i])

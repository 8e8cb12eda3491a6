"""What a move pays, and the named shaping potentials."""

import math

from grid_envs.compiled.jit import inline, kernel, unsigned
from grid_envs.game2048.kernels import lines
from grid_envs.game2048.kernels.moves import Table
from grid_envs.support.arrays import Bytes, Floats, Ints, Struct

# In the order of `rules.reward_weights` and of `rules.shaping_weights`.
REWARDS = ("score", "log_score", "survival", "win", "new_max_tile", "loss", "merges")
SHAPING = ("empty", "monotonic", "corner", "smooth")
SCORE, LOG_SCORE, SURVIVAL, WIN, NEW_MAX_TILE, LOSS, MERGES = range(len(REWARDS))


@inline
def for_slide(rules: Struct, gain: int, merges: int) -> float:
    """What a legal move pays for itself, its score and its merges."""
    weights = rules.reward_weights
    return float(weights[SURVIVAL] + weights[SCORE] * gain + weights[MERGES] * merges)


@inline
def for_logarithm(rules: Struct, gain: int) -> float:
    """`log_score`, which stands apart because it would keep a loop over games from using SIMD."""
    return float(rules.reward_weights[LOG_SCORE] * math.log2(1.0 + gain))


@inline
def for_events(rules: Struct, old_top: int, top: int, ended: bool) -> float:
    """What a win, a new largest tile and a loss pay, from the top exponents before and after."""
    weights, won = rules.reward_weights, top >= rules.goal
    reward = weights[WIN] * (won & (old_top < rules.goal)) + weights[NEW_MAX_TILE] * (top > old_top)
    return float(reward + weights[LOSS] * (ended & (not won)))


@inline
def for_giving_up(rules: Struct, top: int) -> float:
    """The most that a forfeit or a stall may pay: no more than a move that loses, nor than 0."""
    return float(min(for_events(rules, top, top, True) + min(for_slide(rules, 0, 0), 0.0), 0.0))


@inline
def shaping_terms(
    rules: Struct, table: Table, boards: Bytes, i: int, top: int
) -> tuple[float, float, float, float]:
    """The named potentials of board `i`, whose top exponent is `top`."""
    survey, share = lines.survey(rules, table, boards, i), 1 / (rules.rows * rules.cols)
    board, right, last = boards[i], unsigned(rules.cols - 1), unsigned(boards.shape[1] - 1)
    in_corner = 1.0 * (max(board[0], board[right], board[last - right], board[last]) == top)
    return share * survey.empty, -share * survey.disorder, in_corner, -share * survey.roughness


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

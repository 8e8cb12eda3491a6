"""The compiled parts of `Game2048`'s methods. They are kernels, so Python can call them too.

Each takes one board of `Game2048`: the cells' exponents, then the eight bytes of the score.
"""

import numpy as np

from grid_envs.compiled.jit import kernel, section
from grid_envs.game2048.kernels import moves, observations, rewards
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import BLOCKER, top_exponent
from grid_envs.support.arrays import Array, Bytes, Struct

SCORE_BYTES = 8


@section
def _as_batch(board: Bytes) -> Bytes:
    """The board's cells as a batch of one game, which is what the other kernels take."""
    return board[:-SCORE_BYTES].reshape(1, len(board) - SCORE_BYTES)


@kernel
def playable(rules: Struct, table: Table, board: Bytes) -> int:
    return moves.playable(rules, table, _as_batch(board), 0)


@kernel
def slide(rules: Struct, table: Table, board: Bytes, direction: int) -> float:
    """Slide and score, and return the reward."""
    boards = _as_batch(board)
    old_top = top_exponent(boards[0])
    gain, merges, top = moves.move(rules, table, boards, 0, direction)
    board[-SCORE_BYTES:].view(np.int64)[0] += gain
    reward = rewards.for_slide(rules, gain, merges) + rewards.for_events(rules, old_top, top, False)
    return reward + rewards.for_logarithm(rules, gain)


@kernel
def place(rules: Struct, table: Table, board: Bytes, outcome: int) -> tuple[bool, float]:
    """Put down a tile, or a new game's blocker. Return whether the game ends, and the reward."""
    boards = _as_batch(board)
    tiles = 0
    blockers = 0
    for piece in boards[0]:  # Adding the conditions keeps the loop free of branches.
        tiles += piece > 0
        blockers += piece == BLOCKER
    is_blocker = tiles >= rules.start_tiles and blockers < rules.blockers
    old_top = top_exponent(boards[0])
    cell = outcome >> 1
    exponent = 1 + (outcome & 1)  # An even outcome is a 2, and an odd one is a 4.
    board[cell] = BLOCKER if is_blocker else exponent
    ended = playable(rules, table, board) == 0
    return ended, rewards.for_events(rules, old_top, top_exponent(boards[0]), ended)


@kernel
def shaping_terms(rules: Struct, table: Table, board: Bytes) -> tuple[float, float, float, float]:
    boards = _as_batch(board)
    return rewards.shaping_terms(rules, table, boards, 0, top_exponent(boards[0]))


@kernel
def observe(rules: Struct, table: Table, board: Bytes, out: Array) -> None:
    observations.observe_all(rules, table, _as_batch(board), out.reshape(1, out.size))

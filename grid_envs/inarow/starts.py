"""The positions that a user can start from, each checked and turned into a list of moves."""

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.inarow import renju
from grid_envs.inarow.notation import marks
from grid_envs.inarow.options import InARowOptions
from grid_envs.inarow.rules import AXES, BLACK, EMPTY, WALL, Lines, wins
from grid_envs.support import checks
from grid_envs.support.arrays import Bytes, Ints, Struct

_ATTEMPTS = 300  # How many orders are tried before a board is taken to be out of reach.


def checked_moves(moves: object, cells: int) -> Ints:
    """A user's list of cells as an array. Whether they can be played is not yet known."""
    listed = moves.tolist() if isinstance(moves, np.ndarray) else moves
    if not isinstance(listed, list | tuple | range) or len(listed) > cells:
        raise ValueError(f"moves must list at most {cells} cells, not {checks.brief(moves)}")
    for number, move in enumerate(listed, 1):
        if type(move) is not int or not 0 <= move < cells:  # Saves a call for nearly every move.
            checks.integer(f"moves: move {number}", move, 0, cells - 1)
    return np.array(listed, np.int64)


def moves_to(
    board: object, options: InARowOptions, rules: Struct, lines: Lines, shapes: Ints | None
) -> Ints:
    """Check a user's board, and return legal moves that lead to it: always the same ones."""
    pieces = _checked_pieces(board, options)
    stones = np.flatnonzero(pieces[:-1]).astype(np.int64)
    _require_turn_order(pieces[stones], options.players)
    winner = _winning_mark(rules, lines, pieces)
    if winner != EMPTY:
        raise ValueError(
            f"board: the game is already decided: {marks(options.players)[winner - 1]} has won"
        )

    moves = _legal_order(rules, lines, shapes, pieces, stones)
    if moves is None:
        raise ValueError(
            f"board: found no order of legal moves that leads to it under rule={options.rule!r}"
        )
    return moves


def _legal_order(
    rules: Struct, lines: Lines, shapes: Ints | None, pieces: Bytes, stones: Ints
) -> Ints | None:
    """Work backwards from the board, taking stones off in one order of preference after another.

    Under the freestyle rule the first will do. Under the others, a careless order may pass through
    a winning row on its way to a longer one, or place a black stone where it is forbidden.
    """
    moves, left = np.empty_like(stones), pieces.copy()
    if _take_back_all(rules, lines, shapes, left, stones[::-1].copy(), moves):
        return moves
    urgency, rng = np.zeros(len(stones)), np.random.default_rng(0)
    for _ in range(_ATTEMPTS):
        # Stones that were left stuck get an earlier chance, and chance breaks the ties.
        stuck = left[stones] != EMPTY
        urgency = urgency / 2 + stuck + rng.random(len(stones))
        left[:] = pieces
        if _take_back_all(rules, lines, shapes, left, stones[np.argsort(-urgency)], moves):
            return moves
    return None


def _checked_pieces(board: object, options: InARowOptions) -> Bytes:
    """A user's board in the form that kernels take."""
    try:
        given = np.asarray(board)
    except ValueError:  # Ragged nesting.
        given = np.empty(0)
    if given.shape != options.size or given.dtype.kind not in "iu":
        raise ValueError(
            f"board must be integers of shape {options.size}, not {checks.brief(board)}"
        )
    if given.min() < EMPTY or given.max() > options.players:
        wrong = given[(given < EMPTY) | (given > options.players)][0]
        raise ValueError(
            f"board must hold 0 for empty and 1 to {options.players} for the seats' stones, "
            f"not {wrong}"
        )
    pieces = np.full(options.cells + 1, WALL, np.int8)
    pieces[:-1] = given.ravel()
    return pieces


def _require_turn_order(stones: Bytes, players: int) -> None:
    counts = np.bincount(stones, minlength=players + 1)[1:].tolist()
    expected = [len(range(seat, len(stones), players)) for seat in range(players)]
    if counts != expected:
        raise ValueError(
            f"board: the seats have {counts} stones, which doesn't fit the turn order: "
            f"after {len(stones)} moves they have {expected}"
        )


@kernel
def _winning_mark(rules: Struct, lines: Lines, board: Bytes) -> int:
    """The mark of a seat that has a winning row, or `EMPTY`."""
    for cell in range(len(lines)):
        mark = int64(board[cell])
        if mark != EMPTY and wins(rules, lines, board, cell, mark):
            return mark
    return EMPTY


@kernel
def _take_back_all(
    rules: Struct, lines: Lines, shapes: Ints | None, board: Bytes, stones: Ints, moves: Ints
) -> bool:
    """Empty the board from the last move to the first, and list the moves. Say if that worked.

    Each time it takes the first of `stones` that can have been the move.
    """
    for made in range(len(moves) - 1, -1, -1):
        mark = made % rules.players + 1
        for cell in stones:
            if board[cell] == mark and _take_back(rules, lines, shapes, board, cell, mark):
                moves[made] = cell
                break
        else:
            return False
    return True


@inline
def _take_back(
    rules: Struct, lines: Lines, shapes: Ints | None, board: Bytes, cell: int, mark: int
) -> bool:
    """Take a stone off if the game was still on without it, and it was a legal move."""
    board[cell] = EMPTY
    possible = True
    for axis in range(AXES):
        for place in (rules.k - 1, rules.k + 1):
            beside = int64(lines[cell, axis, place])
            if board[beside] == mark and wins(rules, lines, board, beside, mark):
                possible = False
    if shapes is not None and mark == BLACK and renju.is_foul(lines, shapes, board, cell):
        possible = False
    if not possible:
        board[cell] = mark
    return possible

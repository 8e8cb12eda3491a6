"""The arrays that hold a batch of games on the turn machine."""

from typing import NamedTuple

import numpy as np

from grid_envs.support.arrays import Array, Bytes, Floats, Words

NOT_STARTED = -1

PROGRESS = np.dtype(
    [
        ("chance", "u8"),  # Chance's own stream at the start, from which a replay draws the same.
        ("moves", "i8"),  # How many have been made.
        ("start", "i8"),  # `moves` at the caller's first turn, and `NOT_STARTED` until then.
        ("deals", "i4"),  # How many new games the last reset tried.
        ("seat", "i1"),  # The caller's.
        ("winner", "i1"),
        ("waiting", "?"),  # An opponent outside the kernel has to move.
        ("from_board", "?"),  # The first position was a user's, and not the game's own.
    ]
)

RESET = np.dtype(  # It matters only until the caller's first turn, so no state holds it.
    [
        ("opening", "i4"),  # How many random moves the game begins with.
        ("may_repeat", "?"),  # No position was given, so a game that ends too soon is dealt again.
    ],
    align=True,
)

START = np.dtype(
    [
        ("moves_at", "i8"),  # Where its moves begin in `Batch.start_moves`,
        ("length", "i8"),  # and how many. With no chance, its position holds them already.
        ("is_given", "?"),  # Else it stands for an ordinary deal.
        ("from_board", "?"),
    ]
)


class Batch(NamedTuple):
    """A row or entry for each of `n` games."""

    rng_states: Words  # For seats, openings and opponents.
    chances: Words  # For chance.
    progress: Array  # Of `PROGRESS`.
    resets: Array  # Of `RESET`.
    positions: Bytes
    log: Array  # The entries of a `MoveLog`,
    sides: Bytes  # and which of its two sides each game is on.
    potentials: Floats  # (n, players): of the named shaping terms
    paid: Floats  # (n, players): the last step's rewards, for the seats that the caller plays
    earned: Floats  # (n, players): what the rules have paid in this step
    odds: Floats  # (n, outcomes) scratch
    initial_positions: (
        Bytes  # (n, width or 0): the first position of each game that is `from_board`
    )
    first: Bytes  # The position that a game starts from,
    starts: Array  # unless it draws one of these, of `START`.
    start_positions: Bytes
    start_moves: Array  # int16

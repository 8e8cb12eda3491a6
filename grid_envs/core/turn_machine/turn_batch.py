"""The arrays that hold a batch of games on the turn machine."""

from typing import NamedTuple

import numpy as np

from grid_envs.support.arrays import Array, Bytes, Floats, Words

NOT_STARTED = -1
"""`PROGRESS["start"]` while a game is being reset, before the caller has had a turn."""

PROGRESS = np.dtype(
    [
        ("chance", "u8"),  # Chance's RNG state at the start, so that a replay samples the same.
        ("moves", "i8"),  # How many moves have been made.
        ("start", "i8"),  # How many had been made at the caller's first turn, or `NOT_STARTED`.
        ("attempts", "i4"),  # How many new games the last reset began.
        ("seat", "i1"),  # The caller's seat.
        ("winner", "i1"),
        ("waiting", "?"),  # An opponent outside the kernel has to move.
        ("from_board", "?"),  # The first position was a user's board, and not the game's own.
    ]
)
"""How far a game has come. A stored `State` holds these bytes, so their layout is a file format."""

RESET_PLAN = np.dtype(
    [
        ("opening", "i4"),  # How many random moves the game begins with.
        ("may_retry", "?"),  # Whether a game that ends before the caller's turn is begun again.
    ],
    align=True,
)
"""What a reset has to do. It matters only until the caller's first turn, so no `State` holds it."""

START_ENTRY = np.dtype(
    [
        ("moves_offset", "i8"),  # The index of the start's first move in `Batch.start_moves`.
        ("length", "i8"),  # How many moves the start has.
        ("is_given", "?"),  # False stands for an ordinary reset.
        ("from_board", "?"),
    ]
)
"""One entry of the `starts` option."""


class Batch(NamedTuple):
    """All that the step kernel reads and writes for `n` games, beside their `Episodes`."""

    # A row or an entry for each game.
    rng_states: Words  # For seats, openings and opponents.
    chance_rng_states: Words
    progress: Array  # Of `PROGRESS`.
    reset_plans: Array  # Of `RESET_PLAN`.
    positions: Bytes
    potentials: Floats  # (n, players): the potentials of the named shaping terms.
    rewards: Floats  # (n, players): the last step's rewards, for the seats that the caller plays.
    score_gains: Floats  # (n, players): how much each score has risen in this step.
    odds: Floats  # (n, outcomes): scratch space.
    initial_positions: Bytes  # (n, width or 0): where each game that is `from_board` began.

    # The arrays of the `MoveLog`.
    log_entries: Array
    log_sides: Bytes

    # Where new games begin.
    first_position: Bytes  # The game's own start.
    starts: Array  # Of `START_ENTRY`. If there are any, a reset samples one.
    start_positions: Bytes  # In a game with no chance, these come after the start's moves.
    start_moves: Array  # int16

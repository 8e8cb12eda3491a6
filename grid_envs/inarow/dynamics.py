"""What five in a row adds to the search and to AlphaZero's self-play."""

import numpy as np

from grid_envs.core.rules.position import TURN
from grid_envs.inarow.game import InARow
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support.arrays import Bytes


class InARowDynamics(Dynamics[InARow]):
    @property
    def forced_move_for_models(self) -> str:
        """A small network overlooks long runs of fours, which are quick to search for."""
        return "decided_move" if self.options.game.is_five_in_a_row else "forced_move"

    def varied_openings(self, openings: Bytes, rng: np.random.Generator) -> Bytes:
        """Move every other opening to a random place on the board, wrapping round its edges.

        The game's own openings lie in the centre, and teach a network nothing about the edges.
        """
        game = self.options.game
        if not game.is_five_in_a_row or self.options.starts is not None:
            return openings
        boards = self.rulebook.shown(openings)
        for axis, side in enumerate(game.size, start=1):
            shifts = rng.integers(side, size=len(boards))
            shifts[::2] = 0
            for shift in range(1, side):
                boards[shifts == shift] = np.roll(boards[shifts == shift], shift, axis)
        return self.rulebook.from_shown(boards, openings[:, TURN].astype(np.int64))

"""Nim's rules for the simulator. A position is a flat board, then the seat to move."""

import numpy as np

from grid_envs.core.dynamics import Dynamics
from grid_envs.core.turns import SURVIVAL, ending_pay
from tests.nim.rules import take


class NimDynamics(Dynamics):
    def from_engine(self, engine):
        return self.from_boards(engine.boards(), engine.batch.turns)

    def from_boards(self, boards, seats):
        if seats is None or not np.isin(boards, (0, 1)).all():
            raise ValueError("boards must hold 0 and 1, and seats must say who is to move")
        return np.column_stack([boards.reshape(len(boards), -1), seats]).astype(np.int8)

    def play(self, positions, actions):
        after = positions.copy()
        for position, stick in zip(after, actions, strict=True):
            take(position[:-1], self.engine.options.size[1], stick)
        after[:, -1] = 1 - after[:, -1]
        return after

    def pay(self, before, actions, after):
        weights, movers = self.engine.rules["reward_weights"], self.seats(before)
        paid = weights[SURVIVAL] * np.eye(2)[movers]
        for game in np.flatnonzero(self.terminated(after)):
            paid[game] += [ending_pay(weights, 2, movers[game], seat) for seat in range(2)]
        return paid

    def observe(self, positions):
        return positions[:, :-1].copy()

    def masks(self, positions):
        return positions[:, :-1] == 1

    def boards(self, positions):
        return self.observe(positions).reshape(-1, *self.engine.options.size)

    def seats(self, positions):
        return positions[:, -1].astype(np.int64)

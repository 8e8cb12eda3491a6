"""A game that the package knows nothing of. It takes the contract tests like the package's own."""

from dataclasses import dataclass

import numpy as np

import grid_envs
from grid_envs import OVER, Game


@dataclass(frozen=True)
class Nim(Game):
    """Whoever takes the last stick wins."""

    heaps: int = 3
    sticks: int = 5

    SHAPING = ("left",)

    def start(self):
        return np.ones((self.heaps, self.sticks), np.int8)

    def action_count(self):
        return self.heaps * self.sticks

    def legal(self, board, seat, mask):
        for stick in range(board.size):
            mask[stick] = board.flat[stick]

    def play(self, board, seat, action, rewards):
        for stick in range(action % self.sticks, self.sticks):
            board[action // self.sticks, stick] = 0
        if board.any():
            return 1 - seat
        rewards[seat], rewards[1 - seat] = 1, -1
        return OVER

    def left(self, board, seat):
        return board.sum()


grid_envs.register("Nim-v0", Nim)

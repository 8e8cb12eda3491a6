"""Small games that differ in kind from those of the package."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

import grid_envs
from grid_envs import CHANCE, OVER, Game


@dataclass(frozen=True)
class Dig(Game):
    """Each turn takes 1 or 2 steps along a path, or rolls a loaded die for 1 to 3.

    A seat scores the value of the place that it lands on, and moves again from a multiple of 3.
    The start is rolled too.
    """

    players: int = 2
    length: int = 8
    START_CHANCES = 1
    SHAPING = ("lead",)

    def start(self):
        return np.zeros(1, np.int32)

    def action_count(self):
        return 3

    def legal(self, board, seat, mask):
        mask[:] = board[0] < self.length
        mask[1] &= board[0] % 4 != 1

    def play(self, board, seat, action, rewards):
        return CHANCE if action == 2 else self.resolve(board, seat, action, rewards)

    def chance_count(self):
        return 3

    def odds(self, board, seat, odds):
        odds[0], odds[1], odds[2] = 1, 2, 5

    def resolve(self, board, seat, outcome, rewards):
        is_start = board[0] == 0
        board[0] += outcome + 1
        if is_start:
            return 0
        rewards[seat] += board[0] * 7 % 5 / 10
        if board[0] >= self.length:
            return OVER
        return seat if board[0] % 3 == 0 else (seat + 1) % self.players

    def lead(self, board, seat):
        return board[0] / (seat + 2)

    def observation_space(self):
        return spaces.Box(0, 1000, (2,), np.int16)

    def observe(self, board, seat, out):
        out[0], out[1] = board[0], seat


@dataclass(frozen=True)
class Endless(Game):
    """It never ends, and action 1 scores."""

    players = 1

    def start(self):
        return np.zeros(1, np.int64)

    def action_count(self):
        return 2

    def legal(self, board, seat, mask):
        mask[:] = True

    def play(self, board, seat, action, rewards):
        board[0] += 1
        rewards[0] = 1000 * action if board[0] == 1 else 0
        return 0


@dataclass(frozen=True)
class Faulty(Endless):
    """Its third move reads beyond the board."""

    def play(self, board, seat, action, rewards):
        board[0] += 1 + board[board[0] // 2]
        return 0


grid_envs.register("Dig-v0", Dig)
grid_envs.register("Endless-v0", Endless)
grid_envs.register("Faulty-v0", Faulty)

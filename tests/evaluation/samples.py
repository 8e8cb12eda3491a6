"""Small games whose figures can be worked out by hand, and agents for them."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

import grid_envs
from grid_envs import OVER, Game


class Poker(Game):
    """Kuhn's. The board is each seat's card from 1 to 3, the moves made, and each seat's bet."""

    START_CHANCES = 2

    def start(self):
        return np.zeros(5, np.int8)

    def action_count(self):
        return 2

    def chance_count(self):
        return 3

    def odds(self, board, seat, odds):
        for card in range(3):
            odds[card] = card + 1 != board[0]

    def resolve(self, board, seat, outcome, rewards):
        board[1 if board[0] else 0] = outcome + 1
        return 0

    def legal(self, board, seat, mask):
        mask[0] = mask[1] = True

    def play(self, board, seat, action, rewards):
        board[2] += 1
        board[3 + seat] = action
        if board[2] == 1 or action > board[4 - seat]:
            return 1 - seat
        called = action == board[4 - seat]
        winner = (0 if board[0] > board[1] else 1) if called else 1 - seat
        rewards[winner] = 1 + action
        rewards[1 - winner] = -1 - action
        return OVER

    def observation_space(self):
        return spaces.Box(0, 3, (1,), np.float32)

    def observe(self, board, seat, out):
        out[0] = board[seat]


@dataclass(frozen=True)
class Corridor(Game):
    """Action 1 is a step along it, and action 0 stays. Whoever reaches its end wins."""

    length: int = 6
    players: int = 1

    def start(self):
        return np.zeros(1, np.int32)

    def action_count(self):
        return 2

    def legal(self, board, seat, mask):
        mask[0] = mask[1] = True

    def play(self, board, seat, action, rewards):
        board[0] += action
        if board[0] < self.length:
            return (seat + 1) % self.players
        rewards[:] = -1
        rewards[seat] = 1
        return OVER


POKER = "FiguresPoker-v0"
CORRIDOR = "FiguresCorridor-v0"
grid_envs.register(POKER, Poker)
grid_envs.register(CORRIDOR, Corridor)


def first_legal(observations, masks):
    return masks.argmax(1)


def last_legal(observations, masks):
    return masks.shape[1] - 1 - masks[:, ::-1].argmax(1)


def folds_the_lowest(observations, masks):
    """Against `last_legal`, which always bets, it wins half the hands and earns 1/3 a hand."""
    return (observations[:, 0] > 1).astype(int)

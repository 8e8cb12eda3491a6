"""Games that hide something, and the same games with nothing hidden."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

import grid_envs
from grid_envs import CHANCE, OVER, Game


@dataclass(frozen=True)
class Secretive(Game):
    """Two seats take turns to mark a free cell of six. One class, so that it is compiled once.

    The board is the six cells, six cards, how many of those are dealt, and the last move. `deals`
    cards are dealt at the start, and `draws` makes chance deal one after every move from then on.

    :param unseen: What the observation leaves out.
    """

    unseen: str = ""
    deals: int = 0
    draws: int = 6

    @property
    def START_CHANCES(self):
        return self.deals

    def start(self):
        return np.zeros(14, np.int8)

    def action_count(self):
        return 6

    def legal(self, board, seat, mask):
        for cell in range(6):
            mask[cell] = board[cell] == 0

    def play(self, board, seat, action, rewards):
        board[action] = seat + 1
        marks = np.count_nonzero(board[:6])
        if marks == 6:
            rewards[0] = board[board[6]] - 1.5
            return OVER
        if marks >= self.draws and board[12] < 6:
            board[13] = action
            return CHANCE
        return 1 - seat

    def chance_count(self):
        return 6

    def odds(self, board, seat, odds):
        odds[:] = 1
        for place in range(board[12]):
            odds[board[6 + place]] = 0

    def resolve(self, board, seat, outcome, rewards):
        board[6 + board[12]] = outcome
        board[12] += 1
        board[13] = 0
        return np.count_nonzero(board[:6]) % 2

    def observation_space(self):
        return spaces.Box(0, 6, (13,), np.int8)

    def observe(self, board, seat, out):
        if self.unseen == "nothing, but it needs the whole deal" and board[12] < self.deals:
            raise IndexError("the deal is not over")
        if self.unseen == "an ended board" and board[:6].all():
            return
        for place in range(13):
            out[place] = board[place]
        for place in range(6):
            if self.unseen == "the rival's marks" and board[place] != seat + 1:
                out[place] = 0
            if self.unseen == "the cards" or (self.unseen == "card 0" and (place, seat) == (0, 1)):
                out[6 + place] = 0
        if self.unseen == "what waits for chance" and board[13]:
            out[:] = 0


grid_envs.register("Secretive-v0", Secretive)

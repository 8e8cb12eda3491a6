"""Games that hide something, and the same games with nothing hidden."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gymnasium import spaces

import grid_envs
from grid_envs import CHANCE, OVER, Game

UNSEEN = (
    "nothing, but it needs the whole deal",
    "an ended board",
    "the opponent's marks",
    "the cards",
    "card 0",
    "what waits for chance",
)
NEEDS_DEAL, ENDED, MARKS, CARDS, CARD_0, AFTERSTATE = range(len(UNSEEN))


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

    @cached_property
    def hides(self):  # As arrays, the options are data, and no value needs compiling.
        return np.array(UNSEEN) == self.unseen

    @cached_property
    def counts(self):
        return np.array([self.deals, self.draws])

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
        if marks >= self.counts[1] and board[12] < 6:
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
        if self.hides[NEEDS_DEAL] and board[12] < self.counts[0]:
            raise IndexError("the deal is not over")
        if self.hides[ENDED] and board[:6].all():
            return
        for place in range(13):
            out[place] = board[place]
        for place in range(6):
            if self.hides[MARKS] and board[place] != seat + 1:
                out[place] = 0
            if self.hides[CARDS] or (self.hides[CARD_0] and (place, seat) == (0, 1)):
                out[6 + place] = 0
        if self.hides[AFTERSTATE] and board[13]:
            out[:] = 0


grid_envs.register("Secretive-v0", Secretive)

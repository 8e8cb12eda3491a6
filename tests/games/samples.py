"""Games that differ in kind, written as a user would write them. Importing registers them."""

from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

import grid_envs
from grid_envs import CHANCE, OVER, Game


@dataclass(frozen=True)
class Nim(Game):
    """Whoever takes the last stick wins."""

    heaps: int = 3
    sticks: int = 5

    SHAPING = ("left",)

    def start(self):
        return np.full(self.heaps, self.sticks, np.int8)

    def action_count(self):
        return self.heaps * self.sticks

    def legal(self, board, seat, mask):
        for heap in range(self.heaps):
            for left in range(board[heap]):
                mask[heap * self.sticks + left] = True

    def play(self, board, seat, action, rewards):
        board[action // self.sticks] = action % self.sticks
        if board.any():
            return 1 - seat
        rewards[seat], rewards[1 - seat] = 1, -1
        return OVER

    def left(self, board, seat):
        return board.sum()


class Kalah(Game):
    """A seat may move twice, the board is a ring, and each seed that is stored scores 1."""

    def start(self):
        return np.array([0, 4, 4, 4, 4, 4, 4] * 2, np.int16)

    def action_count(self):
        return 14

    def legal(self, board, seat, mask):
        for pit in range(7 * seat + 1, 7 * seat + 7):
            mask[pit] = board[pit] > 0

    def play(self, board, seat, action, rewards):
        store, pit = 7 - 7 * seat, action
        rewards[0], rewards[1] = -board[7], -board[0]
        seeds, board[pit] = board[pit], 0
        for _ in range(seeds):
            pit = (pit + 1 + ((pit + 1) % 14 == 7 * seat)) % 14
            board[pit] += 1
        if pit % 7 and pit // 7 == seat and board[pit] == 1 and board[14 - pit]:
            board[store] += 1 + board[14 - pit]
            board[pit] = board[14 - pit] = 0
        rewards[0] += board[7]
        rewards[1] += board[0]
        first, second = board[1:7].sum(), board[8:].sum()
        if first and second:
            return seat if pit == store else 1 - seat
        rewards[0] += first
        rewards[1] += second
        return OVER

    def text(self, board):
        return f"{board[:7:-1]} {board[0]}\n{board[1:7]} {board[7]}"


@dataclass(frozen=True)
class Pig(Game):
    """Dice, for three. The board is each seat's points, those of this turn, and the last roll."""

    players: int = 3
    goal: int = 12

    def start(self):
        return np.zeros(self.players + 2, np.int32)

    def action_count(self):
        return 2

    def action_name(self, action):
        return ("roll", "hold")[action]

    def legal(self, board, seat, mask):
        mask[0], mask[1] = board[seat] + board[-2] < self.goal, True

    def play(self, board, seat, action, rewards):
        if action == 0:
            return CHANCE
        board[seat] += board[-2]
        if board[seat] < self.goal:
            return self.pass_on(board, seat)
        for other in range(self.players):
            rewards[other] = 1 if other == seat else -1 / (self.players - 1)
        return OVER

    def chance_count(self):
        return 6

    def odds(self, board, seat, odds):
        for face in range(6):
            odds[face] = 1

    def resolve(self, board, seat, outcome, rewards):
        board[-1] = outcome + 1
        board[-2] += outcome + 1
        return seat if outcome else self.pass_on(board, seat)

    def pass_on(self, board, seat):
        board[-2] = 0
        return (seat + 1) % self.players


class Catch(Game):
    """One player with a score, a random start, and a board that is shown in another form."""

    players = 1
    START_CHANCES = 1

    def start(self):
        return np.array([0, 0, 2], np.uint8)  # The ball's row and column, and the paddle's column.

    def action_count(self):
        return 3

    def legal(self, board, seat, mask):
        mask[0] = mask[1] = mask[2] = True

    def play(self, board, seat, action, rewards):
        board[0] += 1
        board[2] = min(max(np.int64(board[2]) + action - 1, 0), 4)
        if board[0] < 9:
            return 0
        rewards[0] = 1 if board[1] == board[2] else -1
        return OVER

    def chance_count(self):
        return 5

    def odds(self, board, seat, odds):
        for col in range(5):
            odds[col] = 1

    def resolve(self, board, seat, outcome, rewards):
        board[1] = outcome
        return 0

    def observation_space(self):
        return spaces.Box(0, 1, (10, 5), np.float64)

    def observe(self, board, seat, out):
        out[board[0], board[1]] = out[9, board[2]] = 1

    def shown(self, board):
        grid = np.zeros((10, 5), np.int8)
        grid[board[0], board[1]] = 1
        grid[9, board[2]] += 2
        return grid

    def load(self, shown):
        return np.array([*np.argwhere(shown & 1)[0], (shown[9] & 2).argmax()], np.uint8)


SAMPLE_IDS = [f"{game.__name__}-v0" for game in (Nim, Kalah, Pig, Catch)]
for env_id, game in zip(SAMPLE_IDS, (Nim, Kalah, Pig, Catch), strict=True):
    grid_envs.register(env_id, game)

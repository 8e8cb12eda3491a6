"""A game in a notebook's cell, which tests edit and run again."""

import textwrap

from grid_envs.core.envs.factory import make_options

CELL = textwrap.dedent("""
    from dataclasses import dataclass
    import numpy as np, grid_envs
    from grid_envs import CHANCE, OVER, Game

    @dataclass(frozen=True)
    class Take(Game):
        sticks: int = 5
        PRIZE, MOST, LUCK, SCALE = map(float, (1, 2, 3, 1))  # Floats need no compiling.

        def start(self):
            return np.array([self.sticks], np.int8)

        def action_count(self):
            return 3

        def chance_count(self):
            return 2

        def legal(self, board, seat, mask):
            mask[: min(board[0], int(self.MOST))] = True

        def play(self, board, seat, action, rewards):
            board[0] -= action + 1
            if board[0]:
                return CHANCE
            rewards[seat], rewards[1 - seat] = self.PRIZE, -self.PRIZE
            return OVER

        def odds(self, board, seat, odds):
            odds[0], odds[1] = 1, self.LUCK

        def resolve(self, board, seat, outcome, rewards):
            return 1 - seat if outcome else seat

        def observe(self, board, seat, out):
            out[0] = board[0] * self.SCALE

    grid_envs.register("Take-v0", Take)
""")
MISERE = "1, 2, 3, 1", "-1, 2, 3, 1"
EDITS = {
    "rewards": MISERE,
    "legal": ("1, 2, 3, 1", "1, 3, 3, 1"),
    "odds": ("1, 2, 3, 1", "1, 2, 4, 1"),
    "observe": ("1, 2, 3, 1", "1, 2, 3, 2"),
    "play": ("return CHANCE", "return 1 - seat"),
}


def run_cell(old="", new=""):
    assert old in CELL
    exec(CELL.replace(old, new), {"__name__": "__main__"})
    return make_options("Take-v0")

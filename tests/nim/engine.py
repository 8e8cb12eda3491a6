"""A batch of games of Nim."""

import numpy as np
from gymnasium import spaces

from grid_envs.core import episode
from grid_envs.core.engine import rule_struct
from grid_envs.core.symmetry import Symmetry
from grid_envs.core.turns import NOBODY, TURN_FIELDS, TurnEngine
from tests.nim import step
from tests.nim.options import NimOptions
from tests.nim.rules import first_board
from tests.nim.scene import Scene


class NimEngine(TurnEngine[NimOptions]):
    OPTIONS, KERNEL = NimOptions, step.run
    START_OPTION = "board"
    FLAGS, COUNTS = episode.COMMON_FLAGS, 2
    SAVED = step.Batch._fields

    def __init__(self, options, count=1, threads=1):
        super().__init__(options, count, threads)
        self.action_count = options.cells
        self.rules = rule_struct(options, TURN_FIELDS, **options.turn_rules())
        self.table = first_board(*options.size)
        self.batch = step.Batch(
            streams=self.streams,
            boards=np.zeros((count, options.cells), np.int8),
            moves=np.zeros((count, options.cells), np.int64),
            counts=np.zeros(count, np.int64),
            turns=np.zeros(count, np.int64),
            seats=np.zeros(count, np.int64),
            winners=np.zeros(count, np.int64),
            waiting=np.zeros(count, np.bool_),
        )
        self._seat_opponents(options)

    def box(self, observation):
        return spaces.Box(0, 1, self.options.size, np.int8)

    @staticmethod
    def info(mask, flags, counts):
        seat, winner = counts[step.SEAT], counts[step.WINNER]
        illegal = flags[episode.ILLEGAL]
        return {"action_mask": mask, "seat": seat, "winner": winner, "illegal": illegal}

    def masks(self, games):
        return self.batch.boards[games] | self.episodes.terminated[games, None]

    def boards(self):
        return self.batch.boards.reshape(-1, *self.options.size).copy()

    def view(self, game, seat):
        return self.boards()[game]

    def symmetries(self):
        cells = np.arange(self.options.cells)
        return [Symmetry(cells.reshape(self.options.size), cells)]

    def why_illegal(self, game, action):
        return "that stick is gone"

    def scene(self, game):
        winner, turn = self.batch.winners[game], self.batch.turns[game]
        status = f"Seat {turn} to move" if winner == NOBODY else f"Seat {winner} wins"
        return Scene(self.boards()[game], status)

"""Perfect Nim."""

import numpy as np

from grid_envs.agents import Agent
from tests.nim.options import NimOptions


class PerfectAgent(Agent):
    """Leaves heaps whose sizes XOR to zero if it can, and else takes one stick."""

    PLAYS = NimOptions

    def choose(self, engine, games, seeds):
        heaps = engine.boards()[games].sum(2)
        wanted = heaps ^ np.bitwise_xor.reduce(heaps, 1, keepdims=True)
        left = np.where((wanted < heaps).any(1, keepdims=True), wanted, heaps - 1)
        heap = ((left >= 0) & (left < heaps)).argmax(1)
        return heap * engine.options.size[1] + left[np.arange(len(games)), heap]

"""How 2048's simulator differs from that of any game."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from grid_envs.core.rules.options import Options
from grid_envs.core.rules.position import PHASE, TO_RESOLVE
from grid_envs.game2048.game import Game2048
from grid_envs.planning.dynamics import Dynamics
from grid_envs.support.arrays import Array, Bytes, Floats, Ints


class Dynamics2048(Dynamics[Game2048]):
    """A tile spawns after every move, so any board serves as a position and as an afterstate."""

    UNSUPPORTED_OPTIONS: ClassVar = {**Dynamics.UNSUPPORTED_OPTIONS, "undo": False}

    @staticmethod
    def goals_switched_off(trained: Options[Game2048]) -> Mapping[str, object]:
        # A target cuts off all later rewards, so a search would avoid it unless a win is rewarded.
        return {} if "win" in trained.reward_terms.named else {"target": None}

    def step(self, before: Bytes, actions: Ints) -> tuple[Bytes, Floats]:
        after, rewards = super().step(before, actions)
        boards = self.rulebook.fields(after)["board"]
        seats = np.zeros_like(actions)
        return self.rulebook.positions(boards, seats), rewards

    @property
    def chance_gives_rewards(self) -> bool:
        by_spawn = self.options.reward_terms.named.keys() & {"new_max_tile", "loss"}
        return bool(by_spawn or self.options.shaping)

    def game_info(self, fields: Array) -> dict[str, Array]:
        return self.options.game.info(fields["board"])

    def chance_odds(self, afterstates: Bytes) -> tuple[Bytes, Floats]:
        tiles = self.rulebook.fields(afterstates)["board"][:, : self.rulebook.outcomes // 2]
        full = np.flatnonzero(tiles.all(1))
        if len(full):
            raise ValueError(f"state {full[0]} is no afterstate: chance can do nothing in it")
        chance_nodes = afterstates.copy()
        chance_nodes[:, PHASE] = TO_RESOLVE
        return super().chance_odds(chance_nodes)

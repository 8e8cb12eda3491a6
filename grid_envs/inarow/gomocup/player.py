"""An agent made ready for one board and rule, so that a move's clock runs only for its thinking."""

from typing import Protocol, cast

import numpy as np

from grid_envs.core.envs.factory import make_env
from grid_envs.core.players.agent import Agent
from grid_envs.inarow.env import InARowEnv
from grid_envs.registry import make_agent
from grid_envs.support.arrays import Bytes

_REHEARSED_MOVES = [0, 1]
_REHEARSED_SECONDS = 0.01


class _Clocked(Protocol):
    """An agent whose `follows_clock` is true."""

    seconds: float | None


class Player:
    """An agent and its env. Making one raises `ValueError` if the agent can't play this game."""

    def __init__(self, agent: str, size: tuple[int, int], rule: str, seed: int | None) -> None:
        self._env = cast(InARowEnv, make_env("Gomoku-v0", size=size, rule=rule, opponent=None))
        self._agent: Agent = make_agent(agent, self._env)
        self._follows_clock = self._agent.follows_clock()
        self._rehearse()
        self._agent.seed(seed)

    def reply(self, moves: list[int], seconds: float | None) -> int:
        """The agent's move after `moves`, which need not be in the order of play."""
        try:
            self._env.reset(options={"moves": moves})
        except ValueError as refusal:
            if len(set(moves)) < len(moves):  # Two stones share a cell, so no order is legal.
                raise
            # In the given order, an overline may have been built by way of an exact five.
            try:
                self._env.reset(options={"board": self._board(moves)})
            except ValueError:
                raise refusal from None
        return self._act(seconds)

    def close(self) -> None:
        self._agent.close()

    def _board(self, moves: list[int]) -> Bytes:
        board = np.zeros(self._env.engine.game.size, np.int8)
        for seat in range(2):
            board.flat[moves[seat::2]] = seat + 1
        return board

    def _rehearse(self) -> None:
        """Go through all that `reply` does once, which compiles or loads its kernels."""
        self._env.reset(options={"moves": _REHEARSED_MOVES})
        for _ in range(2):  # The second search may go on from the first one's tree.
            self._env.step(self._act(_REHEARSED_SECONDS))
        self._env.reset(options={"board": self._board(_REHEARSED_MOVES)})

    def _act(self, seconds: float | None) -> int:
        if self._follows_clock:
            cast(_Clocked, self._agent).seconds = seconds
        return int(self._agent.act(self._env))

"""The PettingZoo AEC form of the games."""

from typing import Any

import numpy as np
from gymnasium import spaces

from grid_envs.core.making import make_env
from grid_envs.errors import needs_extra
from grid_envs.inarow.env import InARowEnv
from grid_envs.inarow.family import IN_A_ROW
from grid_envs.registry import preset

with needs_extra("multiagent"):
    from pettingzoo import AECEnv

__all__ = ["env"]


def env(id: str, **options: Any) -> "TurnEnv":
    """Make a game with agents `player_0`, `player_1`, ..., who move in that order.

    It takes the options of `gym.make`. Given an `opponent`, only the learner's seat is an agent.
    """
    return TurnEnv(id, options)


class TurnEnv(AECEnv):  # type: ignore[misc]
    """Drives the single env, `game`, and gives each seat its own view and reward."""

    def __init__(self, env_id: str, options: dict[str, Any]) -> None:
        super().__init__()
        defaults = {"opponent": None} if preset(env_id).family == IN_A_ROW else {}
        # Observations always hold the mask here, whatever `mask_in_observation` says.
        self.game = make_env(env_id, **defaults | options)
        engine = self.game.engine
        self.metadata = self.game.metadata | {"name": env_id, "is_parallelizable": False}
        self.render_mode = self.game.render_mode
        self._players = getattr(engine.options, "players", 1)
        self.possible_agents = [f"player_{seat}" for seat in range(self._players)]
        self._seats = {agent: seat for seat, agent in enumerate(self.possible_agents)}
        self.observation_spaces = {
            agent: engine.observation_space(with_mask=True) for agent in self.possible_agents
        }
        self.action_spaces = {
            agent: spaces.Discrete(engine.action_count) for agent in self.possible_agents
        }
        self.agents: list[str] = []

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        space: spaces.Space[Any] = self.observation_spaces[agent]
        return space

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        # PettingZoo expects options that a game doesn't know to be ignored.
        key = self.game.engine.START_OPTION
        start = {key: options[key]} if options and key in options else None
        observation, info = self.game.reset(seed=seed, options=start)
        self._shared = getattr(self.game.engine.options, "opponent", "") is None
        seat = info.get("seat", 0)
        self.agents = list(self.possible_agents) if self._shared else [self.possible_agents[seat]]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._take_in(observation, False, False, info)

    def step(self, action: Any) -> None:
        self.game.require_reset("step")
        mover = self.agent_selection
        if not self.agents:
            self.game.step(action)  # Raises: the episode is over.
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        engine = self.game.engine
        others = [] if engine.options.shaping is None else self._others(mover)
        before = [engine.potentials(seat) for _, seat in others]
        observation, reward, terminated, truncated, info = self.game.step(action)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        if terminated and self._shared:
            rewards = [engine.bystander_reward(0, seat) for seat in range(self._players)]
            self.rewards = dict(zip(self.agents, rewards, strict=True))
        self.rewards[mover] = reward
        for (agent, seat), potential in zip(others, before, strict=True):
            self.rewards[agent] += engine.shaped(potential, seat).item()
        self._cumulative_rewards[mover] = 0.0
        self._accumulate_rewards()
        self._take_in(observation, terminated, truncated, info)

    def observe(self, agent: str) -> dict[str, Any]:
        """An agent that is not to move has an empty mask, until the game has terminated."""
        self.game.require_reset("observe")
        if agent == self._viewer:
            return {"observation": self._board.copy(), "action_mask": self._mask.copy()}
        game = self.game
        board = game.engine.view(0, self._seats[agent]) if isinstance(game, InARowEnv) else None
        return {"observation": board, "action_mask": np.full_like(self._mask, self._terminated)}

    def state(self) -> Any:
        return self.game.board

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()

    def _others(self, mover: str) -> list[tuple[str, Any]]:
        return [(agent, np.array([self._seats[agent]])) for agent in self.agents if agent != mover]

    def _take_in(self, seen: Any, terminated: bool, truncated: bool, info: dict[str, Any]) -> None:
        self._board = seen["observation"] if isinstance(seen, dict) else seen
        self._mask, self._terminated = info.pop("action_mask"), terminated
        self.agent_selection = self._viewer = self.possible_agents[info.pop("seat", 0)]
        self.terminations = dict.fromkeys(self.agents, terminated)
        self.truncations = dict.fromkeys(self.agents, truncated)
        self.infos = {agent: dict(info) for agent in self.agents}

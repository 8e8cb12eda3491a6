"""The games as PettingZoo AEC environments."""

import functools
from typing import Any, ClassVar, cast

import numpy as np
from gymnasium import spaces

from grid_envs.core.batch.engine import Observation
from grid_envs.core.batch.reset_options import known_options
from grid_envs.core.envs.factory import make_env
from grid_envs.core.rules.game import Game
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.errors import needs_extra
from grid_envs.pickling import Stored
from grid_envs.support import checks
from grid_envs.support.arrays import Array

with needs_extra("multiagent"):
    from pettingzoo import AECEnv

__all__ = ["env"]


def env(id: str, **options: object) -> "GridAECEnv":
    """Make a game with agents `player_0`, `player_1`, ..., one for each seat.

    It takes the options of `gym.make`. Given an `opponent`, only the learner's seat is an agent.
    Named rewards and shaping apply to every agent, and a reward function to the agent that moved.
    """
    return GridAECEnv(id, options)


def _agent(seat: int) -> str:
    return f"player_{seat}"


class GridAECEnv(Stored, AECEnv):  # type: ignore[misc]
    """Drives a single env, and gives each seat its own view and reward."""

    # The attributes that PettingZoo documents are stored under their own names.
    STORED: ClassVar = {
        "game": "single_env",
        "last_board": "_board",
        "last_mask": "_mask",
        "last_viewer": "_viewer",
        "terminated": "_terminated",
        "cumulative_rewards": "_cumulative_rewards",
        "skip_agent_selection": "_skip_agent_selection",
    }
    NOT_STORED = ("_seats",)

    def __init__(self, env_id: str, options: dict[str, Any]) -> None:
        super().__init__()
        self.single_env = make_env(env_id, **{"opponent": None} | options)
        self.metadata = self.single_env.metadata | {"name": env_id, "is_parallelizable": False}
        self.render_mode = self.single_env.render_mode
        self.observation_spaces: dict[str, spaces.Space[Observation]] = {}
        self.action_spaces: dict[str, spaces.Space[np.int64]] = {}
        self._find_agents()
        self.agents: list[str] = []

    @functools.cached_property
    def state_space(self) -> spaces.Box:
        """The space of `state()`."""
        space: spaces.Box = self.single_env.engine.game.shown_space()
        return space

    @functools.cached_property
    def _seats(self) -> dict[str, int]:
        """The seat of each agent's name."""
        return {_agent(seat): seat for seat in range(self.single_env.engine.options.players)}

    def observation_space(self, agent: str) -> spaces.Space[Observation]:
        """A dict of `observation` and `action_mask`, whatever `mask_in_observation` says."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[np.int64]:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        """Start a game. As PettingZoo expects, options that it doesn't know are ignored."""
        start = known_options(options or {}, self.single_env.engine.start_depths)
        observation, info = self.single_env.reset(seed=seed, options=start or None)
        self._find_agents()
        has_opponents = self.single_env.engine.options.opponent is not None
        self.agents = [self._to_move()] if has_opponents else list(self.possible_agents)
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._skip_agent_selection = None
        self._store_step(observation, False, False, info)

    def step(self, action: object) -> None:
        """Play the selected agent's action, which is None once its game is over."""
        self.single_env.require_reset("step")
        mover = self.agent_selection
        if not self.agents:
            self.single_env.step(action)  # This raises the error that the episode is over.
        if self.terminations[mover] or self.truncations[mover]:
            self._was_dead_step(action)
            return
        observation, reward, terminated, truncated, info = self.single_env.step(action)
        seat_rewards = self.single_env.engine.seat_rewards[0].tolist()
        self.rewards = {agent: seat_rewards[self._seats[agent]] for agent in self.agents}
        self.rewards[mover] = reward
        self._cumulative_rewards[mover] = 0.0
        self._accumulate_rewards()
        self._store_step(observation, terminated, truncated, info)

    def observe(self, agent: str) -> dict[str, Array]:
        """An agent that is not to move has an empty mask, until the game has terminated."""
        self.single_env.require_reset("observe")
        if agent == self._viewer:
            return {"observation": self._board.copy(), "action_mask": self._mask.copy()}
        seat = self._seats[checks.choice("agent", agent, self._seats)]
        # Only a game with several seats gets here, and each of those runs on the turn machine.
        engine = cast(TurnEngine[Game], self.single_env.engine)
        board = engine.view(engine.every_game, np.full(1, seat))[0]
        return {"observation": board, "action_mask": np.full_like(self._mask, self._terminated)}

    def state(self) -> Array:
        """The board, the same for every agent."""
        return self.single_env.board

    def action_name(self, action: int) -> str:
        """An action as a player would write it, such as `"left"` or `"H8"`."""
        return self.single_env.action_name(action)

    def parse_action(self, text: str) -> int:
        """The action that a player's text names, legal or not. Other text is a `ValueError`."""
        return self.single_env.parse_action(text)

    def render(self) -> object:
        return self.single_env.render()

    def close(self) -> None:
        self.single_env.close()

    def _find_agents(self) -> None:
        """Every seat can be an agent, unless there are opponents and the caller's seat is fixed."""
        engine = self.single_env.engine
        seat = engine.options.seat
        self.possible_agents = list(self._seats)
        if engine.options.opponent is not None and isinstance(seat, int):
            self.possible_agents = [_agent(seat)]
        for agent in self.possible_agents:
            if agent not in self.action_spaces:
                self.observation_spaces[agent] = engine.observation_space(with_mask=True)
                self.action_spaces[agent] = spaces.Discrete(engine.action_count)

    def _to_move(self) -> str:
        return _agent(self.single_env.engine.seats().item())

    def _store_step(
        self, observation: Observation, terminated: bool, truncated: bool, info: dict[str, Any]
    ) -> None:
        """Keep what the single env returned, for `observe` and in PettingZoo's attributes."""
        self._board = observation["observation"] if isinstance(observation, dict) else observation
        self._mask: Array = info.pop("action_mask")
        self._terminated = terminated
        info = {key: value for key, value in info.items() if key not in ("seat", "rewards")}
        self._viewer = self._to_move()  # The agent whose view `_board` is.
        self.agent_selection = self._viewer
        self.terminations = dict.fromkeys(self.agents, terminated)
        self.truncations = dict.fromkeys(self.agents, truncated)
        self.infos = {agent: dict(info) for agent in self.agents}

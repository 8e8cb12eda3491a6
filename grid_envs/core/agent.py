"""The one interface of everything that chooses moves: agents, and an env's opponents."""

import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, ClassVar, Self

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded

from grid_envs.core.actions import checked_actions
from grid_envs.core.consent import consenting
from grid_envs.core.engine import Engine
from grid_envs.core.env import GridEnv
from grid_envs.core.game import NO_MOVE, Game
from grid_envs.core.options import Options, is_model
from grid_envs.core.streams import draw_each, fresh_streams, pick_each, seeded_streams
from grid_envs.errors import OpponentError
from grid_envs.registry import agent_entry_points, make_agent
from grid_envs.support import checks
from grid_envs.support.arrays import Bools, Ints, Words

Policy = Callable[[Any, Bools], Any]
"""`policy(observations, masks) -> actions`, over a batch."""


def agent_streams(seeds: list[int]) -> Words:
    """Streams for agents. An env with the same seed has another, so no spawn is foretold."""
    streams = seeded_streams([checks.integer("seed", seed, 0) for seed in seeds])
    return streams ^ np.uint64(0xA5A5A5A5A5A5A5A5)


class Agent(ABC):
    """Chooses legal moves. In a game for several players, it also serves as an `opponent=`."""

    PLAYS: ClassVar[type] = Game  # The class of the games that it plays.
    RUNS_CODE: ClassVar[bool] = False  # Whether its settings can name a program or model file.
    TEXT_SETTING: ClassVar[str | None] = None  # The setting that takes all after `name:` as it is.

    def __init__(self, seed: int | None = None) -> None:
        self.seed(seed)

    def seed(self, seed: int | None) -> None:
        """Restart the agent's own random stream, which `act` draws from."""
        self._stream = fresh_streams(1) if seed is None else agent_streams([seed])

    def act(self, env: gym.Env[Any, Any]) -> int:
        """Return a legal action for a single env, wrapped or not, and leave the env as it is."""
        game = env.unwrapped
        if not isinstance(game, GridEnv):
            raise TypeError(f"act() takes a single grid_envs environment, not {game}")
        game.require_reset("an agent")
        if game.engine.over()[0]:
            raise ResetNeeded("the episode is over: there is no move to choose")
        self.check(game.engine)
        only = np.zeros(1, np.int64)
        return int(self.choose(game.engine, only, draw_each(self._stream, only))[0])

    @abstractmethod
    def choose(self, engine: Any, games: Ints, seeds: Words) -> Ints:
        """Return a legal action for each of the engine's `games`, none of which is over.

        All chance comes from `seeds`, one word per game, which the agent may overwrite.
        It never reads `engine.streams`.
        """

    def answer(self, engine: Any, games: Ints, seeds: Words) -> object:
        """Like `choose`, for a caller that deals with an illegal answer by itself."""
        return self.choose(engine, games, seeds)

    def check(self, engine: Any) -> None:
        """Raise `ValueError` if the agent can't play this engine's game."""
        if not isinstance(engine.game, self.PLAYS):
            raise ValueError(f"this {type(self).__name__} is for another family of games")

    def close(self) -> None:  # noqa: B027 (most agents hold nothing)
        """Release what the agent holds, such as a process."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class RandomAgent(Agent):
    """Plays uniformly among the legal actions."""

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        actions = np.empty(len(games), np.int64)
        pick_each(engine.masks(games), seeds, actions)
        return actions


class RulesAgent(Agent):
    """Plays by one of the methods that a game's `OPPONENTS` names."""

    def __init__(self, method: str) -> None:
        super().__init__()
        self.method = method

    def choose(self, engine: Any, games: Ints, seeds: Words) -> Ints:
        is_ready = self.method in engine.game.use.opponents
        book = engine.rulebook if is_ready else engine.rulebook_for(opponent=self.method)
        actions = book.suggestions(self.method, engine.positions(games, book), seeds)
        return np.where(actions == NO_MOVE, RandomAgent().choose(engine, games, seeds), actions)

    def check(self, engine: Any) -> None:
        if self.method not in engine.game.OPPONENTS:
            raise ValueError(f"this {self.method!r} agent is for another family of games")


class CallableAgent(Agent):
    """A user's `policy(observations, masks) -> actions`, with its answers checked."""

    def __init__(self, policy: Policy, role: str = "the agent") -> None:
        super().__init__()
        self.policy = policy
        self.role = role

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        return checked_reply(self.role, self.answer(engine, games, seeds), engine, games)

    def answer(self, engine: Engine[Any], games: Ints, seeds: Words) -> object:
        planes, masks = engine.observe(games)
        observations = engine.observations(planes.reshape(len(games), -1), masks)
        return self.policy(observations, masks.astype(np.bool_))


def agent_class(options: Options[Any], name: str) -> type[Agent]:
    """One of the named agents of a game."""
    found: type[Agent] = pkgutil.resolve_name(agent_entry_points(options.family)[name])
    return found


def as_opponent(entry: object, engine: Engine[Any]) -> Agent:
    """The agent for one entry of the `opponent` option."""
    if callable(entry) and not (is_model(entry) or isinstance(entry, Agent)):
        return CallableAgent(entry, "the opponent")
    with consenting(*engine.allowed):
        agent: Agent = make_agent(entry, engine)
    return agent


def owned(agent: Agent, source: object, built: ExitStack) -> Agent:
    """Have `built` close an agent, unless the caller gave it ready-made as the `source`."""
    return agent if agent is source else built.enter_context(agent)


def checked_reply(role: str, answer: object, engine: Engine[Any], games: Ints) -> Ints:
    """Return someone's answer as legal actions, or raise `OpponentError`."""
    try:
        actions = checked_actions(answer, len(games), engine.action_count)
    except (TypeError, ValueError) as error:
        raise OpponentError(f"{role} gave no valid move: {error}") from error
    legal = engine.masks(games)[np.arange(len(games)), actions]
    if not legal.all():
        game, action = int(games[legal.argmin()]), int(actions[legal.argmin()])
        reason = engine.why_illegal(game, action)
        raise OpponentError(f"{role} chose illegal action {action}: {reason}")
    return actions

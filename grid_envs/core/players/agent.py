"""The one interface of everything that chooses moves: agents, and an env's opponents."""

import math
import os
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from gymnasium.error import ResetNeeded

from grid_envs.core.batch.action_checks import checked_actions
from grid_envs.core.batch.engine import Engine, Observation
from grid_envs.core.envs.env import GridEnv, innermost
from grid_envs.core.players.evaluator import checked, is_pair, legal_logits
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.game import NO_MOVE, Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import (
    fresh_rng_states,
    pick_each,
    random_bits_many,
    seeded_rng_states,
)
from grid_envs.errors import OpponentError
from grid_envs.pickling import Stored
from grid_envs.registry import agent_entry_points, make_agent
from grid_envs.support import checks
from grid_envs.support.arrays import Bools, Ints, Words
from grid_envs.support.model_kinds import is_sb3_or_torch_model

Policy = Callable[[Observation, Bools], object]
"""`policy(observations, masks) -> actions`, over a batch."""


class MoveStats(NamedTuple):
    """What an agent knows about one move. `planning.Analysis` says what the fields mean."""

    action: int
    prior: float = math.nan
    visits: int = 0
    value: float = math.nan
    proven: bool = False
    line: Sequence[int] = ()


def agent_rng_states(seeds: list[int]) -> Words:
    """Return RNG states whose samples are independent of an env's under the same seeds."""
    rng_states = seeded_rng_states([checks.integer("seed", seed, 0) for seed in seeds])
    return rng_states ^ np.uint64(0xA5A5A5A5A5A5A5A5)


class Agent(Stored, ABC):
    """Chooses legal moves. In a game for several players, it also serves as an `opponent=`."""

    # Some methods take an `engine` of any type, since a family's agent narrows it to its engine.
    # `rng_state` and `may_differ` are pickled as they are, like a user's own attributes.

    PLAYS: ClassVar[type] = Game  # The class of the games that the agent plays.
    RUNS_CODE: ClassVar[bool] = False  # Whether the settings can name a program or model file.
    TEXT_SETTING: ClassVar[str | None] = None  # The setting that takes all the text after `name:`.

    may_differ: frozenset[str] = frozenset()  # What may differ from its model's training.

    def __init__(self, seed: int | None = None) -> None:
        self.seed(seed)

    def seed(self, seed: int | None) -> None:
        """Seed the agent's own RNG, from which `act` samples."""
        self.rng_state = fresh_rng_states(1) if seed is None else agent_rng_states([seed])

    def act(self, env: object) -> Any:
        """Return a legal action, and leave the env as it is. Any kind of env or wrapper serves.

        A vector or SB3 env gets an array, with 0 for a game that is over and waits for its reset.
        """
        inner = innermost(env)
        engine = inner.engine
        is_single = isinstance(inner, GridEnv)
        inner.require_reset("an agent")
        games = engine.every_game[~engine.over()]
        if is_single and not len(games):
            raise ResetNeeded("the episode is over: there is no move to choose")
        with permitting(may_differ=self.may_differ):
            self.check(engine)
        actions = np.zeros(engine.count, np.int64)
        if len(games):
            seeds = self.sample_seeds(engine.count)
            actions[games] = self.choose(engine, games, seeds[games])
        return int(actions[0]) if is_single else actions

    def sample_seeds(self, count: int) -> Words:
        """Return a 64-bit seed for each of `count` games, from the agent's own RNG."""
        seeds: Words = random_bits_many(self.rng_state, count)[0]
        return seeds

    @abstractmethod
    def choose(self, engine: Any, games: Ints, seeds: Words) -> Ints:
        """Return a legal action for each of the engine's `games`, none of which is over.

        All randomness must come from `seeds`, which has 64 random bits for each game and may be
        overwritten. An agent never reads `engine.rng_states`.
        """

    def answer(self, engine: Any, games: Ints, seeds: Words) -> object:
        """Like `choose`, for a caller that checks the actions by itself."""
        return self.choose(engine, games, seeds)

    def assess(self, engine: Any, seeds: Words, also: int | None = None) -> list[MoveStats]:
        """Return what the agent knows of the moves in an engine's only game, best first.

        :param also: A move that needs a value, even if the agent would not look into it.
        """
        return [MoveStats(int(self.choose(engine, engine.every_game, seeds)[0]))]

    def check(self, engine: Any) -> None:
        """Raise `ValueError` if the agent can't play this engine's game."""
        if not isinstance(engine.game, self.PLAYS):
            raise ValueError(f"this {type(self).__name__} is for another family of games")

    def memory(self, engine: Engine[Game]) -> object:
        """Return what the agent carries from move to move in an engine's games, as plain data.

        An env's state holds each opponent's memory, so that a copy of the env plays the same.
        """
        return None

    def set_memory(self, engine: Engine[Game], memory: object) -> None:
        """Restore a `memory`. None, or the memory of another agent or game, clears the agent's."""

    def follows_clock(self) -> bool:
        """Whether the agent has no budget of its own, so that a clock may set its `seconds`."""
        return False

    def close(self) -> None:
        """Release what the agent holds, such as a process."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


class RandomAgent(Agent):
    """Plays uniformly among the legal actions."""

    def choose(self, engine: Engine[Game], games: Ints, seeds: Words) -> Ints:
        actions = np.empty(len(games), np.int64)
        pick_each(engine.masks(games), seeds, actions)
        return actions


class RulesAgent(Agent):
    """Plays by one of the methods that a game's `OPPONENTS` names."""

    STORED: ClassVar = {"method": "method"}

    def __init__(self, method: str) -> None:
        super().__init__()
        self.method = method

    def choose(self, engine: Any, games: Ints, seeds: Words) -> Ints:
        if self.method in engine.game.use.opponents:
            rulebook = engine.rulebook
        else:
            rulebook = engine.rulebook_for(opponent=self.method)
        actions = rulebook.suggestions(self.method, engine.positions(games, rulebook), seeds)
        random_actions = RandomAgent().choose(engine, games, seeds)
        return np.where(actions == NO_MOVE, random_actions, actions)

    def check(self, engine: Engine[Game]) -> None:
        if self.method not in engine.game.OPPONENTS:
            raise ValueError(f"this {self.method!r} agent is for another family of games")


class CallableAgent(Agent):
    """A user's function from observations and masks to actions, or to logits and values."""

    STORED: ClassVar = {"policy": "policy", "role": "role"}

    def __init__(self, policy: Policy, role: str = "the agent") -> None:
        super().__init__()
        self.policy = policy
        self.role = role

    def choose(self, engine: Engine[Game], games: Ints, seeds: Words) -> Ints:
        return checked_reply(self.role, self.answer(engine, games, seeds), engine, games)

    def answer(self, engine: Engine[Game], games: Ints, seeds: Words) -> object:
        answer = self.call(engine, games)
        if not is_pair(answer):
            return answer
        masks = engine.masks(games)
        logits, _ = checked(answer, masks.shape, engine.options.players)
        return legal_logits(logits, masks).argmax(1)

    def call(self, engine: Engine[Game], games: Ints) -> object:
        planes, masks = engine.observe(games)
        observations = engine.observations(planes.reshape(len(games), -1), masks)
        return self.policy(observations, masks.astype(np.bool_))


def agent_class(options: Options[Game], name: str) -> type[Agent]:
    """Return the class of one of a game's named agents."""
    found: type[Agent] = pkgutil.resolve_name(agent_entry_points(options.family)[name])
    return found


def as_opponent(entry: object, engine: Engine[Game]) -> Agent:
    """Return the agent for one entry of the `opponent` option."""
    is_player = is_sb3_or_torch_model(entry) or isinstance(entry, Agent)
    if callable(entry) and not is_player:
        return CallableAgent(entry, "the opponent")
    with permitting(*engine.permissions):
        agent: Agent = make_agent(entry, engine)
    return agent


def close_if_built(agent: Agent, source: object, stack: ExitStack) -> Agent:
    """Have `stack` close an agent, unless the caller gave it ready-made as the `source`."""
    return agent if agent is source else stack.enter_context(agent)


def checked_reply(role: str, answer: object, engine: Engine[Game], games: Ints) -> Ints:
    """Return someone's answer as legal actions, or raise `OpponentError`."""
    try:
        actions = checked_actions(answer, len(games), engine.action_count)
    except (TypeError, ValueError) as error:
        raise OpponentError(f"{role} gave no valid move: {error}") from error
    legal = engine.masks(games)[np.arange(len(games)), actions]
    if not legal.all():
        index = legal.argmin()
        action = int(actions[index])
        reason = engine.why_illegal(int(games[index]), action)
        raise OpponentError(f"{role} chose illegal action {action}: {reason}")
    return actions


def name_of(source: object) -> str:
    """Return an agent's name or path, or else the name of its function or class."""
    if isinstance(source, list | tuple):
        return ",".join(map(name_of, source))
    if isinstance(source, str | os.PathLike):
        return str(source)
    if is_sb3_or_torch_model(source):
        # That module imports PyTorch, which a network has already loaded.
        from grid_envs.support.torch_modules import uncompiled

        source = uncompiled(source)
    return str(getattr(source, "__name__", type(source).__name__))

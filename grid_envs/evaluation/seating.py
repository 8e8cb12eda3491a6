"""Who plays a seeded game, and under which options. `evaluate` and `watch` agree through this."""

import dataclasses
from collections import deque
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from grid_envs.agents.catalogue import is_unfinished, make
from grid_envs.core.agent import Agent
from grid_envs.core.engine import Engine
from grid_envs.core.making import engine_class, make_options
from grid_envs.core.options import Options
from grid_envs.core.turns import TurnEngine, TurnOptions, as_opponent
from grid_envs.evaluation.naming import name_of

AS_IN_OPTIONS: object = "as in options"


class Seating(ExitStack):
    """An agent and its opponents, ready to play. Closing it closes the agents that it built."""

    def __init__(
        self, env_id: str, agent: object, options: Mapping[str, Any], opponent: object
    ) -> None:
        super().__init__()
        self.env_id, self._engine_class = env_id, engine_class(env_id)
        self.forfeits = options.get("illegal") == "end"  # Else an illegal answer is an error.
        given = dict(options)
        if opponent is not AS_IN_OPTIONS:
            given["opponent"] = opponent
        if "opponent" in given and not issubclass(self._engine_class, TurnEngine):
            raise ValueError(f"{env_id} has one player: leave out the opponent")
        self._game = for_judging(make_options(env_id, **given))
        self.opponent = getattr(self._game, "opponent", None)
        self._names = [name_of(agent)]
        with ExitStack() as built:
            if isinstance(self._game, TurnOptions):
                sample = self._engine_class(dataclasses.replace(self._game, opponent=None))
                self._names += map(name_of, self._game.opponents)
                self._game = _with_opponents_built(self._game, sample, built)
            else:
                sample = self._engine_class(self._game)
            self.agent = owned(make(agent, sample), agent, built)
            self.push(built.pop_all())

    def by_seat(self) -> list[Options]:
        """The options for each seat that the agent takes in turn."""
        game = self._game
        if isinstance(game, TurnOptions) and game.seat == "random":
            return [dataclasses.replace(game, seat=seat) for seat in range(game.players)]
        return [game]

    def unfinished_runs(self) -> list[str]:
        """The names of the players that come from a run whose budget isn't spent."""
        players = zip(self._names, [self.agent, *getattr(self._game, "opponents", ())], strict=True)
        return sorted({name for name, p in players if isinstance(p, Agent) and is_unfinished(p)})

    def engine(self, options: Options, count: int) -> Engine[Any]:
        return self._engine_class(options, count)

    def names(self, options: Options) -> list[str]:
        """Who sits in each seat under one of the options of `by_seat`."""
        names = deque(self._names)
        if isinstance(options, TurnOptions):
            names.rotate(int(options.seat))
        return list(names)


def for_judging(game: Options) -> Options:
    """The same game without shaping, which changes no result, and with room for forfeits."""
    return dataclasses.replace(game, shaping=None, illegal="end")


def owned(agent: Agent, source: object, built: ExitStack) -> Agent:
    """Have `built` close an agent, unless the caller gave it ready-made."""
    return agent if agent is source else built.enter_context(agent)


def _with_opponents_built(game: TurnOptions, sample: Engine[Any], built: ExitStack) -> TurnOptions:
    """Build opponents once, not for each batch. Those that the kernel plays stay with it."""
    if game.opponent is None:
        raise ValueError("evaluation needs an opponent, not None")
    in_kernel = sample.IN_KERNEL if isinstance(sample, TurnEngine) else {}

    def build(entry: object) -> object:
        if isinstance(entry, str) and entry in in_kernel:
            return entry
        return owned(as_opponent(entry, sample), entry, built)

    if isinstance(game.opponent, tuple):
        return dataclasses.replace(game, opponent=tuple(map(build, game.opponent)))
    return dataclasses.replace(game, opponent=build(game.opponent))

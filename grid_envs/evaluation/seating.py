"""Who plays a seeded game, and under which options. `evaluate` and `watch` agree through this."""

from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from grid_envs.agents.catalogue import is_unfinished, make
from grid_envs.core.agent import Agent, as_opponent, name_of, owned
from grid_envs.core.making import make_engine, make_options
from grid_envs.core.options import Options
from grid_envs.core.turn_engine import plays_in_kernel

AS_IN_OPTIONS: object = "as in options"


class Seating(ExitStack):
    """An agent and its opponents, ready to play. Closing it closes the agents that it built."""

    def __init__(
        self, env_id: str, agent: object, options: Mapping[str, Any], opponent: object
    ) -> None:
        super().__init__()
        self.forfeits = options.get("illegal") == "end"  # Else an illegal answer is an error.
        given = options if opponent is AS_IN_OPTIONS else {**options, "opponent": opponent}
        game = for_judging(make_options(env_id, **given))
        if None in game.opponents:
            raise ValueError("evaluation needs an opponent, not None")
        self.opponent, self._names = game.opponent, [*map(name_of, (agent, *game.opponents))]
        sample = make_engine(game.changed(opponent=None))
        with ExitStack() as built:
            others = [  # Built once, not for each batch.
                each
                if plays_in_kernel(game, each)
                else owned(as_opponent(each, sample), each, built)
                for each in game.opponents
            ]
            self._game = game.changed(opponent=others or None)
            self.agent = owned(make(agent, sample), agent, built)
            self.push(built.pop_all())

    def by_seat(self) -> list[Options[Any]]:
        """The options for each seat that the agent takes in turn."""
        seats = range(self._game.players) if self._game.seat == "random" else [self._game.seat]
        return [self._game.changed(seat=seat) for seat in seats]

    def unfinished_runs(self) -> list[str]:
        """The names of the players that come from a run whose budget isn't spent."""
        players = zip(self._names, [self.agent, *self._game.opponents], strict=True)
        return sorted({name for name, p in players if isinstance(p, Agent) and is_unfinished(p)})

    def names(self, seat: int | str) -> list[str]:
        """Who sits in each seat when the agent has this one."""
        return self._names[-int(seat) :] + self._names[: -int(seat)]


def for_judging(game: Options[Any]) -> Options[Any]:
    """The same game without shaping, which changes no result, and with room for forfeits."""
    return game.changed(shaping=None, illegal="end")

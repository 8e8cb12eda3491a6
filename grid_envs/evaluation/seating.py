"""Who plays a seeded game, and under which options. `evaluate` and `watch` agree through this."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from grid_envs.agents.catalogue import is_unfinished, make
from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.core.players.agent import Agent, as_opponent, name_of, owned
from grid_envs.core.rules.options import Options
from grid_envs.core.turn_machine.seats import plays_in_kernel
from grid_envs.evaluation.batches import in_batches
from grid_envs.evaluation.games import Games
from grid_envs.evaluation.openings import Openings
from grid_envs.support.arrays import Ints

AS_IN_OPTIONS: object = "as in options"


class Seating(ExitStack):
    """An agent and its opponents, ready to play. Closing it closes the agents that it built.

    :param as_given: Keep the env as its options have it: with its shaping, and maybe no opponent.
    """

    def __init__(
        self,
        env_id: str,
        agent: object,
        options: Mapping[str, Any],
        opponent: object = AS_IN_OPTIONS,
        as_given: bool = False,
    ) -> None:
        super().__init__()
        self.forfeits = options.get("illegal") == "end"  # Else an illegal answer is an error.
        given = options if opponent is AS_IN_OPTIONS else {**options, "opponent": opponent}
        game = make_options(env_id, **given)
        game = game.changed(illegal="end") if as_given else for_evaluation(game)
        if None in game.opponents and not as_given:
            raise ValueError("evaluation needs an opponent, not None")
        self.opponent, self._names = game.opponent, [*map(name_of, (agent, *game.opponents))]
        sample = make_engine(game.changed(opponent=None))
        with ExitStack() as built:
            others = [  # Built once, not for each batch.
                each
                if plays_in_kernel(game, each)
                else owned(as_opponent(each, sample), each, built)
                for each in game.opponents
                if each is not None
            ]
            self._game = game.changed(opponent=others or None)
            self.agent = owned(make(agent, sample), agent, built)
            self.push(built.pop_all())

    @property
    def players(self) -> list[object]:
        """The agent and its opponents. One that moves inside the compiled step is only a name."""
        return [self.agent, *self._game.opponents]

    def by_seat(self) -> list[Options[Any]]:
        """The options for each seat that the agent takes in turn."""
        game = self._game
        if game.seat != "random" or game.opponent is None:
            return [game.changed(seat=0) if game.players == 1 else game]
        return [game.changed(seat=seat) for seat in range(game.players)]

    def deal(
        self, episodes: int, first_seed: int, openings: Openings | None = None
    ) -> Iterator[tuple[Ints, Games]]:
        """Batches of new games, with their numbers. Game `j` has the seed `first_seed + j`."""
        by_seat = self.by_seat()
        for offset, game in enumerate(by_seat):
            for numbers in in_batches(np.arange(offset, episodes, len(by_seat), dtype=np.int64)):
                seeds = [first_seed + number for number in numbers.tolist()]
                rounds = numbers // len(by_seat)
                # Each seat gets the opening of the seed that the first seat has in its round.
                moves = openings.draw([seed - offset for seed in seeds]) if openings else []
                yield numbers, Games(game, seeds, rounds, moves)

    def unfinished_runs(self) -> list[str]:
        """The names of the players that come from a run whose budget isn't spent."""
        players = zip(self._names, self.players, strict=True)
        return sorted({name for name, p in players if isinstance(p, Agent) and is_unfinished(p)})

    def names(self, seat: int | str) -> list[str]:
        """Who sits in each seat when the agent has this one."""
        return self._names[-int(seat) :] + self._names[: -int(seat)]


def for_evaluation(game: Options[Any]) -> Options[Any]:
    """The same game without shaping, which changes no result, and with room for forfeits."""
    return game.changed(shaping=None, illegal="end")

"""Who plays a seeded game, and under which options. `evaluate` and `watch` agree through this."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack

import numpy as np

from grid_envs.agents.factory import is_unfinished, make
from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.core.players.agent import Agent, as_opponent, close_if_built, name_of
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.turn_machine.seats import plays_in_kernel
from grid_envs.evaluation.batch_runner import in_batches
from grid_envs.evaluation.openings import Openings
from grid_envs.evaluation.seeded_batch import Games
from grid_envs.support.arrays import Ints

AS_IN_OPTIONS: object = "as in options"
"""The default of `opponent`. None can't be the default, since it means self-play."""


class Seating(ExitStack):
    """An agent and its opponents, ready to play. Closing the seating closes the agents it built.

    :param as_given: Keep the env as its options have it: with its shaping, and maybe no opponent.
    :ivar forfeits: Whether an illegal answer of the agent forfeits its game, or is an error.
    """

    def __init__(
        self,
        env_id: str,
        agent: object,
        options: Mapping[str, object],
        opponent: object = AS_IN_OPTIONS,
        as_given: bool = False,
    ) -> None:
        super().__init__()
        self.forfeits = options.get("illegal") == "end"
        if opponent is not AS_IN_OPTIONS:
            options = {**options, "opponent": opponent}
        checked = make_options(env_id, **options)
        checked = checked.changed(illegal="end") if as_given else for_evaluation(checked)
        if None in checked.opponents and not as_given:
            raise ValueError("evaluation needs an opponent, not None")
        self.opponent = checked.opponent
        self._names = [name_of(player) for player in (agent, *checked.opponents)]

        # The players are built once for all batches, on an engine that only shows them the game.
        example_engine = make_engine(checked.changed(opponent=None))
        with ExitStack() as built:
            opponents = []
            for source in checked.opponents:
                if source is None:
                    continue
                if plays_in_kernel(checked, source):
                    opponents.append(source)
                else:
                    opponents.append(
                        close_if_built(as_opponent(source, example_engine), source, built)
                    )
            self._options = checked.changed(opponent=opponents or None)
            self.agent = close_if_built(make(agent, example_engine), agent, built)
            self.push(built.pop_all())

    @property
    def players(self) -> list[object]:
        """The agent and its opponents. An opponent that moves in the step kernel is only a name."""
        return [self.agent, *self._options.opponents]

    def by_seat(self) -> list[Options[Game]]:
        """Return the options for each seat that the agent takes in turn."""
        options = self._options
        if options.players == 1:
            return [options.changed(seat=0)]
        if options.seat != "random" or options.opponent is None:
            return [options]
        return [options.changed(seat=seat) for seat in range(options.players)]

    def new_games(
        self, episodes: int, first_seed: int, openings: Openings | None = None
    ) -> Iterator[tuple[Ints, Games]]:
        """Yield batches of new games, with their numbers. Game `j` has the seed `first_seed + j`.

        The games go in rounds, in each of which the agent takes every seat once. The games of a
        round share their start, or the opening of the round's first seed.
        """
        by_seat = self.by_seat()
        seats = len(by_seat)
        for offset, options in enumerate(by_seat):
            for numbers in in_batches(np.arange(offset, episodes, seats, dtype=np.int64)):
                seeds = [first_seed + number for number in numbers.tolist()]
                first_moves = openings.sample([seed - offset for seed in seeds]) if openings else []
                yield numbers, Games(options, seeds, numbers // seats, first_moves)

    def unfinished_runs(self) -> list[str]:
        """Return the names of the players that come from a run whose budget isn't spent."""
        names = {
            name
            for name, player in zip(self._names, self.players, strict=True)
            if isinstance(player, Agent) and is_unfinished(player)
        }
        return sorted(names)

    def names(self, seat: int | str) -> list[str]:
        """Return the name of the player in each seat, when the agent has this seat."""
        players = len(self._names)
        return [self._names[(other - int(seat)) % players] for other in range(players)]


def for_evaluation(options: Options[Game]) -> Options[Game]:
    """Return the options without shaping, which changes no result, and with `illegal="end"`."""
    return options.changed(shaping=None, illegal="end")

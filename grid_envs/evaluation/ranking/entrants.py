"""The agents of a tournament, whose failures cost them games but don't stop the tournament."""

import dataclasses
import time
from collections.abc import Sequence

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, checked_reply
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.prng import random_bits_each
from grid_envs.errors import OpponentError
from grid_envs.evaluation.seeded_batch import NO_ACTION, Games, actions_in
from grid_envs.support.arrays import Ints, Words


@dataclasses.dataclass
class Entrant:
    """An agent in a tournament, and how it has behaved so far.

    :param move_times: The seconds per game of each answer that held a legal move.
    """

    name: str
    agent: Agent
    first_failure: str | None = None
    move_times: list[float] = dataclasses.field(default_factory=list)

    @property
    def has_moved(self) -> bool:
        return bool(self.move_times)

    def ask(self, engine: Engine[Game], games: Ints, seeds: Words) -> Ints:
        """Return a legal action for each game, or `NO_ACTION` where the agent fails to give one.

        If the agent raises for a batch, it is asked again game by game, to find those at fault.
        """
        try:
            return self._ask_once(engine, games, seeds.copy())
        except Exception as error:  # Anyone's code may run here, and raise anything.
            self._note_failure(error)
        if len(games) == 1:
            return np.array([NO_ACTION], np.int64)
        actions = np.concatenate(
            [self.ask(engine, games[j : j + 1], seeds[j : j + 1]) for j in range(len(games))]
        )
        if NO_ACTION not in actions:  # A failure that doesn't repeat still costs one game.
            actions[0] = NO_ACTION
        return actions

    def _ask_once(self, engine: Engine[Game], games: Ints, seeds: Words) -> Ints:
        """An answer that is illegal in some games forfeits those, with no second try."""
        began = time.perf_counter()
        answer = self.agent.answer(engine, games, seeds)
        seconds = time.perf_counter() - began
        try:
            actions = checked_reply("it", answer, engine, games)
        except OpponentError as error:
            actions = actions_in(answer, len(games), engine.action_count)
            is_legal = engine.masks(games)[np.arange(len(games)), actions] == 1
            actions[~is_legal] = NO_ACTION
            # An outside engine answers with an exception for each game in which it failed.
            causes = [entry for entry in np.asarray(answer, object) if isinstance(entry, Exception)]
            self._note_failure(causes[0] if causes else error)
        if (actions != NO_ACTION).any():
            self.move_times.append(seconds / len(games))
        return actions

    def _note_failure(self, error: Exception) -> None:
        if self.first_failure is None:
            self.first_failure = f"{type(error).__name__}: {error}"


def ask_movers(games: Games, entrants: Sequence[Entrant], lineups: Ints, rng_states: Words) -> Ints:
    """Return the action of whoever is to move in each game that is going on.

    :param lineups: The index of the entrant in each seat of each game, `(games, seats)`.
    :param rng_states: The RNG state for each entry of `lineups`, flattened.
    """
    playing = games.playing
    seats = games.engine.seats()[playing]
    movers = lineups[playing, seats]
    seeds = random_bits_each(rng_states, playing * lineups.shape[1] + seats)
    actions = np.empty(len(playing), np.int64)
    for mover in np.unique(movers).tolist():
        to_move = movers == mover
        actions[to_move] = entrants[mover].ask(games.engine, playing[to_move], seeds[to_move])
    return actions

"""The agents of a tournament, whose failures cost them games and don't stop it."""

import dataclasses
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, checked_reply
from grid_envs.core.rules.prng import random_bits_each
from grid_envs.errors import OpponentError
from grid_envs.evaluation.games import NO_ACTION, Games, actions_in
from grid_envs.support.arrays import Ints, Words


@dataclasses.dataclass
class Entrant:
    name: str
    agent: Agent
    first_failure: str | None = None
    move_times: list[float] = dataclasses.field(default_factory=list)  # Of each legal answer.

    @property
    def moved(self) -> bool:
        return bool(self.move_times)

    def ask(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        """A legal action for each game, or `NO_ACTION` where the agent fails to give one."""
        try:
            return self._ask_once(engine, games, seeds.copy())
        except Exception as error:  # Anyone's code may run here, and raise anything.
            self._note(error)
        if len(games) == 1:
            return np.array([NO_ACTION], np.int64)
        actions = np.concatenate(
            [self.ask(engine, games[j : j + 1], seeds[j : j + 1]) for j in range(len(games))]
        )
        if NO_ACTION not in actions:  # A failure that no game brings back still costs one.
            actions[0] = NO_ACTION
        return actions

    def _ask_once(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        """An answer that is wrong in some games gets no second try in them."""
        began = time.perf_counter()
        answer = self.agent.answer(engine, games, seeds)
        seconds = time.perf_counter() - began
        try:
            actions = checked_reply("it", answer, engine, games)
        except OpponentError as error:
            actions = actions_in(answer, len(games), engine.action_count)
            actions[engine.masks(games)[np.arange(len(games)), actions] == 0] = NO_ACTION
            entries = np.asarray(answer, object)
            self._note(next((each for each in entries if isinstance(each, Exception)), error))
        if (actions != NO_ACTION).any():
            self.move_times.append(seconds / len(games))
        return actions

    def _note(self, error: Exception) -> None:
        self.first_failure = self.first_failure or f"{type(error).__name__}: {error}"


def ask_movers(games: Games, entrants: Sequence[Entrant], lineups: Ints, rng_states: Words) -> Ints:
    """The action of whoever is to move in each game. `streams` has one for each seat of each."""
    playing = games.playing
    places = playing * lineups.shape[1] + games.engine.seats()[playing]
    movers, seeds = lineups.ravel()[places], random_bits_each(rng_states, places)
    actions = np.empty(len(playing), np.int64)
    for mover in np.unique(movers).tolist():
        own = movers == mover
        actions[own] = entrants[mover].ask(games.engine, playing[own], seeds[own])
    return actions

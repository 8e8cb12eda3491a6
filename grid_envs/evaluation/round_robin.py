"""Who meets whom in a tournament, and the playing of those games."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from grid_envs.core.agent import Agent, checked_reply
from grid_envs.core.engine import Engine
from grid_envs.core.judge import Judge
from grid_envs.core.turns import NOBODY
from grid_envs.evaluation.games import NO_ACTION, Games
from grid_envs.evaluation.ratings import Contests
from grid_envs.support.arrays import Bools, Floats, Ints, Words


class Schedule(NamedTuple):
    """A row for each game."""

    lineups: Ints  # (games, seats): the agent in each seat
    deals: Ints  # What to add to the first seed.


def schedule(agents: int, seats: int, games: int, seed: int) -> Schedule:
    """At least `games` for each group of agents that fills the seats, or for all if they are fewer.

    A group plays each deal as often as it has members, shifted by one seat each time, so that each
    member has that deal once from every seat. Who follows whom changes from deal to deal.
    """
    size, rng = min(agents, seats), np.random.default_rng(seed)
    lineups, deals = [], []
    for group in itertools.combinations(range(agents), size):
        for deal in range(-(-games // size)):
            order = [group[0], *rng.permutation(group[1:])]
            for shift in range(size):
                lineups.append([order[(seat + shift) % size] for seat in range(seats)])
                deals.append(deal)
    return Schedule(np.array(lineups, np.int64), np.array(deals, np.int64))


@dataclasses.dataclass
class Entrant:
    """An agent whose failures cost it games, and don't stop the tournament."""

    name: str
    agent: Agent
    first_failure: str | None = None

    def ask(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        """A legal action for each game, or `NO_ACTION` where the agent fails to give one."""
        try:
            answer = self.agent.choose(engine, games, seeds.copy())
            return checked_reply("it", answer, engine, games)
        except Exception as error:  # Anyone's code may run here, and raise anything.
            self.first_failure = self.first_failure or f"{type(error).__name__}: {error}"
        if len(games) == 1:
            return np.array([NO_ACTION], np.int64)
        actions = np.concatenate(
            [self.ask(engine, games[j : j + 1], seeds[j : j + 1]) for j in range(len(games))]
        )
        if NO_ACTION not in actions:  # A failure that no game brings back still costs one.
            actions[0] = NO_ACTION
        return actions


def play(games: Games, entrants: Sequence[Entrant], lineups: Ints, max_steps: int) -> Iterator[int]:
    """Play a batch to its end, and yield how many games each step finished."""
    for _ in range(max_steps):
        playing = games.playing
        movers = lineups[playing, games.engine.seats()[playing]]
        actions, seeds = np.empty(len(playing), np.int64), games.seeds(playing)
        for mover in np.unique(movers).tolist():
            own = movers == mover
            actions[own] = entrants[mover].ask(games.engine, playing[own], seeds[own])
        games.play(actions)
        yield len(playing) - len(games.playing)
        if not len(games.playing):
            return


def worth_by_seat(games: Games, judge: Judge[Any]) -> Floats:
    """How well each seat did, `(games, seats)`. Within a game or a deal, the most wins."""
    engine, seats = games.engine, np.arange(games.engine.options.players)
    if len(seats) == 1:
        worth = judge.results(engine, games.forfeited)["merit"][:, None].astype(np.float64)
    else:
        worth = (engine.batch.winners[:, None] == seats).astype(np.float64)
    worth[games.forfeited, games.last_movers[games.forfeited]] = -np.inf
    return np.asarray(worth)


def contests(plan: Schedule, worth: Floats, unfinished: Bools, agents: int) -> Contests:
    """The games as the ratings see them. Lone players are compared in pairs, deal by deal."""
    lineups, deals = plan
    if lineups.shape[1] == 1:
        rows = np.arange(len(deals)).reshape(agents, -1)
        pairs = np.vstack([rows[[a, b]].T for a, b in itertools.combinations(range(agents), 2)])
        lineups, deals, worth = lineups[pairs, 0], deals[pairs[:, 0]], worth[pairs, 0]
    else:
        lineups, deals, worth = lineups[~unfinished], deals[~unfinished], worth[~unfinished]
        forfeiters = np.where(worth == -np.inf, lineups, NOBODY).max(1, keepdims=True)
        worth = np.where(lineups == forfeiters, -np.inf, worth)  # In every seat that it has.
    best = worth == worth.max(1, keepdims=True)
    shares = best / best.sum(1, keepdims=True)
    seated = lineups[:, :, None] == np.arange(agents)
    return Contests(seated.sum(1, dtype=np.float64), (seated * shares[:, :, None]).sum(1), deals)

"""What every game for several players shares: seats that take turns, and the opponents in them.

The family's kernel plays on after the caller's move until it is the caller's turn again. When an
`OUTSIDE` seat is due, it sets `batch.waiting` and returns how many games wait. The engine then asks
that seat's agent, and gives its move to the kernel as the game's next command.
"""

import contextlib
import dataclasses
import os
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from grid_envs import registry
from grid_envs.compiled.jit import inline
from grid_envs.core.agent import Agent, CallableAgent, checked_reply, is_model
from grid_envs.core.consent import consenting
from grid_envs.core.engine import Engine
from grid_envs.core.episode import IDLE, Report
from grid_envs.core.options import Options
from grid_envs.core.streams import draw_each
from grid_envs.core.terms import Reward
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Floats, Ints, Struct

MAX_PLAYERS = 10
NOBODY = -1  # In place of a winner.
RANDOM_SEAT = -1  # In `rules.seat`: each reset draws the caller's seat.
CALLER, OUTSIDE = range(2)  # Who plays a seat. A family numbers its in-kernel opponents from here.

TURN_FIELDS: list[Any] = [
    ("players", "i8"),
    ("seat", "i8"),
    ("players_after", "i1", (MAX_PLAYERS,)),  # Who plays the seat so many turns after the caller.
]

OUTCOME, WIN, LOSS, DRAW, SURVIVAL = range(5)  # Places in `rules.reward_weights`.


@inline
def ending_pay(weights: Floats, players: int, winner: int, seat: int) -> float:
    """What a game that a legal move ended pays a seat. As an outcome, the losers share -1."""
    if winner == NOBODY:
        return float(weights[DRAW])
    if winner == seat:
        return float(weights[OUTCOME] + weights[WIN])
    return float(weights[LOSS] - weights[OUTCOME] / (players - 1))


@inline
def pay(rules: Struct, terminated: bool, winner: int, seat: int) -> float:
    """The named rewards of the seat that made a legal move, once the replies to it are made."""
    ending = ending_pay(rules.reward_weights, rules.players, winner, seat) if terminated else 0.0
    return float(rules.reward_weights[SURVIVAL]) + ending


@dataclasses.dataclass(frozen=True, kw_only=True)
class TurnOptions(Options):
    """The options of a game in which seats take turns."""

    REWARD_TERMS = ("outcome", "win", "loss", "draw", "survival")

    reward: Reward = "outcome"
    players: int = 2
    opponent: object = "random"
    seat: int | str = "random"
    illegal: str = "end"
    illegal_reward: float = -1.0

    @classmethod
    def _checked(cls, given: dict[str, Any]) -> dict[str, Any]:
        players = checks.integer("players", given["players"], 2, MAX_PLAYERS)
        return super()._checked(given) | {
            "players": players,
            "opponent": cls._checked_opponent(given["opponent"], players),
            "seat": _checked_seat(given["seat"], players),
        }

    @classmethod
    def _checked_opponent(cls, opponent: object, players: int) -> object:
        if opponent is None:
            return None
        if not isinstance(opponent, list | tuple):
            return cls._checked_player(opponent)
        if len(opponent) != players - 1:
            raise ValueError(
                f"an opponent list must have {players - 1} entries, one for each other seat, "
                f"not {len(opponent)}"
            )
        return tuple(map(cls._checked_player, opponent))

    @classmethod
    def _checked_player(cls, player: object) -> object:
        if callable(player) or isinstance(player, Agent) or is_model(player):
            return player
        names = registry.agent_entry_points(cls.FAMILY)
        problem = (
            f"opponent must be one of {checks.listing(names)}, the path of a run folder or model, "
            f"a model, an agent, a function, a list of those or None, not {checks.brief(player)}"
        )
        if not isinstance(player, str | os.PathLike):
            raise TypeError(problem)
        named = isinstance(player, str) and player.partition(":")[0] in names
        if not (named or (str(player) and Path(player).expanduser().exists())):
            raise ValueError(problem)
        return player

    @property
    def opponents(self) -> tuple[Any, ...]:
        """Who plays each other seat, in turn order after the caller. None is the caller too."""
        if isinstance(self.opponent, tuple):
            return self.opponent
        return (self.opponent,) * (self.players - 1)

    def turn_rules(self) -> dict[str, Any]:
        """The values of `TURN_FIELDS`, before any opponent is seated."""
        seat = RANDOM_SEAT if self.seat == "random" else self.seat
        return {"players": self.players, "seat": seat, "players_after": CALLER}


def _checked_seat(seat: object, players: int) -> int | str:
    if isinstance(seat, str) and seat == "random":
        return seat
    return checks.integer("seat (if not 'random')", seat, 0, players - 1)


TurnOptionsT = TypeVar("TurnOptionsT", bound=TurnOptions)


class TurnEngine(Engine[TurnOptionsT]):
    """An engine whose rules hold `TURN_FIELDS`. A subclass ends `__init__` with `_seat_opponents`.

    Its batch has an entry per game in `turns` (the seat to move), `seats` (the caller's seat),
    `winners` (a seat or `NOBODY`) and `waiting`.
    """

    IN_KERNEL: ClassVar[Mapping[str, int]] = {}  # The opponents that the kernel plays by itself.

    def __init__(self, options: TurnOptionsT, count: int = 1, threads: int = 1) -> None:
        super().__init__(options, count, threads)
        self._outside: dict[int, Agent] = {}  # By how many turns after the caller they move.
        self._owned: list[Agent] = []

    @abstractmethod
    def view(self, game: int, seat: int) -> Array:
        """One game's observation as any seat sees it."""

    def seats(self) -> Ints:
        seats: Ints = self.batch.seats.copy()
        return seats

    def bystander_reward(self, game: int, seat: int) -> float:
        """What the named rewards pay a seat for another seat's step.

        After a forfeit, the other seats share an outcome of 1. With two seats, it is a win too.
        """
        if not self.episodes.terminated[game]:
            return 0.0
        weights, players = self.rules["reward_weights"], self.options.players
        winner = int(self.batch.winners[game])
        if self.episodes.illegal[game] and winner == NOBODY:
            return float(weights[OUTCOME]) / (players - 1)
        return ending_pay(weights, players, winner, seat)

    def set_opponent(self, opponent: object) -> None:
        """Change who plays the other seats, from the next move on."""
        self._seat_opponents(self.options.parse(self.options.as_dict() | {"opponent": opponent}))

    def close(self) -> None:
        super().close()
        for agent in self._owned:
            agent.close()

    def _seat_opponents(self, options: TurnOptionsT) -> None:
        """Take on options that differ from the current ones in their opponent, if at all."""
        kinds, outside, owned = [CALLER], {}, []
        with contextlib.ExitStack() as on_failure:
            for turns, entry in enumerate(options.opponents, 1):
                if entry is None:
                    kinds.append(CALLER)
                elif isinstance(entry, str) and entry in self.IN_KERNEL:
                    kinds.append(self.IN_KERNEL[entry])
                else:
                    kinds.append(OUTSIDE)
                    outside[turns] = as_opponent(entry, self)
                    if outside[turns] is not entry:
                        owned.append(on_failure.enter_context(outside[turns]))
            on_failure.pop_all()
        for agent in self._owned:
            agent.close()
        self.rules["players_after"][: options.players] = kinds
        self.options, self._outside, self._owned = options, outside, owned
        self.calls_out = bool(outside)
        self._bind()

    def _run(self, commands: Ints, report: Report) -> None:
        waiting = self._call(self.rules, commands, report)
        while waiting:
            for turns, agent in self._outside.items():
                batch = self.batch
                due = batch.waiting & ((batch.turns - batch.seats) % self.options.players == turns)
                games = np.flatnonzero(due)
                if len(games):
                    answer = agent.choose(self, games, draw_each(self.streams, games))
                    replies = np.full(self.count, IDLE, np.int64)
                    replies[games] = checked_reply("the opponent", answer, self, games)
                    waiting = self._call(self.rules, replies, report)


def as_opponent(entry: object, engine: Engine[Any]) -> Agent:
    """The agent for one entry of the `opponent` option."""
    if callable(entry) and not (is_model(entry) or isinstance(entry, Agent)):
        return CallableAgent(entry, "the opponent")
    with consenting(*engine.allowed):
        agent: Agent = registry.make_agent(entry, engine)
    return agent

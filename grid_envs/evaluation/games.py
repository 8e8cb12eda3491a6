"""Playing a batch of seeded games to their ends."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from grid_envs.core.batch.episode import IDLE
from grid_envs.core.envs.factory import make_engine
from grid_envs.core.players.agent import Agent, agent_rng_states, checked_reply
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import random_bits_each
from grid_envs.errors import OpponentError
from grid_envs.records.record import GameRecorder, Record
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints, Words

NO_ACTION = IDLE  # An answer that is no action at all. The game is forfeited where it stands.
_MIX = np.uint64(0x9E3779B97F4A7C15)


class Games:
    """Game `i` goes as in a user's loop that gives `seeds[i]` to both `reset` and `agents.make`.

    If there are `starts`, it goes through them in order, by its entry of `rounds`. If there are
    `openings`, it begins with the moves of its own. An opponent may then decide it before the
    agent's first move.
    """

    def __init__(
        self, game: Options[Any], seeds: list[int], rounds: Ints, openings: Sequence[list[int]] = ()
    ) -> None:
        self.engine = engine = make_engine(game.changed(starts=None), len(seeds))
        self.steps = np.zeros(engine.count, np.int64)
        self.forfeited = np.zeros(engine.count, np.bool_)
        self.last_movers = np.zeros(engine.count, np.int64)  # The seat that last had to answer.
        self.recorders: list[GameRecorder] = []
        self.report = engine.new_report()
        self._rng_states = agent_rng_states(seeds)
        self._keys = np.zeros(engine.count, np.uint64)
        self.starts = rounds % len(game.starts or [None])
        given = [game.starts[number] for number in self.starts.tolist()] if game.starts else []
        engine.reset_each(self.report, seeds, given or [{"moves": moves} for moves in openings])
        self.playing = engine.every_game[~engine.over()]

    def start_recording(self, env_id: str, names: list[list[str]]) -> None:
        """Follow every game. `names` says who sits in each seat of each."""
        self.recorders = [
            GameRecorder(env_id, self.engine, game, players) for game, players in enumerate(names)
        ]

    def record(self, game: int) -> Record:
        record = self.recorders[game].record()
        if self.forfeited[game] and self.engine.options.players == 2:
            record.winner = 1 - int(self.last_movers[game])
        return record

    def ask(self, agent: Agent, forfeits: bool) -> Ints:
        """The agent's action in each game that is going on. With `forfeits`, it may be illegal."""
        engine, games = self.engine, self.playing
        seeds = random_bits_each(self._rng_states, games)
        if forfeits:
            return actions_in(agent.answer(engine, games, seeds), len(games), engine.action_count)
        return checked_reply("the agent", agent.choose(engine, games, seeds), engine, games)

    def play(self, actions: Ints) -> Ints:
        """Play an action in each game that is going on, and return those that it ended.

        An illegal action forfeits.
        """
        engine, games = self.engine, self.playing
        commands = np.full(engine.count, IDLE, np.int64)
        commands[games] = actions
        self.last_movers[games] = engine.seats()[games]
        engine.step(commands, self.report)
        self.forfeited[games] = (actions == NO_ACTION) | engine.episodes.illegal[games]
        self.steps[games] += 1
        self._keys[games] = (self._keys[games] + (actions + 1).astype(np.uint64)) * _MIX
        if self.recorders:
            for game, action in zip(games.tolist(), actions.tolist(), strict=True):
                if action != NO_ACTION:
                    self.recorders[game].note(action)
        ended = (engine.over() | self.forfeited)[games]
        self.playing = games[~ended]
        return games[ended]

    def keys(self, traces: Array) -> Words:
        """A hash of each game: of the actions given to `play`, and of its row of `traces`."""
        keys = self._keys
        for column in traces.T:
            keys = (keys + column.astype(np.uint64)) * _MIX
        return keys


def actions_in(answer: object, games: int, action_count: int) -> Ints:
    """An answer's entry for each game, with `NO_ACTION` for any outside the action space."""
    entries = np.asarray(answer, object)
    if entries.shape != (games,):
        raise OpponentError(
            f"the agent gave no valid move: it must answer for each of {games} games, "
            f"not with {checks.brief(answer)}"
        )
    actions = [
        entry if checks.is_integer(entry) and 0 <= entry < action_count else NO_ACTION
        for entry in entries
    ]
    return np.array(actions, np.int64)

"""One batch of seeded games: its engine, its records, and the step that moves in them all."""

from collections.abc import Sequence

import numpy as np

from grid_envs.core.batch.episode import IDLE
from grid_envs.core.envs.factory import make_engine
from grid_envs.core.players.agent import Agent, agent_rng_states, checked_reply
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import random_bits_each
from grid_envs.errors import OpponentError
from grid_envs.records.record import GameRecorder, Record
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints, Words

NO_ACTION = IDLE  # An answer that is no action at all. The game is forfeited where it stands.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class Games:
    """A batch of games, each as in a user's loop that gives its seed to `reset` and `agents.make`.

    After a start or an opening, an opponent may decide a game before the agent's first move.

    :param rounds: For each game, an index into the option `starts`, taken modulo its length.
    :param openings: For each game, its first moves. The default is none.
    :ivar playing: The games that are still going on.
    """

    def __init__(
        self,
        options: Options[Game],
        seeds: list[int],
        rounds: Ints,
        openings: Sequence[list[int]] = (),
    ) -> None:
        engine = make_engine(options.changed(starts=None), len(seeds))
        self.engine = engine
        self.steps = np.zeros(engine.count, np.int64)
        self.forfeited = np.zeros(engine.count, np.bool_)
        self.last_movers = np.zeros(engine.count, np.int64)  # The seat that last had to answer.
        self.recorders: list[GameRecorder] = []
        self.report = engine.new_report()
        self._rng_states = agent_rng_states(seeds)
        self._action_hashes = np.zeros(engine.count, np.uint64)
        if options.starts:
            self.starts = rounds % len(options.starts)
            reset_options = [options.starts[number] for number in self.starts.tolist()]
        else:
            self.starts = np.zeros_like(rounds)
            reset_options = [{"moves": moves} for moves in openings]
        engine.reset_each(self.report, seeds, reset_options)
        self.playing = engine.every_game[~engine.over()]

    def start_recording(self, env_id: str, names: list[list[str]]) -> None:
        """Record every game from here on. `names` has the player in each seat of each game."""
        self.recorders = [
            GameRecorder(env_id, self.engine, game, players) for game, players in enumerate(names)
        ]

    def record(self, game: int) -> Record:
        """Return a game's record so far. With two players, a forfeit makes the other the winner."""
        record = self.recorders[game].record()
        if self.forfeited[game] and self.engine.options.players == 2:
            record.winner = 1 - int(self.last_movers[game])
        return record

    def ask(self, agent: Agent, forfeits: bool) -> Ints:
        """Return the agent's action in each game going on. With `forfeits`, it may be illegal."""
        engine = self.engine
        games = self.playing
        seeds = random_bits_each(self._rng_states, games)
        if forfeits:
            return actions_in(agent.answer(engine, games, seeds), len(games), engine.action_count)
        return checked_reply("the agent", agent.choose(engine, games, seeds), engine, games)

    def play(self, actions: Ints) -> Ints:
        """Play an action in each game that is going on, and return the games that have now ended.

        An illegal action forfeits its game.
        """
        engine = self.engine
        games = self.playing
        commands = np.full(engine.count, IDLE, np.int64)
        commands[games] = actions
        self.last_movers[games] = engine.seats()[games]
        engine.step(commands, self.report)
        self.forfeited[games] = (actions == NO_ACTION) | engine.episodes.illegal[games]
        self.steps[games] += 1
        self._action_hashes[games] = _hashed(self._action_hashes[games], actions + 1)
        if self.recorders:
            for game, action in zip(games.tolist(), actions.tolist(), strict=True):
                if action != NO_ACTION:
                    self.recorders[game].note(action)
        ended = (engine.over() | self.forfeited)[games]
        self.playing = games[~ended]
        return games[ended]

    def hashes(self, final_positions: Array) -> Words:
        """Return a hash of each game's actions and its row of `final_positions`."""
        hashes = self._action_hashes
        for column in final_positions.T:
            hashes = _hashed(hashes, column)
        return hashes


def _hashed(hashes: Words, values: Array) -> Words:
    """Add one more value to each hash. Stored fingerprints of opponents depend on the formula."""
    return (hashes + values.astype(np.uint64)) * _HASH_MULTIPLIER


def actions_in(answer: object, games: int, action_count: int) -> Ints:
    """Return an answer's entry for each game, with `NO_ACTION` for any outside the action space."""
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

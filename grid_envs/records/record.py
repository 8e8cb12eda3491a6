"""An episode's record: making it as a game is played, and replaying it on the env's own rules."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, SupportsInt

from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import GridEnv, engine_of
from grid_envs.core.envs.factory import make_env, make_options
from grid_envs.core.family_components.recording import NO_WINNER, Board, Recording
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.notation import MAX_MOVES
from grid_envs.display.scene import Scene
from grid_envs.records.rows import Rows, empty_rows
from grid_envs.registry import preset
from grid_envs.support import checks

MAX_ACTIONS = MAX_MOVES

# A replay has no random start, never stalls, and lets an illegal last action forfeit the game.
_REPLAY_OPTIONS = {"starts": None, "opening": 0, "max_stall": MAX_ACTIONS + 1, "illegal": "end"}
_OPTIONS_OF_ROWS = {"observation", "reward", "shaping", "gamma"}


def recording_class(env_id: str) -> type[Recording[Engine[Game]]]:
    """The class with which an ID's family records its games."""
    found: type[Recording[Engine[Game]]] = preset(env_id).family.load("recording")
    return found


@dataclasses.dataclass
class Record:
    """All that is needed to replay a game. A record holds data only: no agent, path or code.

    :param env_id: The game's ID.
    :param options: The options that decide which moves are legal and what they lead to.
    :param actions: Every seat's moves.
    :param board: The first position, in 2048 and in a game that was started from a board.
    :param stream: The RNG state at the first position, if chance follows a move.
    :param score: The last score, which a replay must arrive at.
    :param forfeit: Whether the last action was illegal, and ended the game.
    :param players: The players' names, by seat.
    :param winner: The winning seat, -1 for a draw, or None if the game has no result. A game that
        was won by time or resignation has a winner although its moves don't decide it.
    :param turn: The seat to move on `board`, if it is not the one that the game's `mover` gives.
    """

    env_id: str
    options: dict[str, object]
    actions: list[int]
    board: Board | None = None
    stream: int | None = None
    score: int | None = None
    forfeit: bool = False
    players: list[str] = dataclasses.field(default_factory=list)
    winner: int | None = None
    turn: int | None = None

    def scenes(self) -> list[Scene]:
        """The game before each action, and after the last. An impossible game raises an error."""
        return [env.engine.scene(0) for env in self.replay()]

    def start(self, after: int | None = None, env: object = None) -> dict[str, object]:
        """The `options` for a `reset` to a position of this game.

        :param after: How many actions lead to the position. The default is all of them.
        :param env: The env that will be reset, if its board has another size than the record's.
            Each move keeps its name there, so H8 stays H8.
        """
        total = len(self.actions)
        if after is None:
            after = total
        after = checks.integer("the move to start after", after, 0, total)
        replayed = next(itertools.islice(self.replay(), after, None))
        recording = recording_class(self.env_id)(replayed.engine)
        position = recording.position()
        if env is not None and "moves" in position:
            names = map(replayed.action_name, recording.moves())
            position["moves"] = list(map(engine_of(env).parse_action, names))
        return position

    def arrays(self, **options: object) -> Rows:
        """A row for each move of every seat, as `evaluation.collect` gives them.

        :param options: The env's `observation`, `reward`, `shaping` and `gamma`.
        """
        others = options.keys() - _OPTIONS_OF_ROWS
        if others:
            raise ValueError(f"a record has its own rules and seats: leave out {min(others)}")
        env = self._env_at_start(options)
        engine = env.engine
        example = engine.box(engine.options.observation).low
        rows = empty_rows(len(self.actions), example, engine.action_count)
        for row, action in enumerate(self.actions):
            self._check_move(env, row + 1, action)
            rows["observations"][row], rows["masks"][row] = engine.observe(engine.every_game)
            rows["seats"][row] = engine.seats()[0]
            rows["actions"][row] = action
            _, reward, terminated, _, _ = env.step(action)
            rows["rewards"][row] = reward
            rows["terminated"][row] = terminated
        self._check_end(env)
        rows["episodes"][:] = 0
        rows["truncated"][:] = False
        rows["truncated"][-1:] = ~rows["terminated"][-1:]
        return rows

    def replay(self) -> Iterator[GridEnv[Engine[Game]]]:
        """Yield the same env again and again: at the start, and then after each action."""
        env = self._env_at_start({})
        yield env
        for number, action in enumerate(self.actions, 1):
            self._check_move(env, number, action)
            env.step(action)
            yield env
        self._check_end(env)

    def _env_at_start(self, options: Mapping[str, object]) -> GridEnv[Engine[Game]]:
        # A record may set only rules. Another option, such as an opponent, could name a program.
        unknown = self.options.keys() - make_options(self.env_id).rules().keys()
        if unknown:
            raise ValueError(f"a record can't set the option {checks.brief(min(unknown))}")
        if len(self.actions) > MAX_ACTIONS:
            raise ValueError(f"a record can hold at most {MAX_ACTIONS:,} moves")
        recording = recording_class(self.env_id)
        fixed = {**recording.FIXED_OPTIONS, **_REPLAY_OPTIONS}
        env = make_env(self.env_id, **self.options, **fixed, **options)
        if self.winner is not None:
            checks.integer("winner", self.winner, NO_WINNER, env.engine.options.players - 1)
        recording.set_up(env, self.board, self.turn, self.stream)
        return env

    def _check_move(self, env: GridEnv[Engine[Game]], number: int, action: int) -> None:
        if env.engine.over()[0]:
            raise ValueError(f"move {number} comes after the end of the game")
        checks.integer(f"move {number}", action, 0, env.engine.action_count - 1)
        may_be_illegal = self.forfeit and number == len(self.actions)
        if may_be_illegal or env.action_masks()[action]:
            return
        name = env.engine.action_name(action)
        raise ValueError(f"move {number} ({name}) is illegal: {env.engine.why_illegal(0, action)}")

    def _check_end(self, env: GridEnv[Engine[Game]]) -> None:
        end = recording_class(self.env_id)(env.engine)
        score = end.score()
        if None not in (score, self.score) and score != self.score:
            raise ValueError(f"the moves lead to a score of {score}, not the stated {self.score}")
        winner = end.winner()
        if None not in (winner, self.winner) and winner != self.winner:
            raise ValueError(f"the moves lead to winner {winner}, not the stated {self.winner}")


class Outcome(NamedTuple):
    """How a record's moves end, whatever result the record states."""

    winner: int | None
    forfeit: bool


def outcome(record: Record) -> Outcome:
    """Replay a record to its end, which checks every move."""
    (env,) = deque(record.replay(), maxlen=1)
    winner = recording_class(record.env_id)(env.engine).winner()
    return Outcome(winner, forfeit=bool(env.engine.episodes.illegal[0]))


class GameRecorder:
    """Follows one game of an engine, from just after its reset until it is reset again."""

    def __init__(
        self, env_id: str, engine: Engine[Game], game: int = 0, players: Iterable[str] = ()
    ) -> None:
        self._env_id = env_id.removeprefix("grid_envs:")
        self._players = list(players)
        self._recording = recording_class(env_id)(engine, game)
        self._scenes_given = 0  # How many positions `new_scenes` has given.
        self._replay: Iterator[tuple[int, GridEnv[Engine[Game]]]] | None = None
        self._replayed_actions: list[int] = []  # The list that `_replay` reads.

    def note(self, action: SupportsInt) -> None:
        """Call this after each step of the game, with the caller's action."""
        self._recording.note(int(action))

    def record(self) -> Record:
        """The game so far."""
        return Record(self._env_id, players=list(self._players), **self._recording.transcript())

    def new_scenes(self) -> list[Scene]:
        """A scene for each move since the last call, ending with the current position.

        Opponents' moves get their own scenes, and the first call begins with the first position.
        """
        recording = self._recording
        moves_made = len(recording.moves()) + len(recording.forfeit())
        missed: list[Scene] = []
        if self._scenes_given < moves_made:  # The engine has gone past these positions.
            missed = self._replayed_scenes(self._scenes_given, moves_made - 1)
        self._scenes_given = moves_made + 1
        return [*missed, recording.engine.scene(recording.game)]

    def _replayed_scenes(self, first: int, last: int) -> list[Scene]:
        """The scenes after `first` to `last` moves. Each call continues one and the same replay."""
        record = self.record()
        self._replayed_actions[:] = record.actions
        if self._replay is None:
            record.actions = self._replayed_actions
            self._replay = enumerate(record.replay())
        scenes = []
        for moves, env in self._replay:
            if moves >= first:
                scenes.append(env.engine.scene(0))
            if moves == last:
                break
        return scenes

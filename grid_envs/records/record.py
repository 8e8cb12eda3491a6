"""An episode's record: making it as a game is played, and replaying it on the env's own rules."""

import dataclasses
import itertools
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, SupportsInt

from grid_envs.core.batch.engine import Engine
from grid_envs.core.defaults.recording import NO_WINNER, Board, Recording
from grid_envs.core.envs.env import GridEnv, engine_of
from grid_envs.core.envs.factory import make_env, make_options
from grid_envs.core.rules.notation import MAX_MOVES
from grid_envs.display.scene import Scene
from grid_envs.records.rows import Rows, empty_rows
from grid_envs.registry import preset
from grid_envs.support import checks

MAX_ACTIONS = MAX_MOVES


def recording_class(env_id: str) -> type[Recording[Any]]:
    found: type[Recording[Any]] = preset(env_id).family.load("recording")
    return found


@dataclasses.dataclass
class Record:
    """All that is needed to see a game again. It holds data only: no agent, path or code.

    :param env_id: The game's ID.
    :param options: The options that decide what is legal and what follows.
    :param actions: Every seat's moves.
    :param board: The first position, in 2048 and in a game that was started from a board.
    :param stream: The state of the random stream at that position, if chance follows a move.
    :param score: The last score, which replaying must arrive at.
    :param forfeit: Whether the last action was illegal, and ended the game.
    :param players: Names, by seat.
    :param winner: The winning seat, -1 for a draw, or None if the game has no result. A game that
        was won by time or resignation has a winner although its moves don't decide it.
    :param turn: The seat to move on `board`, if it is not the one that the game's `mover` gives.
    """

    env_id: str
    options: dict[str, Any]
    actions: list[int]
    board: Board | None = None
    stream: int | None = None
    score: int | None = None
    forfeit: bool = False
    players: list[str] = dataclasses.field(default_factory=list)
    winner: int | None = None
    turn: int | None = None

    def scenes(self) -> list[Scene]:
        """The game before each action, and after the last. Raises if the record can't be true."""
        return [env.engine.scene(0) for env in self.replay()]

    def start(self, after: int | None = None, env: object = None) -> dict[str, Any]:
        """`options` for `reset`, to start from the position after that many actions, or all.

        :param env: The env that they are for, if its board has another size than the record's.
            Each move keeps its name there, so H8 stays H8.
        """
        total = len(self.actions)
        after = checks.integer(
            "the move to start after", total if after is None else after, 0, total
        )
        own = next(itertools.islice(self.replay(), after, None))
        position = recording_class(self.env_id)(own.engine).position()
        if env is not None and "moves" in position:
            names = map(own.action_name, position["moves"])
            position["moves"] = list(map(engine_of(env).parse_action, names))
        return position

    def arrays(self, **options: object) -> Rows:
        """A row for each move of every seat, as `evaluation.collect` gives them.

        :param options: What is seen and paid: `observation`, `reward`, `shaping` and `gamma`.
        """
        if others := options.keys() - {"observation", "reward", "shaping", "gamma"}:
            raise ValueError(f"a record has its own rules and seats: leave out {min(others)}")
        positions = self._replay(options)
        env, _ = next(positions)
        engine = env.engine
        rows = empty_rows(
            len(self.actions), engine.box(engine.options.observation).low, engine.action_count
        )
        for row, action in enumerate(self.actions):
            rows["observations"][row], rows["masks"][row] = engine.observe(engine.every_game)
            rows["seats"][row], rows["actions"][row] = engine.seats()[0], action
            _, rows["rewards"][row] = next(positions)
            rows["terminated"][row] = engine.episodes.terminated[0]
        next(positions, None)  # This checks the end.
        rows["episodes"][:], rows["truncated"][:] = 0, False
        rows["truncated"][-1:] = ~rows["terminated"][-1:]
        return rows

    def replay(self) -> Iterator[GridEnv[Any]]:
        """Yield one env again and again: at the start, then after each action."""
        return (env for env, _ in self._replay({}))

    def _replay(self, options: dict[str, Any]) -> Iterator[tuple[GridEnv[Any], float]]:
        env = self._first_position(options)
        yield env, 0.0
        for number, action in enumerate(self.actions, 1):
            self._check_move(env, number, action)
            yield env, env.step(action)[1]
        self._check_end(recording_class(self.env_id)(env.engine))

    def _first_position(self, options: dict[str, Any]) -> GridEnv[Any]:
        # Any other option, such as an opponent, could name a program to run.
        if unknown := self.options.keys() - make_options(self.env_id).rules().keys():
            raise ValueError(f"a record can't set the option {checks.brief(min(unknown))}")
        if len(self.actions) > MAX_ACTIONS:
            raise ValueError(f"a record can hold at most {MAX_ACTIONS:,} moves")
        recording = recording_class(self.env_id)
        fixed = recording.FIXED_OPTIONS | {"illegal": "end", "max_stall": MAX_ACTIONS + 1}
        env = make_env(self.env_id, **self.options, **fixed, **options, starts=None, opening=0)
        if self.winner is not None:
            checks.integer("winner", self.winner, NO_WINNER, env.engine.options.players - 1)
        recording.set_up(env, self.board, self.turn, self.stream)
        return env

    def _check_move(self, env: GridEnv[Any], number: int, action: int) -> None:
        if env.engine.over()[0]:
            raise ValueError(f"move {number} comes after the end of the game")
        checks.integer(f"move {number}", action, 0, env.engine.action_count - 1)
        forfeits = self.forfeit and number == len(self.actions)
        if not (forfeits or env.action_masks()[action]):
            name, reason = env.engine.action_name(action), env.engine.why_illegal(0, action)
            raise ValueError(f"move {number} ({name}) is illegal: {reason}")

    def _check_end(self, end: Recording[Any]) -> None:
        score, winner = end.score(), end.winner()
        if None not in (score, self.score) and score != self.score:
            raise ValueError(f"the moves lead to a score of {score}, not the stated {self.score}")
        if None not in (winner, self.winner) and winner != self.winner:
            raise ValueError(f"the moves lead to winner {winner}, not the stated {self.winner}")


class Outcome(NamedTuple):
    """How a record's moves end, whatever result it states."""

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
        self, env_id: str, engine: Engine[Any], game: int = 0, players: Iterable[str] = ()
    ) -> None:
        self._env_id = env_id.removeprefix("grid_envs:")
        self._players = list(players)
        self._recording = recording_class(env_id)(engine, game)
        self._shown = 0  # How many positions `new_scenes` has given.

    def note(self, action: SupportsInt) -> None:
        """Call after each step of the game, with the caller's action."""
        self._recording.note(int(action))

    def record(self) -> Record:
        """The game so far."""
        return Record(self._env_id, players=list(self._players), **self._recording.transcript())

    def new_scenes(self) -> list[Scene]:
        """A scene for each move since the last call, ending with the game as it stands.

        Opponents' moves get their own scenes, and the first call begins with the first position.
        """
        recording = self._recording
        made = len(recording.moves()) + len(recording.forfeit())
        passed: list[Scene] = []
        if self._shown < made:  # The engine has gone past these positions, so they are replayed.
            replayed = itertools.islice(self.record().replay(), self._shown, made)
            passed = [env.engine.scene(0) for env in replayed]
        self._shown = made + 1
        return [*passed, recording.engine.scene(recording.game)]


class Recorder(GameRecorder):
    """Follows one episode of a single env, wherever `set_state` takes it between steps."""

    _passed: dict[int, int]  # The states on the way here, and the number of actions up to each.

    def __init__(self, env: GridEnv[Any], loaded: bool = False) -> None:
        if env.spec is None:
            raise ValueError("only an env made from an ID can be recorded")
        super().__init__(env.spec.id, env.engine)
        self._begin(loaded)

    def note(self, action: SupportsInt) -> None:
        super().note(action)
        if self._loaded and len(self._recording.accepted) == 1:
            try:
                outcome(self.record())
            except ValueError:  # It undid a move from before the record's first position.
                self._begin()
        self._mark()

    def catch_up(self) -> None:
        """Call before each step, and before `record`.

        If the game has gone back, the actions since then are dropped. If it has come to a state
        from elsewhere, the record begins there.
        """
        state = self._recording.engine.get_state().checksum
        if state == self._latest:
            return
        if kept := self._passed.get(state):
            del self._recording.accepted[kept:]
            self._passed = {seen: count for seen, count in self._passed.items() if count <= kept}
            self._mark()
        else:
            self._begin()

    def record(self) -> Record:
        record = super().record()
        if record.score is not None:
            record.score -= self._score_before
        return record

    def _begin(self, loaded: bool = True) -> None:
        self._loaded = loaded  # Whether the game may have a past that the record lacks.
        self._recording = recording_class(self._env_id)(self._recording.engine)
        self._score_before = self._recording.score() or 0  # A record counts from its start.
        self._passed = {}
        self._mark()

    def _mark(self) -> None:
        self._latest = self._recording.engine.get_state().checksum
        self._passed[self._latest] = len(self._recording.accepted)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_record" in state:  # Version 0.1 pickled the env, the record and the latest action.
            env, record = state["_env"], state["_record"]
            GameRecorder.__init__(self, record.env_id, env.engine, 0, record.players)
            recording = self._recording
            recording.board, recording.stream = record.board, record.stream
            recording.accepted = record.actions
            recording.refused = state["_last"] if env.engine.episodes.illegal[0] else None
        else:
            vars(self).update(state)
        if "_passed" not in state:
            self._loaded, self._score_before, self._passed = False, 0, {}
            self._mark()

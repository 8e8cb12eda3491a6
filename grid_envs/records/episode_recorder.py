"""Recording an episode of a single env, whose caller may move it to other states."""

from typing import ClassVar, SupportsInt

from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.rules.game import Game
from grid_envs.pickling import Stored
from grid_envs.records.record import Record, outcome, recording_class


class EpisodeRecorder(Stored):
    """Follows one episode of a single env, wherever `set_state` takes the env between steps.

    :param from_a_state: Whether `set_state` brought the episode, and not `reset`. Such an episode
        may have moves from before the record's first position.
    """

    STORED: ClassVar = {
        "env_id": "_env_id",
        "recording": "_recording",
        "from_a_state": "_from_a_state",
        "score_at_start": "_score_at_start",
        "actions_by_checksum": "_actions_by_checksum",
        "last_checksum": "_last_checksum",
    }

    # For each state on the way here, how many of the caller's actions led to it.
    _actions_by_checksum: dict[int, int]

    def __init__(self, env: GridEnv[Engine[Game]], from_a_state: bool = False) -> None:
        if env.spec is None:
            raise ValueError("only an env made from an ID can be recorded")
        self._env_id = env.spec.id.removeprefix("grid_envs:")
        self._begin(env.engine, from_a_state)

    def note(self, action: SupportsInt) -> None:
        """Call this after each step, with the caller's action."""
        self._recording.note(int(action))
        if self._from_a_state and len(self._recording.accepted) == 1:
            try:
                outcome(self.record())
            except ValueError:  # The action undid a move from before the record's first position.
                self._begin(self._recording.engine, from_a_state=True)
        self._remember_state()

    def catch_up(self) -> None:
        """Follow any `set_state`. Call this before each step, and before `record`.

        If the game has gone back to one of its states, the later actions are dropped. If it has
        come to a state from elsewhere, the record begins there.
        """
        checksum = self._checksum()
        if checksum == self._last_checksum:
            return
        count = self._actions_by_checksum.get(checksum)
        if not count:  # The state is new, or no action led to it.
            self._begin(self._recording.engine, from_a_state=True)
            return
        del self._recording.accepted[count:]
        self._actions_by_checksum = {
            seen: actions for seen, actions in self._actions_by_checksum.items() if actions <= count
        }
        self._remember_state()

    def record(self) -> Record:
        """The episode so far. Its score counts from the record's first position."""
        record = Record(self._env_id, **self._recording.transcript())
        if record.score is not None:
            record.score -= self._score_at_start
        return record

    def _begin(self, engine: Engine[Game], from_a_state: bool) -> None:
        self._from_a_state = from_a_state
        self._recording = recording_class(self._env_id)(engine)
        self._score_at_start = self._recording.score() or 0
        self._actions_by_checksum = {}
        self._remember_state()

    def _remember_state(self) -> None:
        self._last_checksum = self._checksum()
        self._actions_by_checksum[self._last_checksum] = len(self._recording.accepted)

    def _checksum(self) -> int:
        return self._recording.engine.get_state().checksum

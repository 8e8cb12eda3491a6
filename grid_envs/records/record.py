"""An episode's record, and replaying it on the env's own rules."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from grid_envs.core.env import GridEnv
from grid_envs.core.making import make_env, make_options
from grid_envs.core.scene import Scene
from grid_envs.inarow.family import IN_A_ROW
from grid_envs.inarow.notation import cell_name
from grid_envs.registry import preset
from grid_envs.support import checks

MAX_ACTIONS = 1_000_000


@dataclasses.dataclass
class Record:
    """All that is needed to see a game again. It holds data only: no agent, path or code."""

    env_id: str
    options: dict[str, Any]  # Only those that decide what is legal and what follows.
    actions: list[int]  # In-a-row: every seat's moves, from the empty board.
    board: list[list[int]] | None = None  # 2048: the first position,
    stream: int | None = None  # the random stream as it stood then,
    score: int | None = None  # and the last score, which replaying must arrive at.
    forfeit: bool = False  # The last action was illegal, and ended the game.
    players: list[str] = dataclasses.field(default_factory=list)

    def scenes(self) -> list[Scene]:
        """The game before each action, and after the last. Raises if the record can't be true."""
        return [env.engine.scene(0) for env in self.replay()]

    def start(self, after: int | None = None) -> dict[str, Any]:
        """`options` for `reset`, to start from the position after that many actions, or all."""
        total = len(self.actions)
        after = (
            total if after is None else checks.integer("the move to start after", after, 0, total)
        )
        env: Any = next(env for made, env in enumerate(self.replay()) if made == after)
        return {"moves": env.moves} if self.in_a_row else {"board": env.board.tolist()}

    @property
    def in_a_row(self) -> bool:
        return preset(self.env_id).family == IN_A_ROW

    def replay(self) -> Iterator[GridEnv[Any]]:
        """Yield one env again and again: at the start, then after each action."""
        env = self._first_position()
        yield env
        for number, action in enumerate(self.actions, 1):
            if env.engine.over()[0]:
                raise ValueError(f"move {number} comes after the end of the game")
            checks.integer(f"move {number}", action, 0, env.engine.action_count - 1)
            if not env.action_masks()[action] and not (
                self.forfeit and number == len(self.actions)
            ):
                name = cell_name(action, env.engine.options.size[1]) if self.in_a_row else action
                reason = env.engine.why_illegal(0, action)
                raise ValueError(f"move {number} ({name}) is illegal: {reason}")
            env.step(action)
            yield env
        if self.score is not None and (score := env.engine.scene(0).score) != self.score:
            raise ValueError(f"the moves lead to a score of {score}, not the stated {self.score}")

    def _first_position(self) -> GridEnv[Any]:
        # Anything else, such as an opponent, could name a program to run.
        for name in self.options.keys() - make_options(self.env_id).game().keys():
            raise ValueError(f"a record can't set the option {checks.brief(name)}")
        if len(self.actions) > MAX_ACTIONS:
            raise ValueError(f"a record can hold at most {MAX_ACTIONS:,} moves")
        fixed: dict[str, Any] = {"illegal": "end", "max_stall": MAX_ACTIONS + 1}
        if self.in_a_row:
            env = make_env(self.env_id, **self.options, **fixed, opponent=None)
            env.reset()
            self.score = None
            return env
        if self.board is None:
            raise ValueError("a 2048 record needs its first board")
        env = make_env(self.env_id, **self.options, **fixed)
        env.reset(options={"board": self.board})
        env.engine.streams[0] = checks.integer("stream", self.stream, 0, 2**64 - 1)
        return env


class Recorder:
    """Follows one episode of an env, from just after its reset."""

    def __init__(self, env: GridEnv[Any], players: list[str] | None = None) -> None:
        if env.spec is None:
            raise ValueError("only an env made from an ID can be recorded")
        self._env: Any = env
        options = env.engine.options.game()
        self._record = Record(env.spec.id, options, [], players=players or [])
        if not self._record.in_a_row:
            self._record.board, self._record.stream = env.board.tolist(), int(env.engine.streams[0])
        self._last = 0

    def note(self, action: Any) -> None:
        """Call after each step. An ignored move changes nothing, so it is left out."""
        self._last = int(action)
        if not self._env.engine.episodes.illegal[0]:
            self._record.actions.append(self._last)

    def record(self) -> Record:
        """The episode so far."""
        episodes, in_a_row = self._env.engine.episodes, self._record.in_a_row
        forfeit = bool(episodes.illegal[0] & episodes.terminated[0])
        actions = (self._env.moves if in_a_row else self._record.actions) + [self._last] * forfeit
        score = None if in_a_row else self._env.engine.scene(0).score
        return dataclasses.replace(self._record, actions=actions, forfeit=forfeit, score=score)

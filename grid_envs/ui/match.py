"""A sitting at one game, whatever shows it: commands in, a position and a message out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from grid_envs import agents
from grid_envs.core.agent import Agent
from grid_envs.core.env import GridEnv
from grid_envs.records.record import Record, Recorder
from grid_envs.support.console import printable

NEVER_STALLS = {"illegal": "raise", "max_stall": 2**31 - 1}


class Match(ABC):
    """Front ends pass on what a person types, presses or clicks as words for `command`."""

    HELP: str

    def __init__(self, env: GridEnv[Any], seed: int | None, start: dict[str, Any] | None) -> None:
        self.env: Any = env
        self.seed = seed
        self.message = ""
        self.names: list[str] = []
        self.quit = False
        self._start = start
        self._adviser: Agent | None = None
        self._earlier: Record | None = None
        self._words: dict[str, Callable[[], None]] = {
            word: action
            for words, action in (
                ("u undo", self._undo),
                ("r restart", self._restart),
                ("h hint", self._hint),
                ("q quit e exit", self._leave),
            )
            for word in words.split()
        }
        env.reset(seed=seed, options=start)
        self._recorder = Recorder(env)

    @property
    def over(self) -> bool:
        return bool(self.env.engine.over()[0])

    @property
    def computer_to_move(self) -> bool:
        return False

    def advance(self) -> None:  # noqa: B027 (2048 has no computer's turn)
        """Let the computer make one move."""

    def command(self, text: str) -> None:
        """Obey one command. If it can't be done, only `message` changes."""
        word = " ".join(text.lower().split())
        self.message = ""
        try:
            if self.over and word in ("y", "yes", "n", "no"):
                (self._restart if word.startswith("y") else self._leave)()
            elif word in self._words:
                self._words[word]()
            elif self.over:
                raise ValueError("The game is over.")
            else:
                self._move(word)
        except ValueError as error:
            self.message = printable(str(error))
        self._announce()

    def text(self, color: bool, cursor: bool = False) -> str:
        return str(self.env.engine.scene(0).text(color))

    def record(self) -> Record:
        """The current game or, if it has no move yet, the one before."""
        record = self._recorder.record()
        record.players = list(self.names)
        return record if record.actions or self._earlier is None else self._earlier

    def close(self) -> None:
        self.env.close()

    def _step(self, action: int) -> None:
        self.env.step(action)
        self._recorder.note(action)

    def _restart(self) -> None:
        self._earlier = self.record()
        self.env.reset(options=self._start)
        self._recorder = Recorder(self.env)

    def _leave(self) -> None:
        self.quit = True

    def _hint(self) -> None:
        if self.over:
            raise ValueError("The game is over.")
        self._adviser = self._adviser or agents.make("search", self.env, self.seed)
        self._suggest(self._adviser.act(self.env))

    @abstractmethod
    def _move(self, word: str) -> None: ...

    @abstractmethod
    def _undo(self) -> None: ...

    @abstractmethod
    def _suggest(self, action: int) -> None: ...

    @abstractmethod
    def _announce(self) -> None:
        """Add to `message` whatever the new position calls for."""

"""A brain, which is an outside Gomoku program, as an agent: the Gomocup protocol's manager."""

import os
import shlex
import shutil
import time
from typing import Any

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, checked_reply
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.errors import EngineError, OpponentError
from grid_envs.inarow.game import InARow
from grid_envs.inarow.gomocup import protocol
from grid_envs.inarow.gomocup.process import LineProcess
from grid_envs.inarow.gomocup.protocol import OTHER, OWN, RULE_BITS
from grid_envs.support import checks
from grid_envs.support.arrays import Ints, Words

_STARTUP_SECONDS = 60.0
_LATE_SHARE, _LATE_SECONDS = 0.25, 0.2  # Allowed on top of a move's time, for clocks and pipes.
_CHATTER = ("MESSAGE", "DEBUG")


class GomocupAgent(Agent):
    """Runs `command`, with no shell, when the first move is needed.

    :param seconds: The time a move that the brain is told to keep to.
    :param timeout: How long to wait for any answer. By default, a move may be late by a quarter
        and 0.2 s, and the brain has a minute more to start and for its first move.
    """

    RUNS_CODE = True
    TEXT_SETTING = "command"

    def __init__(
        self,
        command: str,
        seed: int | None = None,
        seconds: float = 1.0,
        timeout: float | None = None,
    ) -> None:
        super().__init__(seed)
        self.arguments = [word.strip('"') for word in shlex.split(command, posix=os.name != "nt")]
        if not self.arguments or shutil.which(self.arguments[0]) is None:
            raise EngineError(f"gomocup: there is no program to run in {checks.brief(command)}")
        self.seconds = checks.number("seconds", seconds, 0, 86_400)
        self.timeout = None if timeout is None else checks.number("timeout", timeout, 0, 86_400)
        self._process: LineProcess | None = None
        self._game: dict[str, Any] = {}
        self._known: list[int] = []  # The moves on the brain's board.

    def check(self, engine: Engine[Any]) -> None:
        game = engine.game
        if not (isinstance(game, InARow) and game.players == 2 and game.k == 5):
            raise ValueError("a Gomocup brain plays five in a row: it needs players=2 and k=5")

    def choose(self, engine: TurnEngine[InARow], games: Ints, seeds: Words) -> Ints:
        try:
            if self._process is None or self._game != engine.options.rules():
                self._start(engine)
            return np.array([self._move(engine, game) for game in games.tolist()], np.int64)
        except BaseException:
            self._abandon()
            raise

    def answer(
        self, engine: TurnEngine[InARow], games: Ints, seeds: Words
    ) -> list[int | EngineError]:
        """A failure stands in place of its game's move, so that it forfeits that game alone."""
        answers: list[int | EngineError] = []
        self.choose(engine, games[:0], seeds)  # A brain that can't even start is an error.
        for game in games:
            try:
                answers.append(self.choose(engine, game[None], seeds).item())
            except EngineError as error:
                answers.append(error)
        return answers

    def close(self) -> None:
        if self._process is not None:
            self._process.finish("END")
        self._process = None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_process": None}  # A copy starts its own brain.

    def _abandon(self) -> None:
        if self._process is not None:
            self._process.kill()
        self._process = None

    def _start(self, engine: TurnEngine[InARow]) -> None:
        self.close()
        rows, cols = engine.game.size
        try:
            self._process = LineProcess(self.arguments)
        except OSError as error:
            raise self._failure(f"could not be started: {error.strerror}") from None
        self._game, self._known = engine.options.rules(), []
        start = f"START {rows}" if rows == cols else f"RECTSTART {cols},{rows}"
        if (reply := self._ask(start)).upper() != "OK":
            raise self._failure(f"answered {start} with {checks.brief(reply)}")
        self._process.send(
            f"INFO timeout_turn {round(self.seconds * 1000)}",
            "INFO timeout_match 0",
            f"INFO rule {RULE_BITS[engine.game.rule]}",
        )

    def _move(self, engine: TurnEngine[InARow], game: int) -> int:
        moves, size = engine.moves(game), engine.game.size
        follows = moves[:-1] == self._known
        if self._known and not follows and self._ask("RESTART").upper() != "OK":
            self._start(engine)  # RESTART is optional.
        # Brains often load what a rule needs only when their first move is asked for.
        patience = _LATE_SHARE * self.seconds + _LATE_SECONDS if self._known else _STARTUP_SECONDS
        request = _request(moves, size, follows)
        reply = self._ask("INFO time_left 2147483647", *request, patience=patience)
        try:
            x, y = protocol.numbers(reply.upper().removeprefix("SUGGEST"), 2)
            cell = protocol.cell_at(x, y, size)
            checked_reply("it", [cell], engine, np.array([game]))
        except (ValueError, OpponentError) as error:
            raise self._failure(
                f"answered {reply[:80]!r}, which is no legal move: {error}"
            ) from None
        if reply.upper().startswith("SUGGEST"):
            self._ask(f"PLAY {x},{y}")
        self._known = [*moves, cell]
        return cell

    def _ask(self, *lines: str, patience: float = _STARTUP_SECONDS) -> str:
        process = self._process
        assert process is not None
        limit = self.seconds + patience if self.timeout is None else self.timeout
        process.send(*lines)
        deadline = time.monotonic() + limit
        try:
            while True:
                reply = process.receive(deadline - time.monotonic())
                if not reply.upper().startswith(_CHATTER):
                    return reply
        except TimeoutError:
            raise self._failure(f"did not answer within {limit:g} s") from None
        except EOFError as status:
            raise self._failure(f"exited with status {status} instead of answering") from None

    def _failure(self, what: str) -> EngineError:
        return EngineError(f"the brain {self.arguments[0]} {what}")


def _request(moves: list[int], size: tuple[int, int], follows: bool) -> list[str]:
    """The lines that ask for a move. If the position `follows` the brain's, one move tells it."""
    if not moves:
        return ["BEGIN"]
    if follows:
        return [f"TURN {protocol.coordinates(moves[-1], size)}"]
    to_move = len(moves) % 2
    stones = [
        f"{protocol.coordinates(cell, size)},{OWN if number % 2 == to_move else OTHER}"
        for number, cell in enumerate(moves)
    ]
    return ["BOARD", *stones, "DONE"]

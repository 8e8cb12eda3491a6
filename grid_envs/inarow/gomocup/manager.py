"""The Gomocup protocol's manager: an agent that runs a brain, which is an outside program."""

import os
import shlex
import shutil
import time
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, checked_reply
from grid_envs.core.rules.game import Game
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.errors import EngineError, OpponentError
from grid_envs.inarow.game import InARow
from grid_envs.inarow.gomocup import protocol
from grid_envs.inarow.gomocup.process import LineProcess
from grid_envs.inarow.gomocup.protocol import OTHER, OWN, RULE_BITS
from grid_envs.support import checks
from grid_envs.support.arrays import Ints, Words

_STARTUP_SECONDS = 60.0
# Clocks and pipes take time, so a move may be late by this share of its time plus these seconds.
_LATE_SHARE = 0.25
_LATE_SECONDS = 0.2
# A brain may write its move a moment before it listens again. Rapfi drops what arrives meanwhile.
_PAUSE_AFTER_MOVE_SECONDS = 0.01
_MAX_SECONDS = 86_400
_NO_TIME_LIMIT = 2**31 - 1  # The protocol's `time_left` for a match with no limit.
_CHATTER = ("MESSAGE", "DEBUG")  # Lines that begin like this are no answers.


class GomocupAgent(Agent):
    """Plays the moves of a Gomocup brain.

    :param command: The brain's command line. It is run, with no shell, for the first move.
    :param seconds: The time for each move that the brain is told to keep to.
    :param timeout: How long to wait for any answer. By default a move may be late by a quarter of
        `seconds` plus 0.2 s, and the brain has a minute more to start and for its first move.
    """

    RUNS_CODE = True
    TEXT_SETTING = "command"
    STORED: ClassVar = {"arguments": "arguments", "seconds": "seconds", "timeout": "timeout"}
    # A copy starts a brain of its own.
    NOT_STORED = ("_process", "_rules", "_known_moves", "_listens_at")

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
        self.seconds = checks.number("seconds", seconds, 0, _MAX_SECONDS)
        if timeout is not None:
            timeout = checks.number("timeout", timeout, 0, _MAX_SECONDS)
        self.timeout = timeout
        self._forget_brain()

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._forget_brain()

    def check(self, engine: Engine[Game]) -> None:
        game = engine.game
        if not isinstance(game, InARow) or not game.is_five_in_a_row:
            raise ValueError("a Gomocup brain plays five in a row: it needs players=2 and k=5")

    def choose(self, engine: TurnEngine[InARow], games: Ints, seeds: Words) -> Ints:
        try:
            if self._process is None or self._rules != engine.options.rules():
                self._start(engine)
            return np.array([self._move(engine, game) for game in games.tolist()], np.int64)
        except BaseException:
            self._abandon()
            raise

    def answer(
        self, engine: TurnEngine[InARow], games: Ints, seeds: Words
    ) -> list[int | EngineError]:
        """Like `choose`, but a failure takes its move's place, so that only that game is lost."""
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
        self._forget_brain()

    def _forget_brain(self) -> None:
        self._process: LineProcess | None = None
        self._rules: Mapping[str, object] = {}  # The rules that the brain was started for.
        self._known_moves: list[int] = []  # The moves on the brain's board.
        self._listens_at = 0.0  # By `time.monotonic`.

    def _abandon(self) -> None:
        if self._process is not None:
            self._process.kill()
        self._forget_brain()

    def _start(self, engine: TurnEngine[InARow]) -> None:
        self.close()
        rows, cols = engine.game.size
        try:
            self._process = LineProcess(self.arguments)
        except OSError as error:
            raise self._failure(f"could not be started: {error.strerror}") from None
        self._rules = engine.options.rules()
        start = f"START {rows}" if rows == cols else f"RECTSTART {cols},{rows}"
        reply = self._ask(start)
        if reply.upper() != "OK":
            raise self._failure(f"answered {start} with {checks.brief(reply)}")
        self._process.send(
            f"INFO timeout_turn {round(self.seconds * 1000)}",
            "INFO timeout_match 0",
            f"INFO rule {RULE_BITS[engine.game.rule]}",
        )

    def _move(self, engine: TurnEngine[InARow], game: int) -> int:
        moves = engine.moves(game)
        size = engine.game.size
        follows = moves[:-1] == self._known_moves
        if self._known_moves and not follows:
            self._clear_board(engine)
        # Brains often load what a rule needs only when their first move is asked for.
        patience = _STARTUP_SECONDS
        if self._known_moves:
            patience = _LATE_SHARE * self.seconds + _LATE_SECONDS
        request = _request(moves, size, follows)
        reply = self._ask(f"INFO time_left {_NO_TIME_LIMIT}", *request, patience=patience)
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
        self._known_moves = [*moves, cell]
        self._listens_at = time.monotonic() + _PAUSE_AFTER_MOVE_SECONDS
        return cell

    def _clear_board(self, engine: TurnEngine[InARow]) -> None:
        """Ask for a RESTART. A brain need not know that command, and is then started again."""
        if self._ask("RESTART").upper() != "OK":
            self._start(engine)

    def _ask(self, *lines: str, patience: float = _STARTUP_SECONDS) -> str:
        """Send lines, and wait for the answer for `patience` seconds more than a move's time."""
        process = self._process
        assert process is not None
        limit = self.seconds + patience if self.timeout is None else self.timeout
        time.sleep(max(self._listens_at - time.monotonic(), 0))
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
    """The lines that ask for a move. `follows` says that the brain lacks only the last move."""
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

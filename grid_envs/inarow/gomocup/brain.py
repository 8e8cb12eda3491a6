"""An agent of this package as a brain: the side of the Gomocup protocol that answers a manager."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from grid_envs.core.provenance.permissions import permitting
from grid_envs.inarow.family import IN_A_ROW
from grid_envs.inarow.gomocup import protocol
from grid_envs.inarow.gomocup.player import Player
from grid_envs.inarow.gomocup.protocol import MAX_LINE, OTHER, OWN
from grid_envs.inarow.kernels.rules import MAX_CELLS, RULES
from grid_envs.registry import agent_entry_points
from grid_envs.support import checks
from grid_envs.support.console import printable
from grid_envs.version import __version__

_SAFETY = 0.6  # The share of the allowed time that the search is given.
_MOVES_TO_GO = 20  # The match's remaining time is shared among this many moves.
_MAX_DIGITS = 19  # A longer number in an INFO line is ignored.


class _Stone(NamedTuple):
    cell: int
    side: int  # OWN or OTHER.


class Brain:
    """Answers a manager's commands. A refused command leaves the position as it was."""

    def __init__(self, agent: str, seed: int | None = None, trust: bool = False) -> None:
        # A trained agent may fit only one board, so it is built when START names the board.
        names = agent_entry_points(IN_A_ROW)
        is_named = agent.partition(":")[0] in names
        if not is_named and not _is_path(agent):
            raise ValueError(
                f"unknown agent {agent!r}: give {checks.listing(names)}, "
                "or the path of a run folder or model file"
            )
        self._agent = agent
        self._seed = seed
        self._trust = trust
        self._size: tuple[int, int] | None = None
        # For each rule, the agent, or the reason why the agent can't play under that rule.
        self._players: dict[str, Player | ValueError] = {}
        self._stones: list[_Stone] = []  # In the order of play.
        self._info: dict[str, int] = {}

    def serve(self, commands: TextIO, replies: TextIO) -> None:
        """Run until END or the end of input."""
        lines = _lines(commands)
        handlers: dict[str, Callable[[str], str | None]] = {
            "START": self._start_square,
            "RECTSTART": self._start_rectangle,
            "RESTART": lambda _: self._start(self._board_size()),
            "BEGIN": lambda _: self._reply(self._stones),
            "TURN": lambda text: self._reply([*self._stones, _Stone(self._cell(text), OTHER)]),
            "BOARD": lambda _: self._reply(self._read_board(lines)),
            "TAKEBACK": self._take_back,
            "INFO": self._note_info,
            "ABOUT": lambda _: f'name="grid_envs", version="{__version__}"',
        }
        with contextlib.closing(self):
            for line in lines:
                word, _, text = " ".join(line.split()).partition(" ")
                if word.upper() == "END":
                    return
                try:
                    handler = handlers.get(word.upper(), lambda _: "UNKNOWN command")
                    reply = handler(text)
                except ValueError as error:
                    reply = f"ERROR {printable(str(error))}"
                if reply is not None:
                    replies.write(f"{reply}\r\n")
                    replies.flush()

    def prepare(self, size: tuple[int, int]) -> None:
        """Get ready for a board under every rule, since a manager names the rule after START."""
        players: dict[str, Player | ValueError] = {}
        for rule in RULES:
            try:
                with permitting(self._trust):
                    players[rule] = Player(self._agent, size, rule, self._seed)
            except ValueError as refusal:
                players[rule] = refusal
        refusals = [player for player in players.values() if isinstance(player, ValueError)]
        if len(refusals) == len(RULES):
            raise refusals[0]
        self.close()
        self._size = size
        self._players = players

    def close(self) -> None:
        for player in self._players.values():
            if isinstance(player, Player):
                player.close()

    def _board_size(self) -> tuple[int, int]:
        if self._size is None:
            raise ValueError("START must come first")
        return self._size

    def _cell(self, text: str) -> int:
        x, y = protocol.numbers(text, 2)
        return protocol.cell_at(x, y, self._board_size())

    def _start_square(self, text: str) -> str:
        (side,) = protocol.numbers(text, 1)
        return self._start((side, side))

    def _start_rectangle(self, text: str) -> str:
        cols, rows = protocol.numbers(text, 2)
        return self._start((rows, cols))

    def _start(self, size: tuple[int, int]) -> str:
        if size != self._size:
            self.prepare(size)
        self._stones = []
        return "OK"

    def _note_info(self, text: str) -> None:
        """INFO is never answered, so an unsupported rule is refused at the next move."""
        key, _, value = text.partition(" ")
        if value.removeprefix("-").isdecimal() and len(value) <= _MAX_DIGITS:
            self._info[key.lower()] = int(value)

    def _take_back(self, text: str) -> str:
        cell = self._cell(text)
        remaining = [stone for stone in self._stones if stone.cell != cell]
        if len(remaining) == len(self._stones):
            raise ValueError(f"there is no stone at {text}")
        self._stones = remaining
        return "OK"

    def _read_board(self, lines: Iterator[str]) -> list[_Stone]:
        rows: list[str] = []
        for line in lines:  # Read up to DONE first, so that an error leaves no stray lines.
            if line.upper() == "DONE":
                break
            if len(rows) <= MAX_CELLS:
                rows.append(line)
        stones = [protocol.numbers(row, 3) for row in rows]
        if any(side not in (OWN, OTHER) for _, _, side in stones):
            raise ValueError("only fields 1 and 2 are supported: no continuous games")
        return [_Stone(protocol.cell_at(x, y, self._board_size()), side) for x, y, side in stones]

    def _reply(self, stones: list[_Stone]) -> str:
        size = self._board_size()
        cell = self._player().reply(_in_turns(stones), self._seconds())
        self._stones = [*stones, _Stone(cell, OWN)]
        return protocol.coordinates(cell, size)

    def _player(self) -> Player:
        bits = self._info.get("rule", 0)
        rule = protocol.rule_of_bits(bits)
        if rule is None:
            raise ValueError(f"rule {bits} is not supported: only freestyle, exact five and Renju")
        player = self._players[rule]
        if isinstance(player, ValueError):
            raise player
        return player

    def _seconds(self) -> float | None:
        """How long to think, or None if the manager has set no limit."""
        limits = []  # In milliseconds.
        if "timeout_turn" in self._info:
            limits.append(self._info["timeout_turn"])
        match_is_unlimited = self._info.get("timeout_match") == 0
        if "time_left" in self._info and not match_is_unlimited:
            limits.append(self._info["time_left"] // _MOVES_TO_GO)
        if not limits:
            return None
        return _SAFETY * max(min(limits), 0) / 1000


def _is_path(text: str) -> bool:
    return text != "" and Path(text).expanduser().exists()


def _in_turns(stones: list[_Stone]) -> list[int]:
    """The stones' cells, with Black's and White's taking turns."""
    own = [stone.cell for stone in stones if stone.side == OWN]
    other = [stone.cell for stone in stones if stone.side == OTHER]
    if len(other) - len(own) not in (0, 1):
        raise ValueError(f"it can't be my turn with {len(own)} stones against {len(other)}")
    plays_black = len(own) == len(other)
    moves = own + other
    moves[::2] = own if plays_black else other
    moves[1::2] = other if plays_black else own
    return moves


def _lines(commands: TextIO) -> Iterator[str]:
    """Each non-empty line, cut to `MAX_LINE`."""
    while line := commands.readline(MAX_LINE):
        rest = line
        while rest and not rest.endswith("\n"):  # Skip the rest of a line that is too long.
            rest = commands.readline(MAX_LINE)
        if line.strip():
            yield line.strip()

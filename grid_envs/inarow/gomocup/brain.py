"""One of our agents as a Gomoku engine: the engine's side of the Gomocup protocol."""

from collections.abc import Callable, Iterator
from typing import Any, TextIO

from grid_envs.core.making import make_env
from grid_envs.inarow.agents.search import SearchAgent
from grid_envs.inarow.gomocup import protocol
from grid_envs.inarow.gomocup.protocol import MAX_LINE, OTHER, OWN, RULE_BITS
from grid_envs.registry import make_agent
from grid_envs.support.console import printable
from grid_envs.version import __version__

_SAFETY = 0.6  # The share of the allowed time that the search is given.
_MOVES_TO_GO = 20
_CONTINUOUS = 2  # A rule bit that only changes what the manager does after a win.


class Brain:
    """Answers a manager's commands. A refused command leaves the position as it was."""

    def __init__(self, agent: str, seed: int | None = None) -> None:
        self._env = make_env("Gomoku-v0", opponent=None)
        self._agent = make_agent(agent, self._env, seed)
        self._own_budget = agent != "search"  # Plain `search` keeps to the manager's clock.
        self._size: tuple[int, int] | None = None
        self._stones: list[tuple[int, int]] = []  # Cell and side, in the order played.
        self._info: dict[str, int] = {}

    def serve(self, commands: TextIO, replies: TextIO) -> None:
        """Run until END or the end of input."""
        lines = _lines(commands)
        handlers: dict[str, Callable[[str], str | None]] = {
            "START": lambda text: self._start(*protocol.numbers(text, 1) * 2),
            "RECTSTART": lambda text: self._start(*protocol.numbers(text, 2)),
            "RESTART": lambda _: self._start(*self._board()[::-1]),
            "BEGIN": lambda _: self._reply(self._stones),
            "TURN": lambda text: self._reply([*self._stones, (self._cell(text), OTHER)]),
            "BOARD": lambda _: self._reply(self._read_board(lines)),
            "TAKEBACK": self._take_back,
            "INFO": self._note,
            "ABOUT": lambda _: f'name="grid_envs", version="{__version__}"',
        }
        with self._agent:
            for line in lines:
                word, text = [*line.split(None, 1), ""][:2]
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

    def _board(self) -> tuple[int, int]:
        if self._size is None:
            raise ValueError("START must come first")
        return self._size

    def _cell(self, text: str) -> int:
        x, y = protocol.numbers(text, 2)
        return protocol.cell_at(x, y, self._board())

    def _start(self, cols: int, rows: int) -> str:
        self._prepare((rows, cols), "freestyle")
        self._size, self._stones = (rows, cols), []
        return "OK"

    def _prepare(self, size: tuple[int, int], rule: str) -> Any:
        options = self._env.engine.options
        if (options.size, options.rule) != (size, rule):
            env = make_env("Gomoku-v0", size=size, rule=rule, opponent=None)
            self._agent.check(env.engine)
            self._env = env
        return self._env

    def _note(self, text: str) -> None:
        """INFO is never answered, so a rule that we don't play is refused at the next move."""
        key, _, value = text.partition(" ")
        if value.strip().removeprefix("-").isdecimal() and len(value) < 20:
            self._info[key.lower()] = int(value)

    def _take_back(self, text: str) -> str:
        cell = self._cell(text)
        if cell not in dict(self._stones):
            raise ValueError(f"there is no stone at {text}")
        self._stones = [stone for stone in self._stones if stone[0] != cell]
        return "OK"

    def _read_board(self, lines: Iterator[str]) -> list[tuple[int, int]]:
        rows: list[str] = []
        for line in lines:  # Read up to DONE first, so that an error leaves no stray lines.
            if line.upper() == "DONE":
                break
            if len(rows) <= 26 * 26:
                rows.append(line)
        stones = [protocol.numbers(row, 3) for row in rows]
        if any(side not in (OWN, OTHER) for _, _, side in stones):
            raise ValueError("only fields 1 and 2 are supported: no continuous games")
        return [(protocol.cell_at(x, y, self._board()), side) for x, y, side in stones]

    def _reply(self, stones: list[tuple[int, int]]) -> str:
        own, other = ([cell for cell, side in stones if side == who] for who in (OWN, OTHER))
        if len(other) - len(own) not in (0, 1):
            raise ValueError(f"it can't be my turn with {len(own)} stones against {len(other)}")
        moves = own + other
        moves[::2], moves[1::2] = (own, other) if len(own) == len(other) else (other, own)
        env = self._prepare(self._board(), self._rule())
        try:
            env.reset(options={"moves": moves})
        except ValueError:
            if not _reach_in_another_order(env, moves):
                raise
        self._keep_time()
        cell = self._agent.act(env)
        self._stones = [*stones, (cell, OWN)]
        return protocol.coordinates(cell, self._board())

    def _rule(self) -> str:
        bits = self._info.get("rule", 0) & ~_CONTINUOUS
        for rule, bit in RULE_BITS.items():
            if bits == bit or (rule == "renju" and bits == bit | RULE_BITS["exact"]):
                return rule
        raise ValueError(f"rule {bits} is not supported: only freestyle, exact five and Renju")

    def _keep_time(self) -> None:
        limits = [self._info["timeout_turn"]] if "timeout_turn" in self._info else []
        if self._info.get("timeout_match") != 0 and "time_left" in self._info:
            limits.append(self._info["time_left"] // _MOVES_TO_GO)
        if limits and not self._own_budget and isinstance(self._agent, SearchAgent):
            self._agent.set_budget(None, _SAFETY * max(min(limits), 0) / 1000)


def _reach_in_another_order(env: Any, moves: list[int]) -> bool:
    """BOARD may list stones in any order, and so build an overline by way of an exact five."""
    env.reset()
    pending = moves[::2], moves[1::2]
    for turn in range(len(moves)):
        for cell in pending[turn % 2]:
            if env.action_masks()[cell]:
                if not env.step(cell)[2]:
                    break
                env.undo()
        else:
            return False
        pending[turn % 2].remove(cell)
    return True


def _lines(commands: TextIO) -> Iterator[str]:
    """Each non-empty line, cut to `MAX_LINE`."""
    while line := commands.readline(MAX_LINE):
        rest = line
        while rest and not rest.endswith("\n"):
            rest = commands.readline(MAX_LINE)
        if line := line.strip().removeprefix("\ufeff").strip():
            yield line

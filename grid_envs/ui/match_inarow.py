"""Any mix of people and agents playing k in a row."""

import re
from contextlib import ExitStack
from typing import Any

from grid_envs import agents
from grid_envs.core.agent import Agent
from grid_envs.core.making import make_env
from grid_envs.inarow.notation import cell_name, marks
from grid_envs.support import checks
from grid_envs.support.console import printable
from grid_envs.ui.match import NEVER_STALLS, Match

HUMAN = "human"
_STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}


class InARowMatch(Match):
    """`seats` names who plays each seat: `"human"`, or anything that `agents.make` takes."""

    HELP = "Type a move (b2, or row col), or: u undo, r restart, b next begins, h hint, q quit"

    def __init__(
        self,
        env_id: str,
        options: dict[str, Any],
        seed: int | None,
        start: dict[str, Any] | None,
        seats: list[Any],
    ) -> None:
        env = make_env(env_id, **options | NEVER_STALLS | {"opponent": None})
        players = env.engine.options.players
        if len(seats) != players:
            raise ValueError(f"seats must name {players} players, not {len(seats)}")
        super().__init__(env, seed, start)
        self.names = [seat if isinstance(seat, str) else type(seat).__name__ for seat in seats]
        self._owned = ExitStack()
        self._agents = [self._seat(who, number) for number, who in enumerate(seats)]
        self._words |= dict.fromkeys(("b", "begin"), self.rotate)
        rows, cols = env.engine.options.size
        self.cursor: int = rows // 2 * cols + cols // 2

    @property
    def computer_to_move(self) -> bool:
        return not self.over and self._agents[self._turn] is not None

    def advance(self) -> None:
        agent = self._agents[self._turn]
        if agent is not None:
            self._step(agent.act(self.env))
            self._announce()

    def rotate(self) -> None:
        """Start again with the next player beginning."""
        self._restart()
        self.names = self.names[1:] + self.names[:1]
        self._agents = self._agents[1:] + self._agents[:1]

    def text(self, color: bool, cursor: bool = False) -> str:
        shown = self.cursor if cursor and not self.over else None
        who = zip(marks(len(self.names)), self.names, strict=True)
        seats = "  ".join(f"{mark}: {name}" for mark, name in who)
        return f"{printable(seats)}\n{self.env.engine.scene(0).text(color, shown)}"

    def close(self) -> None:
        self._owned.close()
        super().close()

    @property
    def _turn(self) -> int:
        return int(self.env.engine.batch.turns[0])

    def _seat(self, who: Any, number: int) -> Agent | None:
        if isinstance(who, str) and who.lower() == HUMAN:
            return None
        agent = agents.make(who, self.env, None if self.seed is None else self.seed + number)
        return agent if agent is who else self._owned.enter_context(agent)

    def _move(self, word: str) -> None:
        rows, cols = self.env.engine.options.size
        if word in _STEPS:
            (row, col), (down, across) = divmod(self.cursor, cols), _STEPS[word]
            self.cursor = min(max(row + down, 0), rows - 1) * cols + min(
                max(col + across, 0), cols - 1
            )
            return
        cell = read_cell(word, rows, cols) if word else self.cursor
        if not self.env.action_masks()[cell]:
            raise ValueError(f"{self.env.engine.why_illegal(0, cell)}. Try another cell.")
        self.cursor = cell
        self._step(cell)

    def _undo(self) -> None:
        """Go back to before the last move that a person made."""
        first, made = int(self.env.engine.batch.starts[0]), len(self.env.moves)
        by_people = [j for j in range(first, made) if self._agents[j % len(self._agents)] is None]
        if not by_people:
            raise ValueError("There is no move to undo.")
        for _ in range(by_people[-1], made):
            self.env.undo()

    def _suggest(self, action: int) -> None:
        self.cursor = action
        self.message = f"Hint: {cell_name(action, self.env.engine.options.size[1])}"

    def _announce(self) -> None:
        if self.over:
            self.message = "Game over. Play again? (y/n)"


def read_cell(text: str, rows: int, cols: int) -> int:
    """Read `h8`, `row col` or `row,col`, as the board prints them: from 1 at the top left."""
    number, gap = r"(-?[0-9]{1,9})", r"(?:\s*[,;]\s*|\s+)"
    text = text.lower().strip("() ")
    if found := re.fullmatch(rf"([a-z]){gap}?{number}", text):
        col, row = found.groups()
    elif found := re.fullmatch(rf"{number}{gap}?([a-z])", text) or re.fullmatch(
        number + gap + number, text
    ):
        row, col = found.groups()
    else:
        raise ValueError(f"Can't read {checks.brief(text)}: type a cell such as b2, or row col.")
    down, across = int(row) - 1, ord(col) - ord("a") if col.isalpha() else int(col) - 1
    if not (0 <= down < rows and 0 <= across < cols):
        last = cell_name(rows * cols - 1, cols)
        raise ValueError(
            f"{text} is off the board, which runs from A1 (1 1) to {last} ({rows} {cols})."
        )
    return down * cols + across

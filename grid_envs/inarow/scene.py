"""What there is to show of an in-a-row game, whatever draws it."""

import dataclasses
import string

from grid_envs.core.arrays import Bytes


def marks(players: int) -> str:
    """Each seat's letter."""
    return "XO" if players == 2 else string.ascii_lowercase[:players]


def cell_name(cell: int, cols: int) -> str:
    """A cell as printed: its column's letter, then its row's number, from 1 at the top."""
    row, col = divmod(cell, cols)
    return f"{string.ascii_uppercase[col]}{row + 1}"


@dataclasses.dataclass(frozen=True, eq=False)
class Scene:
    board: Bytes  # (rows, cols): 0 for empty, else seat + 1
    players: int
    k: int
    turn: int
    last: int | None
    line: tuple[int, ...]  # The winning cells, in order.
    forbidden: tuple[int, ...]
    winner: int | None
    illegal: bool
    terminated: bool
    truncated: bool

    @property
    def status(self) -> str:
        """Whose turn it is, or the result."""
        mark = marks(self.players)
        if self.terminated and self.illegal:
            result = "" if self.winner is None else f": {mark[self.winner]} wins"
            return f"{mark[self.turn]} forfeits by an illegal move{result}"
        if self.terminated:
            return "Draw" if self.winner is None else f"{mark[self.winner]} wins"
        if self.truncated:
            return "Stopped before the end"
        return f"{mark[self.turn]} to move" + (" (illegal move ignored)" if self.illegal else "")

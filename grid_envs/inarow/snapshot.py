"""What there is to show of an in-a-row game, whatever draws it."""

import dataclasses
from collections.abc import Sequence

from grid_envs.inarow.notation import marks
from grid_envs.support.arrays import Bytes


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot:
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

    def describe(self, names: Sequence[str] | None = None) -> str:
        """Whose turn it is, or the result. Seats go by their marks unless they have `names`."""
        mark = names or marks(self.players)
        if self.terminated and self.illegal:
            result = "" if self.winner is None else f": {mark[self.winner]} wins"
            return f"{mark[self.turn]} forfeits by an illegal move{result}"
        if self.terminated:
            return "Draw" if self.winner is None else f"{mark[self.winner]} wins"
        if self.truncated:
            return "Stopped before the end"
        return f"{mark[self.turn]} to move" + (" (illegal move ignored)" if self.illegal else "")

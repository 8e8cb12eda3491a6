"""What there is to show of one game, whichever renderer shows it."""

import dataclasses
from collections.abc import Sequence
from typing import Protocol

from grid_envs.support.arrays import Array, Bools


class Scene(Protocol):
    """A position that can be rendered. A scene stays as it is when the game goes on."""

    def text(self, color: bool) -> str:
        """ANSI text, or plain ASCII. Every line ends in a newline."""

    def picture(self) -> Array:
        """RGB, `(height, width, 3)` uint8. Its size depends only on the game's options."""


@dataclasses.dataclass(frozen=True, eq=False)
class Snapshot:
    """How a game stands."""

    board: Array  # The board as users see it.
    legal: Bools
    players: int
    turn: int
    last: int | None  # The last action.
    last_name: str | None  # How a player would write the last action.
    scores: tuple[float, ...]  # Each seat's return so far under the rules, or NaN if it is hidden.
    winner: int | None
    illegal: bool
    terminated: bool
    truncated: bool

    def describe(self, names: Sequence[str]) -> str:
        """Whose turn it is, or the result, with a name for each seat."""
        if self.terminated and self.illegal:
            result = "" if self.winner is None else f": {names[self.winner]} wins"
            return f"{names[self.turn]} forfeits by an illegal move{result}"
        if self.terminated and self.players == 1:
            return f"Game over with a score of {self.scores[0]:g}"
        if self.terminated:
            return "Draw" if self.winner is None else f"{names[self.winner]} wins"
        if self.truncated:
            return "Stopped before the end"
        note = " (illegal move ignored)" if self.illegal else ""
        return f"{names[self.turn]} to move{note}"

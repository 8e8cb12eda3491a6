"""Any mix of people and agents playing k in a row."""

import string
from typing import cast

from grid_envs.core.defaults.match import NO, YES, Match
from grid_envs.inarow.drawing.scene import Scene
from grid_envs.inarow.env import InARowEnv
from grid_envs.inarow.notation import cell_name
from grid_envs.support.console import printable

# The letters of `"ansi"` frames would look like columns to someone who types cells.
_MARKS = "XO#@%&+$=~"
_STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_LEGEND_ACROSS = 5
_COSTLY_LETTERS = {"e": "exit", "q": "quit", "r": "restart", "b": "begin"}
_QUESTIONS = {"exit": "Quit?", "quit": "Quit?", "restart": "Restart?", "begin": "Start again?"}


class InARowMatch(Match[InARowEnv]):
    MOVE_HELP = "Type a cell, such as b2, or its row and column."

    def help(self, cursor: bool = False) -> str:
        moves, commands = super().help().split("\n")
        if cursor:
            moves = "Type a cell such as b2, or move the < > cursor with the arrows. Then Enter."
        return f"{moves}\n{commands}"

    def text(self, color: bool, cursor: bool = False) -> str:
        shown = self.cursor if cursor and not self.over else None
        board = self._scene.text(color, shown, _MARKS)
        # Renju's rules speak of Black, who is X on this screen.
        message = self.message.replace("forbidden to Black", f"forbidden to {_MARKS[0]}")
        return "\n".join([*self._legend(), board + message])

    def focus(self) -> int:
        return len(self._legend()) + 1 + self.cursor // self._cols  # 1 for the columns' letters.

    def is_clickable(self) -> bool:
        return True

    def click(self, x: int, y: int) -> None:
        from grid_envs.inarow.drawing.picture import Layout  # Pillow is optional.

        cell = Layout.of(self._scene).cell_at(x, y)
        if cell is not None:
            self.command(cell_name(cell, self._cols))

    @property
    def _scene(self) -> Scene:
        return cast(Scene, self.env.engine.scene(0))

    @property
    def _cols(self) -> int:
        return int(self.env.engine.game.size[1])

    def _legend(self) -> list[str]:
        """Lines that say what each sign on the board stands for."""
        signs = [f"{_MARKS[seat]}: {printable(name)}" for seat, name in enumerate(self.names)]
        if self.env.engine.game.rule == "renju":
            signs.append(f"*: forbidden to {_MARKS[0]}")
        starts = range(0, len(signs), _LEGEND_ACROSS)
        return ["  ".join(signs[start : start + _LEGEND_ACROSS]) for start in starts]

    def _begin(self) -> None:
        super()._begin()
        self.cursor: int = self.env.engine.game.size[0] // 2 * self._cols + self._cols // 2
        self._unconfirmed: str | None = None  # The command that waits for a yes.

    def _obey(self, word: str) -> None:
        asked, self._unconfirmed = self._unconfirmed, None
        if asked and word in YES:
            super()._obey(asked)
        elif self._may_be_a_slip(word):
            self._unconfirmed = _COSTLY_LETTERS[word]
            question = _QUESTIONS[self._unconfirmed]
            self.message = f"{question} (y/n)   A move needs its row too, as in {word}2."
        elif not (asked and word in (*NO, "")):
            super()._obey(word)

    def _may_be_a_slip(self, word: str) -> bool:
        """Whether this would give up the game, but may be a cell that lacks its row."""
        if self.over or word not in _COSTLY_LETTERS:
            return False
        leaves = _COSTLY_LETTERS[word] in ("exit", "quit")
        return word in string.ascii_lowercase[: self._cols] and (leaves or bool(self._history))

    def _move(self, word: str) -> None:
        if word in _STEPS:
            self._move_cursor(*_STEPS[word])
            return
        cell = self.env.engine.parse_action(word) if word else self.cursor
        self._play(cell)
        self.cursor = cell

    def _move_cursor(self, down: int, across: int) -> None:
        rows, cols = self.env.engine.game.size
        row, col = divmod(self.cursor, cols)
        if 0 <= row + down < rows and 0 <= col + across < cols:
            self.cursor += down * cols + across

    def _undo(self) -> None:
        cursor = self.cursor
        super()._undo()
        self.cursor = cursor

    def _suggest(self, action: int) -> None:
        super()._suggest(action)
        self.cursor = action

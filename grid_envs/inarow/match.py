"""People and agents playing k in a row, with a cursor and a legend of the marks."""

import dataclasses
import string
from typing import cast

from grid_envs.core.family_components.match import NO, YES, Match
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.display.grid import GridScene
from grid_envs.inarow.game import InARow
from grid_envs.support.console import printable

# The letters of `"ansi"` frames would look like columns to someone who types cells.
_MARKS = "XO#@%&+$=~"
_CURSOR_STEPS = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
_LEGEND_ENTRIES_PER_LINE = 5
# The commands that give up the game, under their letters, which may also be columns.
_COMMANDS_BY_LETTER = {"e": "exit", "q": "quit", "r": "restart", "b": "begin"}
_QUESTIONS = {"exit": "Quit?", "quit": "Quit?", "restart": "Restart?", "begin": "Start again?"}


class InARowMatch(Match[TurnEngine[InARow]]):
    MOVE_HELP = "Type a cell, such as b2, or its row and column."

    def help(self, cursor: bool = False) -> str:
        moves, commands = super().help().split("\n")
        if cursor:
            moves = "Type a cell such as b2, or move the < > cursor with the arrows. Then Enter."
        return f"{moves}\n{commands}"

    def text(self, color: bool, cursor: bool = False) -> str:
        scene = cast(GridScene, self.env.engine.scene(0))
        look = dataclasses.replace(scene.look, seats=_MARKS, marks=f".{_MARKS}")
        cursor_cell = self.cursor if cursor and not self.over else None
        board = scene.with_look(look).text(color, cursor_cell)
        # Renju's rules speak of Black, who is X on this screen.
        message = self.message.replace("forbidden to Black", f"forbidden to {_MARKS[0]}")
        return "\n".join([*self._legend(), board + message])

    def focus(self) -> int:
        _, cols = self._game.size
        return len(self._legend()) + 1 + self.cursor // cols  # The 1 is for the columns' letters.

    def begin_game(self) -> None:
        super().begin_game()
        rows, cols = self._game.size
        self.cursor: int = rows // 2 * cols + cols // 2
        self._unconfirmed: str | None = None  # The command that waits for a yes.

    def obey(self, word: str) -> None:
        unconfirmed = self._unconfirmed
        self._unconfirmed = None
        if unconfirmed and word in YES:
            super().obey(unconfirmed)
        elif unconfirmed and word in (*NO, ""):
            return
        elif self._may_be_a_slip(word):
            self._unconfirmed = _COMMANDS_BY_LETTER[word]
            question = _QUESTIONS[self._unconfirmed]
            self.message = f"{question} (y/n)   A move needs its row too, as in {word}2."
        else:
            super().obey(word)

    def enter_move(self, word: str) -> None:
        if word in _CURSOR_STEPS:
            self._move_cursor(*_CURSOR_STEPS[word])
            return
        cell = self.env.engine.parse_action(word) if word else self.cursor
        self.play(cell)
        self.cursor = cell

    def undo(self) -> None:
        cursor = self.cursor
        super().undo()
        self.cursor = cursor

    def suggest(self, action: int) -> None:
        super().suggest(action)
        self.cursor = action

    @property
    def _game(self) -> InARow:
        return self.env.engine.game

    def _legend(self) -> list[str]:
        """Lines that say what each mark on the board stands for."""
        entries = [f"{_MARKS[seat]}: {printable(name)}" for seat, name in enumerate(self.names)]
        if self._game.is_renju:
            entries.append(f"*: forbidden to {_MARKS[0]}")
        starts = range(0, len(entries), _LEGEND_ENTRIES_PER_LINE)
        return ["  ".join(entries[start : start + _LEGEND_ENTRIES_PER_LINE]) for start in starts]

    def _may_be_a_slip(self, word: str) -> bool:
        """Whether a word would give up the game, but may be a cell that lacks its row."""
        if self.over or word not in _COMMANDS_BY_LETTER:
            return False
        _, cols = self._game.size
        is_a_column = word in string.ascii_lowercase[:cols]
        leaves = _COMMANDS_BY_LETTER[word] in ("exit", "quit")
        return is_a_column and (leaves or bool(self.history))

    def _move_cursor(self, down: int, across: int) -> None:
        rows, cols = self._game.size
        row, col = divmod(self.cursor, cols)
        if 0 <= row + down < rows and 0 <= col + across < cols:
            self.cursor += down * cols + across

"""Playing a match in a window."""

import numpy as np

from grid_envs.display.canvas import Image, ImageDraw, write
from grid_envs.display.window import Window, pygame
from grid_envs.inarow.notation import cell_name
from grid_envs.inarow.picture import Layout
from grid_envs.support.arrays import Array
from grid_envs.ui.match import Match
from grid_envs.ui.match_inarow import InARowMatch

_PANEL, _BUTTON_TOP, _BUTTON_HEIGHT, _GAP = 76, 34, 32, 8
_PAPER, _INK, _BUTTON = "#faf8ef", "#4a3f35", "#8f7a66"
_WAKE_MS = 200  # Python can only notice Ctrl-C between waits.
_KEYS = {"up", "down", "left", "right", "u", "r", "h", "q", "e", "y", "n"}

Box = tuple[int, int, int, int]


class Desktop:
    """The board's picture, with a message and buttons under it."""

    def __init__(self, match: Match) -> None:
        self.match = match
        self.window = Window(match.env.spec.id)
        self._height, self._width, _ = match.env.engine.scene(0).picture().shape

    def run(self) -> None:
        try:
            self.window.show(self.frame())
            while not self.match.quit:
                thinking = self.match.computer_to_move
                event = pygame.event.poll() if thinking else pygame.event.wait(_WAKE_MS)
                if event.type != pygame.NOEVENT:
                    self.handle(event)
                elif thinking:
                    self.match.advance()
                if event.type != pygame.MOUSEMOTION:
                    self.window.show(self.frame())
        finally:
            self.window.close()

    def buttons(self) -> dict[str, tuple[str, Box]]:
        """For each command, its label and where it is."""
        labels = {"undo": "Undo", "restart": "Restart", "hint": "Hint"}
        if isinstance(self.match, InARowMatch):
            labels["begin"] = "Next begins"
        pitch, top = (self._width - _GAP) // len(labels), self._height + _BUTTON_TOP
        return {
            word: (label, (_GAP + j * pitch, top, (j + 1) * pitch, top + _BUTTON_HEIGHT))
            for j, (word, label) in enumerate(labels.items())
        }

    def frame(self) -> Array:
        match = self.match
        image = Image.new("RGB", (self._width, self._height + _PANEL), _PAPER)
        image.paste(Image.fromarray(match.env.engine.scene(0).picture()))
        idle = "Order: " + ", ".join(match.names) if match.names else "Arrows or W A S D to move"
        place = (self._width / 2, self._height + _BUTTON_TOP / 2)
        write(image, place, match.message or idle, 15, _INK, room=self._width - 2 * _GAP)
        for label, (left, top, right, bottom) in self.buttons().values():
            ImageDraw.Draw(image).rounded_rectangle((left, top, right, bottom), 5, _BUTTON)
            middle = ((left + right) / 2, (top + bottom) / 2)
            write(image, middle, label, 15, "white", room=right - left - _GAP)
        return np.array(image)

    def handle(self, event: pygame.event.Event) -> None:
        if event.type == pygame.QUIT:
            self.match.command("quit")
        elif event.type == pygame.KEYDOWN:
            key = "q" if event.key == pygame.K_ESCAPE else pygame.key.name(event.key)
            if key in _KEYS | ({"b"} if isinstance(self.match, InARowMatch) else set("wasd")):
                self.match.command(key)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._click(*event.pos)

    def _click(self, x: int, y: int) -> None:
        match = self.match
        for word, (_, (left, top, right, bottom)) in self.buttons().items():
            if left <= x <= right and top <= y <= bottom:
                match.command(word)
        if isinstance(match, InARowMatch) and not match.computer_to_move:
            layout = Layout.of(match.env.engine.scene(0))
            if (cell := layout.cell_at(x, y)) is not None:
                match.command(cell_name(cell, layout.cols))

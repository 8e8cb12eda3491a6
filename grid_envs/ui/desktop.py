"""Playing a match in a window."""

import string

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.family_components.match import Match
from grid_envs.core.rules.game import Game
from grid_envs.display.canvas import Image, ImageDraw, write
from grid_envs.display.window import Window, pygame
from grid_envs.support.arrays import Array
from grid_envs.support.console import printable

# The panel below the board holds a message and then the buttons. These are in pixels.
_PANEL_HEIGHT = 76
_BUTTON_TOP = 34
_BUTTON_HEIGHT = 32
_GAP = 8

_PAPER = "#faf8ef"
_INK = "#4a3f35"
_BUTTON = "#8f7a66"

_WAKE_MS = 200  # Python can only notice Ctrl-C between waits.
_ANSWERS = {"y": "yes", "n": "no", "q": "quit", "e": "quit", "escape": "quit"}
_MOVE_KEYS = {"up", "down", "left", "right", *string.ascii_lowercase, *string.digits}

Box = tuple[int, int, int, int]  # Left, top, right and bottom.


class Desktop:
    """The board's picture, with a message and buttons under it."""

    def __init__(self, match: Match[Engine[Game]]) -> None:
        if match.TYPED and not match.is_clickable():
            raise ValueError(f"the moves of {match.env_id} are typed: play it without --window")
        self.match = match
        self.window = Window(match.env_id)
        self._height, self._width, _ = match.any_scene().picture().shape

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
        """The label and the box of each command's button."""
        labels = self.match.buttons()
        pitch = (self._width - _GAP) // len(labels)
        top = self._height + _BUTTON_TOP
        buttons = {}
        for index, (word, label) in enumerate(labels.items()):
            box = (_GAP + index * pitch, top, (index + 1) * pitch, top + _BUTTON_HEIGHT)
            buttons[word] = (label, box)
        return buttons

    def frame(self) -> Array:
        match = self.match
        image = Image.new("RGB", (self._width, self._height + _PANEL_HEIGHT), _PAPER)
        scene = match.scene()
        if scene is not None:
            image.paste(Image.fromarray(scene.picture()))
        place = (self._width / 2, self._height + _BUTTON_TOP / 2)
        first_line, _, _ = (match.message or match.caption()).partition("\n")
        write(image, place, printable(first_line), 15, _INK, room=self._width - 2 * _GAP)
        for label, (left, top, right, bottom) in self.buttons().values():
            ImageDraw.Draw(image).rounded_rectangle((left, top, right, bottom), 5, _BUTTON)
            middle = ((left + right) / 2, (top + bottom) / 2)
            write(image, middle, label, 15, "white", room=right - left - _GAP)
        return np.array(image)

    def handle(self, event: pygame.event.Event) -> None:
        if event.type == pygame.QUIT:
            self.match.quit = True
        elif event.type == pygame.KEYDOWN:
            self._press(pygame.key.name(event.key))
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
            self._click(*event.pos)

    def _press(self, key: str) -> None:
        words = _ANSWERS | {word[0]: word for word in self.match.buttons()}
        keys_are_moves = not self.match.TYPED and not self.match.computer_to_move
        if key in ("return", "enter"):
            self.match.hand_over()
        elif key in words:
            self.match.command(words[key])
        elif key in _MOVE_KEYS and keys_are_moves:
            self.match.command(key)

    def _click(self, x: int, y: int) -> None:
        for word, (_, (left, top, right, bottom)) in self.buttons().items():
            if left <= x <= right and top <= y <= bottom:
                self.match.command(word)
        if y < self._height and not self.match.computer_to_move:
            self.match.click(x, y)

"""The terminal: frames drawn in place, single key presses, and typed lines."""

import asyncio
import contextlib
import functools
import os
import shutil
import signal
import string
import sys
from collections import deque
from collections.abc import Callable, Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.filters import Condition
from prompt_toolkit.input import Input, create_input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import Output, create_output
from prompt_toolkit.renderer import CPR_Support

from grid_envs.compiled.notice import NOTICE
from grid_envs.support import files, signals
from grid_envs.support.console import is_terminal
from grid_envs.ui import notebook

ENTER = "enter"
END_OF_INPUT = "end of input"
ARROWS = ("up", "down", "left", "right")

_NAMES = {Keys.ControlM: ENTER, Keys.ControlJ: ENTER, Keys.ControlD: END_OF_INPUT}
_MAX_LINE_LENGTH = 4096
_FOOTER = 4  # This many last lines stay in view when a frame is taller than the terminal.
_CURSOR_HOME = "\x1b[H"
_CLEAR_REST_OF_LINE = "\x1b[K"
_CLEAR_REST_OF_SCREEN = "\x1b[J"


def is_interactive() -> bool:
    return is_terminal(sys.stdin) and is_terminal(sys.stdout)


def color_allowed() -> bool:
    shows_color = is_terminal(sys.stdout) and os.environ.get("TERM") != "dumb"
    return (shows_color or notebook.is_running()) and not os.environ.get("NO_COLOR")


def redrawing(frame: str, height: int, focus: int = 0) -> str:
    """The codes that replace the screen with `frame`, cropped around line `focus` if it is tall."""
    lines = frame.rstrip("\n").split("\n")
    if len(lines) > height:
        room = max(height - _FOOTER, 1)
        top = min(max(focus - room // 2, 0), len(lines) - _FOOTER - room)
        lines = (lines[top : top + room] + lines[-_FOOTER:])[:height]
    return _CURSOR_HOME + f"{_CLEAR_REST_OF_LINE}\r\n".join(lines) + _CLEAR_REST_OF_SCREEN


class Screen:
    """The terminal's output, on which each frame replaces the last."""

    def __init__(self, output: Output) -> None:
        self.output = output
        self.frame = ""
        self._focus = 0

    def draw(self, frame: str, focus: int = 0, prompt: str | None = None) -> None:
        """Show a frame. With a `prompt`, the line below the frame is for prompting and typing."""
        self.frame = frame
        self._focus = focus
        self._write(prompt)
        NOTICE.forget()

    def note(self, line: str) -> None:
        """Show a line in the prompt's place, until the next frame."""
        self._write(line)

    def _write(self, prompt: str | None) -> None:
        height = shutil.get_terminal_size().lines
        self.output.hide_cursor()
        self.output.disable_autowrap()
        if prompt is None:
            self.output.write_raw(redrawing(self.frame, height, self._focus))
        else:
            self.output.write_raw(f"{redrawing(self.frame, height - 1, self._focus)}\r\n{prompt}")
        self.output.flush()


class Keyboard:
    """The terminal's input, read key by key."""

    def __init__(self, source: Input) -> None:
        self.source = source
        self._keys: deque[str] = deque()

    def read(self, seconds: float | None = None) -> str | None:
        """The next key: a character, or a name such as `up`. None if `seconds` pass first."""
        if not self._keys:
            asyncio.run(self._wait(seconds))
        if Keys.ControlC.value in self._keys:
            raise KeyboardInterrupt
        return self._keys.popleft() if self._keys else None

    def interruptible(self) -> contextlib.AbstractContextManager[None]:
        """Within this context, Ctrl-C stops the program instead of waiting to be read as a key."""
        return self.source.cooked_mode()

    async def _wait(self, seconds: float | None) -> None:
        arrived = asyncio.Event()

        def take() -> None:
            for press in self.source.read_keys():
                key = press.key
                self._keys.append(_NAMES.get(key, key.value) if isinstance(key, Keys) else key)
            if self.source.closed:
                self._keys.append(END_OF_INPUT)
            if self._keys:
                arrived.set()

        with self.source.attach(take), contextlib.suppress(TimeoutError):
            await asyncio.wait_for(arrived.wait(), seconds)


class LineEditor:
    """Reads a line below the frame.

    While the line is empty, the arrows, the space bar and the letters that `instant` gives need
    no Enter.
    """

    def __init__(self, screen: Screen, keys: Keyboard, instant: Callable[[], str]) -> None:
        bindings = KeyBindings()
        self._session: PromptSession[str] = PromptSession(
            "> ",
            key_bindings=bindings,
            erase_when_done=True,
            input=keys.source,
            output=screen.output,
        )
        # The frame has placed the cursor, so there is no need to ask the terminal where it is.
        self._session.app.renderer.cpr_support = CPR_Support.NOT_SUPPORTED
        empty = Condition(lambda: not self._session.default_buffer.text)

        def finish(event: KeyPressEvent) -> None:
            key = event.key_sequence[0].key
            event.app.exit(result=key.value if isinstance(key, Keys) else key)

        def finish_or_insert(event: KeyPressEvent) -> None:
            if event.data.lower() in instant():
                finish(event)
            else:
                event.current_buffer.insert_text(event.data)

        for key in (*ARROWS, " "):
            bindings.add(key, filter=empty)(finish)
        for key in string.ascii_letters:
            bindings.add(key, filter=empty)(finish_or_insert)

    def read(self) -> str:
        """A line, the name of an arrow, or `END_OF_INPUT`. Ctrl-C raises `KeyboardInterrupt`."""
        try:
            return self._session.prompt()
        except EOFError:
            return END_OF_INPUT


@contextlib.contextmanager
def full_screen() -> Iterator[Screen]:
    """Take over the terminal, and restore it at any exit, with the last frame left in view."""
    output = create_output(sys.stdout)
    screen = Screen(output)
    try:  # SIGTERM must unwind this block too.
        with (
            signals.handling([signal.SIGTERM], lambda number, _: sys.exit(128 + number)),
            NOTICE.shown_by(screen.note),
        ):
            output.enter_alternate_screen()
            yield screen
    finally:
        output.enable_autowrap()
        output.quit_alternate_screen()
        output.show_cursor()
        output.write_raw(screen.frame.rstrip().replace("\n", "\r\n") + "\r\n")
        output.flush()


@contextlib.contextmanager
def keyboard() -> Iterator[Keyboard]:
    source = create_input()
    with source.raw_mode():
        yield Keyboard(source)


def typed_lines() -> Iterator[str]:
    """Standard input's non-empty lines."""
    read_line = functools.partial(files.standard_input().readline, _MAX_LINE_LENGTH)
    return filter(None, map(str.strip, iter(read_line, "")))

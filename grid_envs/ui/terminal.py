"""The terminal: frames drawn in place, and single key presses."""

import asyncio
import contextlib
import os
import shutil
import signal
import sys
import threading
from collections import deque
from collections.abc import Iterator

from prompt_toolkit.input import Input, create_input
from prompt_toolkit.keys import Keys
from prompt_toolkit.output import Output, create_output

ENTER, BACKSPACE, END_OF_INPUT = "enter", "backspace", "end of input"
_NAMES = {Keys.ControlM: ENTER, Keys.ControlJ: ENTER, Keys.ControlH: BACKSPACE}
_NAMES[Keys.ControlD] = END_OF_INPUT
_FOOTER = 4  # Lines that stay in view when a frame is taller than the terminal.


def is_interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()


def color_allowed() -> bool:
    return (
        sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    )


def redrawing(frame: str, height: int, focus: int = 0) -> str:
    """The codes that replace the screen with `frame`, cropped around line `focus` if it is tall."""
    lines = frame.rstrip("\n").split("\n")
    if len(lines) > height:
        room = max(height - _FOOTER, 1)
        top = min(max(focus - room // 2, 0), len(lines) - _FOOTER - room)
        lines = (lines[top : top + room] + lines[-_FOOTER:])[:height]
    return "\x1b[H" + "\x1b[K\r\n".join(lines) + "\x1b[J"


class Screen:
    def __init__(self, output: Output) -> None:
        self._output = output
        self.frame = ""

    def draw(self, frame: str, focus: int = 0) -> None:
        self.frame = frame
        self._output.write_raw(redrawing(frame, shutil.get_terminal_size().lines, focus))
        self._output.flush()


class Keyboard:
    def __init__(self, source: Input) -> None:
        self._source = source
        self._keys: deque[str] = deque()

    def read(self, seconds: float | None = None) -> str | None:
        """The next key: a character, or a name such as `up`. None if `seconds` pass first."""
        if not self._keys:
            self.poll(seconds)
        return self._keys.popleft() if self._keys else None

    def poll(self, seconds: float | None) -> None:
        """Wait for more keys and keep them for `read`. Ctrl-C raises `KeyboardInterrupt`."""
        asyncio.run(self._wait(seconds))
        if Keys.ControlC.value in self._keys:
            raise KeyboardInterrupt

    async def _wait(self, seconds: float | None) -> None:
        arrived = asyncio.Event()

        def take() -> None:
            for press in self._source.read_keys():
                key = press.key
                self._keys.append(_NAMES.get(key, key.value) if isinstance(key, Keys) else key)
            if self._source.closed:
                self._keys.append(END_OF_INPUT)
            if self._keys:
                arrived.set()

        with self._source.attach(take), contextlib.suppress(TimeoutError):
            await asyncio.wait_for(arrived.wait(), seconds)


@contextlib.contextmanager
def full_screen() -> Iterator[Screen]:
    """Take over the terminal. However that ends, put it back, with the last frame left in view."""
    output = create_output(sys.stdout)
    screen = Screen(output)
    main = threading.current_thread() is threading.main_thread()
    if main:  # Being killed should unwind this block too.
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        output.enter_alternate_screen()
        output.hide_cursor()
        output.disable_autowrap()
        yield screen
    finally:
        output.enable_autowrap()
        output.quit_alternate_screen()
        output.show_cursor()
        output.write_raw(screen.frame.rstrip().replace("\n", "\r\n") + "\r\n")
        output.flush()
        if main:
            signal.signal(signal.SIGTERM, before)


@contextlib.contextmanager
def keyboard() -> Iterator[Keyboard]:
    source = create_input()
    with source.raw_mode():
        yield Keyboard(source)


def typed_lines() -> Iterator[str]:
    """Standard input's non-empty lines, however the file or pipe was encoded."""
    while sys.stdin is not None and (line := sys.stdin.buffer.readline(4096)):
        # Dropping NULs and undecodable bytes also reads the ASCII in UTF-16.
        if text := line.replace(b"\0", b"").decode("utf-8-sig", "ignore").strip():
            yield text

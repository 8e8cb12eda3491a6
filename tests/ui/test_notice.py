"""The notice about compiling, on a screen that a game has taken over."""

import io
import sys

from grid_envs.compiled import notice
from grid_envs.ui import terminal


def test_each_wait_for_the_compiler_is_announced_in_the_prompts_place(monkeypatch, capsys):
    monkeypatch.setattr(notice, "PATIENCE", -1)
    monkeypatch.setattr(sys, "stdout", written := io.StringIO())
    with terminal.full_screen() as screen:
        for frame in ("first board", "second board"):
            screen.draw(frame, prompt="Thinking...")
            notice.NOTICE.on_start()
            on_screen = written.getvalue().rpartition("\x1b[H")[2]
            assert on_screen == f"{frame}\x1b[J\r\n{notice.MESSAGE}"
    assert capsys.readouterr().err == ""

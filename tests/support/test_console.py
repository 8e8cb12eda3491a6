import io
import sys
from types import SimpleNamespace

import pytest

from grid_envs.evaluation import evaluate, tournament
from grid_envs.planning import analyse
from grid_envs.support import console
from grid_envs.ui import watch
from tests.driving import started


def test_standard_output_may_be_any_object_that_writes(monkeypatch):
    written = []
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(write=written.append))
    watch("TicTacToe-v0", "greedy", 0)
    assert "Last move" in "".join(written)


def test_text_is_shown_in_an_encoding_that_lacks_some_of_it(monkeypatch):
    narrow = io.TextIOWrapper(io.BytesIO(), "cp1252", newline="", write_through=True)
    monkeypatch.setattr(sys, "stdout", narrow)
    console.show("é●")
    assert narrow.buffer.getvalue() == b"\xe9?\n"


def test_a_message_keeps_its_layout_and_loses_its_control_codes(capsys):
    console.tell("saved  a\x1b[2J\x9b\r\nnext")
    assert capsys.readouterr().err == "saved  a?[2J??\nnext\n"


def test_a_progress_bar_shows_its_label_as_text(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    with console.progress_bar() as bar:
        bar.add_task("[red]\x1b]0;x")
    assert "[red]?]0;x" in capsys.readouterr().err


def test_a_message_stays_out_of_standard_output_when_standard_error_is_closed(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stderr", None)
    console.tell("warning")
    assert not capsys.readouterr().out


@pytest.mark.parametrize(
    "env_id", ["Grid2048Hard-v0", "TicTacToe-v0", "ConnectFour-v0", "Othello-v0"]
)
def test_what_a_program_prints_fits_a_windows_pipe(env_id):
    env = started(env_id, render_mode="ansi")
    results = evaluate(env_id, "random", 2, optimum=False), analyse(env, "greedy")
    shown = "".join(map(str, (env.render(), *results, tournament(env_id, ["random", "greedy"], 2))))
    assert shown.replace("±", "").isascii()

"""Whole games through a real pseudo-terminal."""

import itertools
import os
import signal
import sys
import time

import pexpect
import pyte
import pytest

from grid_envs import records

termios = pytest.importorskip("termios", reason="needs a Unix terminal")

UP, DOWN, RIGHT, LEFT = (f"\x1b[{letter}" for letter in "ABCD")


class Terminal:
    def __init__(self, *arguments):
        self.child = pexpect.spawn(
            sys.executable,
            ["-m", "grid_envs", *arguments],
            env=os.environ | {"TERM": "xterm-256color"},
            encoding="utf-8",
            dimensions=(24, 80),
        )
        self.child.delaybeforesend = None
        self.screen, self.raw = pyte.Screen(80, 24), ""
        self.stream = pyte.Stream(self.screen)

    @property
    def text(self):
        return "\n".join(self.screen.display)

    def pump(self):
        try:
            data = self.child.read_nonblocking(65536, 0.05)
        except pexpect.TIMEOUT:
            return
        self.raw += data
        self.stream.feed(data)

    def press(self, keys, then):
        self.child.send(keys)
        deadline = time.monotonic() + 200
        while then not in self.text:
            assert time.monotonic() < deadline, self.text
            self.pump()

    def leave(self, keys, status=0):
        self.child.send(keys)
        self.child.expect(pexpect.EOF, timeout=60)
        modes = termios.tcgetattr(self.child.child_fd)[3]
        self.child.close()
        assert self.child.exitstatus == status, self.child.before
        assert modes & termios.ECHO and modes & termios.ICANON
        self.stream.feed(self.child.before)
        assert "\x1b[?1049l" in self.child.before and not self.screen.cursor.hidden


def test_2048_from_the_first_key_to_game_over():
    terminal = Terminal(
        "play", "Grid2048-v0", "--option", "size=2x3", "--seed", "1", "--record", "g.json"
    )
    terminal.press("", "Score: 0")
    terminal.press("u", "no move to undo")
    terminal.press("h", "Hint: ")
    terminal.press("aSu", "Last move: undo")
    terminal.press("u", "twice in a row")
    for key in itertools.cycle(["W", LEFT, "s", RIGHT]):
        terminal.child.send(key)
        terminal.pump()
        if "Play again?" in terminal.text:
            break
    assert terminal.text.count("Score:") == 1  # It redraws in place.
    terminal.press("y", "Score: 0 ")
    terminal.leave("e")
    assert records.load("g.json").scenes()[-1].terminated


def test_winning_2048_offers_to_go_on():
    board = [[1024, 1024, 0, 0]] + [[0] * 4] * 3
    records.save(records.Record("Grid2048-v0", {}, [], board, 0, 0), "near.json")
    terminal = Terminal("play", "--start", "near.json")
    terminal.press("", "1024")
    terminal.press("a", "You win! Go on?")
    terminal.press("y" + DOWN, "Last move: down")
    terminal.leave("q")


def test_tic_tac_toe_by_cursor_and_by_typing():
    terminal = Terminal("play", "TicTacToe-v0", "--seats", "human,human")
    terminal.press("", "< > cursor with the arrows. Then Enter.")
    terminal.press("", "q: quit")
    terminal.press(UP + LEFT + "\r", "Last move: A1")
    terminal.press("1,1\r", "A1 is occupied")
    terminal.press("d9\r", "off the board")
    terminal.press("what\r", "Can't read")
    terminal.press("2 2\r", "Last move: B2")
    terminal.press("u\r", "Last move: A1")
    terminal.press("b\r", "Start again? (y/n)")
    terminal.press("wrong\x152" + LEFT + "a\r", "Last move: A2")  # Ctrl-U, then an insertion.
    terminal.press("B1\rb3\x7f2\r1 3\r", "X wins")
    terminal.leave("n")


def test_ctrl_c_restores_the_terminal():
    terminal = Terminal(
        "play", "Gomoku-v0", "--seats", "human,greedy", "--first", "2", "--option", "size=26"
    )
    terminal.press("", "O to move")
    assert "Last move" in terminal.text  # Though the board is taller than the terminal.
    terminal.leave("\x03", status=130)


def test_ctrl_c_stops_a_thinking_opponent():
    terminal = Terminal("play", "Gomoku-v0", "--seats", "human,search:seconds=3000")
    terminal.press("", "> ")
    terminal.press("h8\r", "Thinking...")
    while not termios.tcgetattr(terminal.child.child_fd)[3] & termios.ISIG:
        terminal.pump()
    terminal.leave("\x03", status=130)


def test_an_error_restores_the_terminal():
    terminal = Terminal("play", "Gomoku-v0", "--seats", "human,gomocup:false")
    terminal.press("", "X to move")
    terminal.leave("h8\r", status=2)


@pytest.mark.parametrize("hang_up", [signal.SIG_DFL, signal.SIG_IGN])
def test_a_closed_terminal_ends_the_program_and_leaves_the_game(hang_up):
    before = signal.signal(signal.SIGHUP, hang_up)  # The child inherits it, as from `nohup`.
    try:
        terminal = Terminal("play", "Grid2048-v0", "--seed", "1", "--record", "g.json")
    finally:
        signal.signal(signal.SIGHUP, before)
    terminal.press("", "Score: 0")
    terminal.press("sa", "Last move: left")
    terminal.child.ptyproc.fileobj.close()
    deadline = time.monotonic() + 60
    while terminal.child.isalive() and time.monotonic() < deadline:
        time.sleep(0.05)
    lingers = terminal.child.isalive()
    terminal.child.terminate(force=True)
    assert not lingers and records.load("g.json").actions == [2, 3]


def test_the_menu_leads_to_a_game():
    terminal = Terminal("play")
    terminal.press("", "(extreme)")
    terminal.press("3\r", "####")
    terminal.leave("q")


def test_replay_steps_forward_and_back():
    records.save(
        records.Record("TicTacToe-v0", {}, [0, 3, 1, 4, 2], players=["\x1b]0;x\x07", "b"]), "g.json"
    )
    terminal = Terminal("replay", "g.json")
    terminal.press("", "Move 0 of 5")
    assert "Result: X (?]0;x?) wins" in terminal.text
    terminal.press(RIGHT * 2, "Last move: A2")
    terminal.press(LEFT, "Move 1 of 5")
    terminal.press(" ", "X wins")
    assert "\x1b]" not in terminal.raw
    terminal.leave("q")

"""Playing a match in the terminal, key by key or from piped lines."""

from grid_envs.ui import terminal
from grid_envs.ui.match import Match
from grid_envs.ui.match_inarow import InARowMatch
from grid_envs.ui.terminal import BACKSPACE, END_OF_INPUT, ENTER

_ARROWS = ("up", "down", "left", "right")
_LONGEST_ENTRY = 40
_PAUSE_SECONDS = 0.05  # Before a computer's move: time to notice Ctrl-C.


def play_in_terminal(match: Match) -> None:
    color = terminal.color_allowed() and match.env.engine.options.color
    (_by_keys if terminal.is_interactive() else _by_lines)(match, color)


def _by_lines(match: Match, color: bool) -> None:
    lines = terminal.typed_lines()
    print(match.HELP)
    while not match.quit:
        while match.computer_to_move:
            match.advance()
        print(f"{match.text(color)}{match.message}", flush=True)
        match.command(next(lines, "quit"))


def _by_keys(match: Match, color: bool) -> None:
    typing = isinstance(match, InARowMatch)  # Its moves are typed, so letters wait for Enter.
    entry = ""
    with terminal.full_screen() as screen, terminal.keyboard() as keys:
        while not match.quit:
            frame = f"{match.text(color, cursor=True)}{match.message}\n{match.HELP}\n"
            if isinstance(match, InARowMatch):
                prompt = "Thinking..." if match.computer_to_move else f"> {entry}_"
                hint = "" if entry or match.computer_to_move else "   (or arrows, then Enter)"
                screen.draw(frame + prompt + hint, match.cursor // match.env.board.shape[1] + 2)
            else:
                screen.draw(frame)
            if match.computer_to_move:
                keys.poll(_PAUSE_SECONDS)
                match.advance()
                continue
            key = keys.read() or ""
            if key == END_OF_INPUT:
                match.command("quit")
            elif key in _ARROWS or (not typing and len(key) == 1):
                match.command(key)
            elif not typing:
                continue
            elif key == ENTER or (not entry and (key == " " or (match.over and key in "ynYN"))):
                match.command(entry if key == ENTER else key)
                entry = ""
            elif key == BACKSPACE:
                entry = entry[:-1]
            elif len(key) == 1 and key.isprintable():
                entry = (entry + key)[:_LONGEST_ENTRY]

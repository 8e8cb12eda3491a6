"""Playing a match in the terminal, key by key or from piped lines."""

from pathlib import Path
from typing import Any

from grid_envs import records
from grid_envs.core.match import Match
from grid_envs.records.formats import writer
from grid_envs.registry import PRESETS
from grid_envs.ui import terminal
from grid_envs.ui.terminal import BACKSPACE, END_OF_INPUT, ENTER

_ARROWS = ("up", "down", "left", "right")
_LONGEST_ENTRY = 40
_PAUSE_SECONDS = 0.05  # Before a computer's move: time to notice Ctrl-C.


def choose_game() -> str | None:
    """Show a menu of the IDs. Return the chosen one, or None if the person quits."""
    choices: dict[str, str] = {}
    for number, (env_id, game) in enumerate(PRESETS.items(), 1):
        choices[str(number)] = choices[env_id.lower()] = env_id
        nickname = ""
        if game.nickname is not None:
            choices[game.nickname.lower()] = env_id
            nickname = f" ({game.nickname})"
        print(f"{number:>2}  {env_id:<20}{game.summary}{nickname}")
    lines = terminal.typed_lines()
    while True:
        print(f"Choose a game, 1 to {len(PRESETS)} (q quits): ", end="", flush=True)
        answer = next(lines, "q").lower()
        if answer in choices or answer in ("q", "quit", "e", "exit"):
            return choices.get(answer)


def record_of(match: Match[Any]) -> records.Record:
    transcript, players = match.transcript()
    return records.Record(match.env_id, players=players, **transcript)


def play(match: Match[Any], window: bool = False, record: Path | None = None) -> None:
    """Play until the person leaves. However that happens, save the last game as `record`."""
    if record is not None:
        writer(record)(record_of(match))  # A form that can't hold this game is refused up front.
    try:
        if window:
            from grid_envs.ui.desktop import Desktop  # Pygame is optional.

            Desktop(match).run()
        else:
            play_in_terminal(match)
    finally:
        if record is not None and record_of(match).actions:
            records.save(record_of(match), record)


def play_in_terminal(match: Match[Any]) -> None:
    color = terminal.color_allowed() and match.env.engine.options.color
    (_by_keys if terminal.is_interactive() else _by_lines)(match, color)


def _by_lines(match: Match[Any], color: bool) -> None:
    lines = terminal.typed_lines()
    print(match.help())
    while not match.quit:
        while match.computer_to_move:
            match.advance()
        print(match.text(color), flush=True)
        match.command(next(lines, "quit"))


def _by_keys(match: Match[Any], color: bool) -> None:
    typing = match.TYPED
    entry = ""
    with terminal.full_screen() as screen, terminal.keyboard() as keys:
        while not match.quit:
            frame = f"{match.text(color, cursor=True)}\n{match.help(cursor=True)}\n"
            if typing:
                prompt = "Thinking..." if match.computer_to_move else f"> {entry}_"
                screen.draw(frame + prompt, match.focus())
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

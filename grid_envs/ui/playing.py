"""Choosing a game, and playing a match: in a window, key by key, or from piped lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from grid_envs import records
from grid_envs.core.match import Match
from grid_envs.registry import PRESETS
from grid_envs.ui import terminal
from grid_envs.ui.terminal import ARROWS, END_OF_INPUT

# A match may ask whether one of these letters was a slip. A script can't see the question.
_MEANT_IN_SCRIPTS = {"b": "begin", "r": "restart", "q": "quit"}


def choose_game(lines: Iterator[str]) -> str | None:
    """Show a menu of the IDs. Return the chosen one, or None if the person quits."""
    choices: dict[str, str] = {}
    for number, (env_id, game) in enumerate(PRESETS.items(), 1):
        choices[str(number)] = choices[env_id.lower()] = env_id
        choices[(game.nickname or env_id).lower()] = env_id
        nickname = f" ({game.nickname})" if game.nickname else ""
        print(f"{number:>2}  {env_id:<20}{game.summary}{nickname}")
    while True:
        print(f"Choose a game, 1 to {len(PRESETS)} (q quits): ", end="", flush=True)
        answer = next(lines, "q").lower()
        if answer in choices or answer in ("q", "quit", "e", "exit"):
            return choices.get(answer)


def record_of(match: Match[Any]) -> records.Record:
    transcript, players = match.transcript()
    return records.Record(match.env_id, players=players, **transcript)


def play(match: Match[Any], lines: Iterator[str], window: bool, record: Path | None) -> None:
    """Play until the person leaves. However that happens, save the last game as `record`.

    `lines` are the moves and commands if there is neither a window nor a terminal.
    """
    color = terminal.color_allowed() and match.env.engine.options.color
    try:
        if window:
            from grid_envs.ui.desktop import Desktop  # Pygame is optional.

            Desktop(match).run()
        elif terminal.is_interactive():
            _by_keys(match, color)
        else:
            _by_lines(match, lines, color)
    finally:
        if record is not None and record_of(match).actions:
            records.save(record_of(match), record)


def _by_lines(match: Match[Any], lines: Iterator[str], color: bool) -> None:
    print(match.help())
    while not match.quit:
        while match.computer_to_move:
            match.advance()
        print(match.text(color), flush=True)
        line = next(lines, None)
        if line is None:
            return
        try:
            match.env.parse_action(line)
        except ValueError:
            line = _MEANT_IN_SCRIPTS.get(line.lower(), line)
        match.command(line)


def _by_keys(match: Match[Any], color: bool) -> None:
    with terminal.full_screen() as screen, terminal.keyboard() as keys:
        editor = terminal.LineEditor(screen, keys, lambda: "yn" if match.over else "")
        while not match.quit:
            frame = f"{match.text(color, cursor=True)}\n{match.help(cursor=True)}"
            if match.computer_to_move:
                screen.draw(frame, match.focus(), prompt="Thinking...")
                with keys.interruptible():
                    match.advance()
                continue
            screen.draw(frame, match.focus(), prompt="" if match.TYPED else None)
            entry = editor.read() if match.TYPED else keys.read()
            if entry == END_OF_INPUT:
                return
            if entry is not None and match.TYPED and entry not in ARROWS:
                with keys.interruptible():  # A hint may take a while.
                    match.command(entry)
            elif entry is not None and (entry in ARROWS or len(entry) == 1):
                match.command(entry)

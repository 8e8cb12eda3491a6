"""Choosing a game, and playing a match: in a window, key by key, or from piped lines."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing

from grid_envs import records
from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.factory import make_options
from grid_envs.core.family_components.match import HUMAN, Match, strongest_agent
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.game import Game
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.planning.analysis import analysis_of
from grid_envs.registry import PRESETS, preset
from grid_envs.support import checks
from grid_envs.support.console import is_terminal, show
from grid_envs.ui import terminal
from grid_envs.ui.record_file import RecordFile
from grid_envs.ui.terminal import ARROWS, END_OF_INPUT

_MOVES_IN_A_HINT = 4
# A match may ask whether one of these letters was a slip. A script can't see the question, so its
# letters are spelt out.
_MEANT_IN_SCRIPTS = {"b": "begin", "r": "restart", "q": "quit"}


def choose_game(lines: Iterator[str]) -> str | None:
    """Show a menu of the IDs. Return the chosen one, or None if the person quits."""
    choices: dict[str, str] = {}
    for number, (env_id, game) in enumerate(PRESETS.items(), 1):
        for key in (str(number), env_id, game.nickname or env_id):
            choices[key.lower()] = env_id
        nickname = f" ({game.nickname})" if game.nickname else ""
        print(f"{number:>2}  {env_id:<20}{game.summary}{nickname}")
    while True:
        print(f"Choose a game, 1 to {len(PRESETS)} (q quits): ", end="", flush=True)
        answer = next(lines, "q").lower()
        if answer in choices or answer in ("q", "quit", "e", "exit"):
            return choices.get(answer)


def record_of(match: Match[Engine[Game]]) -> records.Record:
    transcript, players = match.transcript()
    return records.Record(match.env_id, players=players, **transcript)


def play(
    env_id: str,
    seats: Sequence[object] | None = None,
    seed: int | None = None,
    *,
    options: Mapping[str, object] | None = None,
    start: Mapping[str, object] | None = None,
    window: bool = False,
    record: str | os.PathLike[str] | None = None,
    analyse: object = None,
    trust: bool = False,
    may_differ: Iterable[str] = (),
) -> records.Record:
    """Play in a terminal, in a window or from piped lines, and return the last game's record.

    :param seats: Who plays each seat: `"human"`, or anything that `agents.make` takes. By
        default you begin, against the strongest agent that needs no training.
    :param seed: The seed of the env and of the agents.
    :param options: The env's options.
    :param start: The `options` of `reset`, to begin each game from a position.
    :param window: Whether to play in a window, which needs the `render` extra.
    :param record: A file that gets the last game. It is written after every move.
    :param analyse: The agent that gives hints, each with a table of the best moves.
    :param trust: Open model files that need more than the allow-list. Such files can run code.
    :param may_differ: What may differ from a model's training, as for `agents.make`.
    """
    given = checks.mapping("options", {} if options is None else options)
    if seats is None:
        checked = make_options(env_id, **given)
        seats = [HUMAN] + [strongest_agent(checked)] * (checked.players - 1)
    if not isinstance(seats, list | tuple):
        raise TypeError(f"seats must be a list, not {checks.brief(seats)}")
    with permitting(trust, may_differ, passed_options=given):
        match = new_match(env_id, given, seed, start, seats, analyse)
    run_match(match, terminal.typed_lines(), window, record, *seats)
    return record_of(match)


def new_match(
    env_id: str,
    options: Mapping[str, object],
    seed: int | None,
    start: Mapping[str, object] | None,
    seats: Sequence[object],
    analyst: object,
) -> Match[Engine[Game]]:
    """A match whose hints come from the `analyst`, if there is one."""
    if analyst is not None:
        refuse_if_hidden(make_options(env_id, **options).game, "analyse")
    match_class: type[Match[Engine[Game]]] = preset(env_id).family.load("match")
    match = match_class(env_id, options, seed, start, seats)
    if analyst is not None:
        agent = match.make_agent(analyst)

        def explain() -> tuple[int, str]:
            analysis = analysis_of(match.env.engine, agent)
            return analysis.moves[0].action, analysis.table(_MOVES_IN_A_HINT)

        match.explain = explain
    return match


def run_match(
    match: Match[Engine[Game]],
    lines: Iterator[str],
    window: bool,
    record: str | os.PathLike[str] | None,
    *inputs: object,
) -> None:
    """Play until the person leaves, and keep the last game in the file `record` all along.

    :param lines: The moves and commands, if there is neither a window nor a terminal.
    :param inputs: The files that the record must not overwrite.
    """
    color = terminal.color_allowed() and match.env.engine.options.color
    with closing(match):
        if record is not None:
            file = RecordFile(record, record_of(match), *inputs)
            match.on_change = lambda: file.update(record_of(match))
            match.on_change()
        if window:
            from grid_envs.ui.desktop import Desktop  # Pygame is optional.

            Desktop(match).run()
        elif terminal.is_interactive():
            _by_keys(match, color)
        else:
            _by_lines(match, lines, color)


def _by_lines(match: Match[Engine[Game]], lines: Iterator[str], color: bool) -> None:
    if match.awaited_person is not None and is_terminal(sys.stdin):
        raise ValueError(
            "people who share a keyboard in a game with hidden information need a screen that can "
            "be cleared: don't redirect the output"
        )
    print(match.help())
    while not match.quit:
        while match.computer_to_move:
            match.advance()
        match.hand_over()  # Whoever reads the output must keep the seats' views apart.
        show(match.text(color))
        print(end="", flush=True)  # A program at the other end of the pipe may wait for the frame.
        line = next(lines, None)
        if line is None:
            return
        try:
            match.env.parse_action(line)
        except ValueError:
            line = _MEANT_IN_SCRIPTS.get(line.lower(), line)
        match.command(line)


def _by_keys(match: Match[Engine[Game]], color: bool) -> None:
    with terminal.full_screen() as screen, terminal.keyboard() as keys:
        # Once the game is over, y and n answer "Play again?" without Enter.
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
            if entry is None:
                continue
            if entry == END_OF_INPUT:
                return
            if match.TYPED and entry not in ARROWS:
                with keys.interruptible():  # A hint may take a while.
                    match.command(entry)
            elif entry in ARROWS or len(entry) == 1:  # Other named keys, such as F1, do nothing.
                match.command(entry)

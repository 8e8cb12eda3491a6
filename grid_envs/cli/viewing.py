"""The commands that show games: `play`, `watch` and `replay`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated, Any

import typer

from grid_envs.cli import flags
from grid_envs.cli.flags import MaxSteps, Opponent, Options, Seed, Target
from grid_envs.inarow.family import IN_A_ROW
from grid_envs.registry import PRESETS, preset
from grid_envs.support.console import printable
from grid_envs.support.key_values import parse_key_values

Fps = Annotated[float | None, typer.Option(min=0.01, max=1e6, help="Moves a second.")]
Gif = Annotated[Path | None, typer.Option(metavar="FILE", help="Save an animated GIF.")]
RecordFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save the game: .json, .psq or .sgf.")
]
Rule = Annotated[
    str | None, typer.Option(help="freestyle, exact or renju, for a .psq or SGF file.")
]

_LEVELS = {"Grid2048-v0": "normal", "Grid2048Hard-v0": "hard", "Grid2048Extreme-v0": "extreme"}


def play(
    target: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An ID, or a run folder to play against.")
    ] = None,
    seats: Annotated[
        str | None, typer.Option(help="Who sits where, such as human,search,runs/mine.")
    ] = None,
    first: Annotated[int, typer.Option(min=1, help="Which of --seats begins.")] = 1,
    window: Annotated[bool, typer.Option("--window", help="Play in a window.")] = False,
    option: Options = None,
    seed: Seed = None,
    start: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Start from a record's position.")
    ] = None,
    move: Annotated[
        int | None, typer.Option(min=0, help="With --start: after this many moves.")
    ] = None,
    rule: Rule = None,
    record: RecordFile = None,
) -> None:
    """Play a game yourself. With no ID, choose from a menu."""
    from grid_envs import records
    from grid_envs.records.formats import writer
    from grid_envs.ui.playing import play_in_terminal

    if start is None and (move is not None or rule is not None):
        raise ValueError("--move and --rule go with --start")
    loaded = None if start is None else records.load(start, rule)
    target = target or (loaded.env_id if loaded else _menu())
    if target is None:
        return
    env_id, trained, options = flags.resolve(target, [], option)
    if "opening" not in parse_key_values(option):  # A run's openings only vary its training games.
        options.pop("opening", None)
    position = None
    if loaded is not None:
        if preset(loaded.env_id).family != preset(env_id).family:
            raise ValueError(f"{start} holds a game of {loaded.env_id}, not of {env_id}")
        # Another ID brings its own rules, and only the position carries over.
        kept = loaded.options if loaded.env_id == env_id else ("size", *["rule"] * bool(rule))
        options = {name: loaded.options[name] for name in kept if name in loaded.options} | options
        position = loaded.start(move)
    with closing(_match(env_id, options, seed, position, seats, trained, first)) as match:
        if record is not None:
            writer(record)(match.record())
        try:
            if window:
                from grid_envs.ui.desktop import Desktop

                Desktop(match).run()
            else:
                play_in_terminal(match)
        finally:
            if record is not None and match.record().actions:
                records.save(match.record(), record)


def watch(
    target: Target,
    agent: Annotated[str | None, typer.Option(help="A name, run folder or file.")] = None,
    opponent: Opponent = None,
    fps: Fps = None,
    gif: Gif = None,
    record: RecordFile = None,
    option: Options = None,
    seed: Seed = None,
    max_steps: MaxSteps = 200_000,
) -> None:
    """Watch an agent play one episode. By default it is `search`."""
    from grid_envs import ui

    env_id, names, options = flags.resolve(target, [] if agent is None else [agent], option)
    ui.watch(
        env_id,
        names[-1] if names else "search",
        seed,
        options=options,
        opponent=flags.opponents(opponent),
        fps=fps,
        gif=gif,
        record=record,
        max_steps=max_steps,
    )


def replay(
    file: Annotated[Path, typer.Argument(help="A .json record, .psq or SGF file.")],
    gif: Gif = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Convert to .json, .psq or .sgf.")
    ] = None,
    fps: Fps = None,
    rule: Rule = None,
) -> None:
    """Step through a recorded game, or export it."""
    from grid_envs import records
    from grid_envs.ui import animation, terminal
    from grid_envs.ui.watching import default_fps

    record = records.load(file, rule)
    fps = fps or default_fps(record.in_a_row)
    if export is not None:
        records.save(record, export)
    if gif is not None:
        animation.save_gif(record.scenes(), gif, fps)
    if export is None and gif is None:
        title = printable(f"{record.env_id}  {' vs '.join(record.players)}")[:200]
        if terminal.is_interactive():
            animation.browse(record.scenes(), title, fps, terminal.color_allowed())
        else:
            print(title)
            animation.animate(record.scenes(), fps, terminal.color_allowed())


def _menu() -> str | None:
    from grid_envs.ui.terminal import typed_lines

    for number, (env_id, game) in enumerate(PRESETS.items(), 1):
        level = f" ({_LEVELS[env_id]})" if env_id in _LEVELS else ""
        print(f"{number:>2}  {env_id:<20}{game.summary}{level}")
    choices = {str(number): env_id for number, env_id in enumerate(PRESETS, 1)}
    choices |= {env_id.lower(): env_id for env_id in PRESETS} | {v: k for k, v in _LEVELS.items()}
    lines = typed_lines()
    while True:
        print(f"Choose a game, 1 to {len(PRESETS)} (q quits): ", end="", flush=True)
        answer = next(lines, "q").lower()
        if answer in choices or answer in ("q", "e"):
            return choices.get(answer)


def _match(
    env_id: str,
    options: dict[str, Any],
    seed: int | None,
    position: dict[str, Any] | None,
    seats: str | None,
    trained: list[str],
    first: int,
) -> Any:
    from grid_envs.core.making import make_options
    from grid_envs.ui.match2048 import Match2048
    from grid_envs.ui.match_inarow import HUMAN, InARowMatch

    opponent = options.pop("opponent", "search") if preset(env_id).family == IN_A_ROW else None
    game: Any = make_options(env_id, **options)
    if preset(env_id).family != IN_A_ROW:
        if seats is not None or first != 1:
            raise ValueError(f"{env_id} has one player: leave out --seats and --first")
        return Match2048(env_id, options, seed, position)
    if seats is not None:
        players = flags.split_players(seats)
    else:
        others = trained[0] if trained else opponent or HUMAN
        players = [HUMAN, *(others if isinstance(others, list) else [others] * (game.players - 1))]
        if isinstance(game.seat, int):
            players = players[-game.seat :] + players[: -game.seat]
    if len(players) != game.players and "players" not in options and position is None:
        options = options | {"players": len(players)}
    if first > len(players):
        raise ValueError(f"--first must be from 1 to {len(players)}, not {first}")
    return InARowMatch(env_id, options, seed, position, players[first - 1 :] + players[: first - 1])

"""The commands that show games: `play`, `watch` and `replay`."""

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grid_envs.cli import flags
from grid_envs.cli.flags import MaxSteps, MayDiffer, Opponent, Options, Seed, Target, Trust
from grid_envs.cli.record_flags import Env, RecordSource, Rule
from grid_envs.registry import preset
from grid_envs.support.console import printable
from grid_envs.support.key_values import parse_key_values

if TYPE_CHECKING:
    from grid_envs.records import Record

Fps = Annotated[float | None, typer.Option(min=0.01, max=1e6, help="Moves a second.")]
Gif = Annotated[Path | None, typer.Option(metavar="FILE", help="Save an animated GIF.")]
RecordFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save the game: .json, .txt, .psq or .sgf.")
]
Analyse = Annotated[
    str | None, typer.Option(metavar="AGENT", help="Show what this agent makes of each move.")
]

_LONGEST_TITLE = 200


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
        str | None, typer.Option(metavar="FILE", help="Start from a record, or moves: h8i9j10.")
    ] = None,
    move: Annotated[
        int | None, typer.Option(min=0, help="With --start: after this many moves.")
    ] = None,
    env: Env = None,
    rule: Rule = None,
    record: RecordFile = None,
    analyse: Analyse = None,
    trust: Trust = False,
    may_differ: MayDiffer = None,
) -> None:
    """Play a game yourself. With no ID, choose from a menu."""
    from grid_envs import records
    from grid_envs.core.envs.factory import make_engine, make_options
    from grid_envs.core.provenance.permissions import permitting
    from grid_envs.ui import playing, terminal

    if start is None and (move, env, rule) != (None, None, None):
        raise ValueError("--move, --env and --rule go with --start")
    target = target or env
    loaded = records.load(start, rule) if start is not None and target is None else None
    lines = terminal.typed_lines()
    target = target or (loaded.env_id if loaded else playing.choose_game(lines))
    if target is None:
        return
    named = [*parse_key_values(option), *(["rule"] if rule else [])]
    with permitting(trust, named):
        env_id, trained, options = flags.resolve(target, [], option)
        if "opening" not in named:  # A run's openings only vary its training games.
            options.pop("opening", None)
        position = None
        if start is not None:
            loaded = loaded or _start_record(start, env, rule, env_id, options)
            options = _carried_over(loaded, env_id, rule) | options
            game = make_options(env_id, **options | {"opponent": None})
            position = loaded.start(move, make_engine(game))
        options, players = _seating(env_id, options, seats, trained, first, position is None)
        match = playing.new_match(env_id, options, seed, position, players, analyse)
    playing.sit(match, lines, window, record, start, *players)


def watch(
    target: Target,
    agent: Annotated[str | None, typer.Option(help="A name, run folder or file.")] = None,
    opponent: Opponent = None,
    fps: Fps = None,
    gif: Gif = None,
    record: RecordFile = None,
    option: Options = None,
    seed: Seed = None,
    seat: Annotated[int | None, typer.Option(min=0, help="The agent's seat, from 0.")] = None,
    max_steps: MaxSteps = 200_000,
    trust: Trust = False,
    may_differ: MayDiffer = None,
) -> None:
    """Watch an agent play one episode. By default it is the strongest that needs no training."""
    from grid_envs import ui
    from grid_envs.core.defaults.match import strongest_agent
    from grid_envs.core.envs.factory import make_options

    agents = [] if agent is None else [agent]
    env_id, names, options = flags.resolve(target, agents, option, trust, opponent)
    ui.watch(
        env_id,
        names[-1] if names else strongest_agent(make_options(env_id, **options)),
        seed,
        options=options,
        fps=fps,
        gif=gif,
        record=record,
        seat=seat,
        max_steps=max_steps,
        trust=trust,
    )


def replay(
    file: RecordSource,
    gif: Gif = None,
    export: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Convert to .json, .txt, .psq or .sgf.")
    ] = None,
    fps: Fps = None,
    env: Env = None,
    option: Options = None,
    rule: Rule = None,
    analyse: Analyse = None,
    trust: Trust = False,
    may_differ: MayDiffer = None,
) -> None:
    """Step through a recorded game, or export it."""
    from grid_envs.records import formats
    from grid_envs.records.record import outcome
    from grid_envs.records.result import describe_result
    from grid_envs.ui import animation, reviewing, terminal

    record = formats.load(file, rule, env_id=env, options=parse_key_values(option))
    fps = fps or preset(record.env_id).family.fps
    if gif is not None:
        animation.check_gif(gif, file)
    if export is not None:
        formats.check_saving(record, export, file)
        formats.save(record, export)
    scenes = record.scenes() if analyse is None else reviewing.analyses(record, analyse, 0, trust)
    if gif is not None:
        animation.save_gif(scenes, gif, fps)
    if export is not None or gif is not None:
        return
    title = printable(f"{record.env_id}  {' vs '.join(record.players)}")[:_LONGEST_TITLE]
    result = describe_result(record)
    if terminal.is_interactive():
        heading = title if result is None else f"{title}\n{printable(result)}"
        animation.browse(scenes, heading, fps, terminal.color_allowed())
        return
    print(title)
    animation.animate(scenes, fps, terminal.color_allowed())
    # The last position already says a result that the moves lead to.
    if result is not None and outcome(record).winner is None:
        print(printable(result))


def _start_record(
    start: str, env: str | None, rule: str | None, env_id: str, options: dict[str, Any]
) -> "Record":
    """Read `--start`. Unless it or `--env` names another game, it is the one to be played."""
    from grid_envs.records import formats
    from grid_envs.records.game_hint import NamedGame

    if env is None:
        return formats.read(start, NamedGame(env_id, rule, options))
    return formats.read_strictly(start, NamedGame(env, rule, options if env == env_id else {}))


def _carried_over(record: "Record", env_id: str, rule: str | None) -> dict[str, Any]:
    """The options that come with a record's position. Another ID brings its own rules."""
    if preset(record.env_id).family != preset(env_id).family:
        raise ValueError(f"--start holds a game of {record.env_id}, not of {env_id}")
    if record.env_id == env_id:
        return record.options
    kept = ("size",) if rule is None else ("size", "rule")
    return {name: value for name, value in record.options.items() if name in kept}


def _seating(
    env_id: str,
    options: dict[str, Any],
    seats: str | None,
    trained: list[str],
    first: int,
    resizable: bool,
) -> tuple[dict[str, Any], list[str]]:
    """The options of a match, and who plays each seat.

    If the game is `resizable`, the length of `seats` decides how many play.
    """
    from grid_envs.core.defaults.match import HUMAN, strongest_agent
    from grid_envs.core.envs.factory import make_options

    game, options = make_options(env_id, **options | {"opponent": None}), dict(options)
    if game.players == 1 and (seats is not None or first != 1):
        raise ValueError(f"{env_id} has one player: leave out --seats and --first")
    opponent = options.pop("opponent", strongest_agent(game))
    if seats is None:
        others = trained[0] if trained else opponent or HUMAN
        order = deque(others if isinstance(others, list) else [others] * (game.players - 1))
        order.appendleft(HUMAN)
        if isinstance(game.seat, int):
            order.rotate(game.seat)
    else:
        order = deque(flags.split_players(seats))
    if resizable and "players" in game.fields and len(order) != game.players:
        options.setdefault("players", len(order))
    if first > len(order):
        raise ValueError(f"--first must be from 1 to {len(order)}, not {first}")
    order.rotate(1 - first)
    return options, list(order)

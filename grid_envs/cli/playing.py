"""The `play` command."""

from collections import deque
from typing import TYPE_CHECKING, Annotated

import typer

from grid_envs.cli import targets
from grid_envs.cli.flags import Analyse, Env, MayDiffer, Options, RecordFile, Rule, Seed, Trust
from grid_envs.core.provenance.permissions import permitting
from grid_envs.registry import preset
from grid_envs.support.key_values import parse_key_values

if TYPE_CHECKING:
    from grid_envs.records import Record


def play(
    target: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An ID, or a run folder to play against.")
    ] = None,
    seats: Annotated[
        str | None,
        typer.Option(help="Who sits where, such as human,pretrained or runs/mine,human."),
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
    from grid_envs.records.gomoku.options import carried_options, rule_options
    from grid_envs.ui import playing, terminal

    if start is None and (move, env, rule) != (None, None, None):
        raise ValueError("--move, --env and --rule go with --start")
    target = target or env
    start_record = None
    if target is None and start is not None:  # The record says which game it is.
        start_record = records.load(start, rule)
        target = start_record.env_id
    lines = terminal.typed_lines()
    target = target or playing.choose_game(lines)
    if target is None:  # The person has left the menu.
        return

    typed = parse_key_values(option) | rule_options(rule)
    with permitting(trust, passed_options=typed):
        env_id, run_agents, options = targets.resolve(target, [], option)
        if "opening" not in typed:  # A run's openings only vary its training games.
            options.pop("opening", None)
        position = None
        if start is not None:
            start_record = start_record or _read_start(start, env, rule, env_id, options)
            if preset(start_record.env_id).family != preset(env_id).family:
                raise ValueError(f"--start holds a game of {start_record.env_id}, not of {env_id}")
            options = carried_options(start_record, env_id, rule) | options
            checked = make_options(env_id, **options | {"opponent": None})
            position = start_record.start(move, make_engine(checked))
        options, players = _seating(env_id, options, seats, run_agents, first, position is None)
        match = playing.new_match(env_id, options, seed, position, players, analyse)
    playing.run_match(match, lines, window, record, start, *players)


def _read_start(
    start: str, env: str | None, rule: str | None, env_id: str, options: dict[str, object]
) -> "Record":
    """Read `--start` as a game of `env_id`, unless the file or `--env` names another ID."""
    from grid_envs.records import formats
    from grid_envs.records.game_hint import NamedGame

    if env is None:
        return formats.read(start, NamedGame(env_id, rule, options))
    return formats.read_strictly(start, NamedGame(env, rule, options if env == env_id else {}))


def _seating(
    env_id: str,
    options: dict[str, object],
    seats: str | None,
    run_agents: list[str],
    first: int,
    is_resizable: bool,
) -> tuple[dict[str, object], list[str]]:
    """Return the options of a match, and who plays each seat.

    :param run_agents: The agent of the run folder that was given, if one was.
    :param is_resizable: Whether the length of `seats` may decide how many play.
    """
    from grid_envs.core.envs.factory import make_options
    from grid_envs.core.family_components.match import HUMAN, strongest_agent

    checked = make_options(env_id, **options | {"opponent": None})
    if checked.players == 1 and (seats is not None or first != 1):
        raise ValueError(f"{env_id} has one player: leave out --seats and --first")
    options = dict(options)
    opponent = options.pop("opponent", strongest_agent(checked))
    if seats is not None:
        order = deque(targets.split_players(seats))
    else:
        others = run_agents[0] if run_agents else (opponent or HUMAN)
        if not isinstance(others, list):
            others = [others] * (checked.players - 1)
        order = deque([HUMAN, *others])
        if isinstance(checked.seat, int):
            order.rotate(checked.seat)
    if is_resizable and "players" in checked.fields and len(order) != checked.players:
        options.setdefault("players", len(order))
    if first > len(order):
        raise ValueError(f"--first must be from 1 to {len(order)}, not {first}")
    order.rotate(1 - first)
    return options, list(order)

"""The `analyse` command."""

import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypedDict

import typer

from grid_envs.cli.flags import (
    AGENT_HELP,
    Env,
    Json,
    MayDiffer,
    Options,
    RecordSource,
    Rule,
    Trust,
)
from grid_envs.support import checks
from grid_envs.support.console import show
from grid_envs.support.files import check_output, replacing
from grid_envs.support.key_values import parse_key_values
from grid_envs.support.tables import print_table

if TYPE_CHECKING:
    from grid_envs.planning import Analysis

_MARKED_MOVES = 3
_NEGLIGIBLE_SHARE = 1e-6  # A gap of this share of a value is only a solver's rounding.


class _ReviewedMove(TypedDict):
    """A move that was played, beside the agent's best. `loss` is the gap between their values."""

    number: int
    seat: int
    action: int
    name: str
    value: float
    best: str
    best_value: float
    loss: float
    marked: bool
    moves: list[dict[str, object]]


def analyse(
    file: RecordSource,
    agent: Annotated[str, typer.Option(help=AGENT_HELP)] = "mcts",
    move: Annotated[
        int | None, typer.Option(min=0, help="Show only the position after this many moves.")
    ] = None,
    picture: Annotated[
        Path | None, typer.Option(metavar="FILE.png", help="With --move: save the heat map.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Fixes the search.")] = 0,
    env: Env = None,
    option: Options = None,
    rule: Rule = None,
    trust: Trust = False,
    may_differ: MayDiffer = None,
    as_json: Json = False,
) -> None:
    """Go through a recorded game with an agent, and mark the moves that lost most."""
    from grid_envs import records
    from grid_envs.ui.reviewing import analyses

    record = records.load(file, rule, env_id=env, options=parse_key_values(option))
    if move is not None:
        checks.integer("--move", move, 0, len(record.actions))
    if picture is not None:
        from grid_envs.display.canvas import Image  # Pillow may be missing: say so now.

        if move is None:
            raise ValueError("--picture shows one position: give --move")
        check_output(picture, file, endings=[".png"])

    positions = analyses(record, agent, seed, trust, move)
    if move is None:
        _print_game(record.env_id, agent, _review(positions, record.actions), as_json)
    else:
        _print_position(positions[0], as_json)
    if picture is not None:
        with replacing(picture) as image:
            Image.fromarray(positions[0].picture()).save(image, "PNG")


def _review(positions: list["Analysis"], actions: list[int]) -> list[_ReviewedMove]:
    """Review each legal move of a game, and mark the few that lost most."""
    reviewed = []
    for number, (analysis, action) in enumerate(zip(positions, actions, strict=False), 1):
        played = next((move for move in analysis.moves if move.action == action), None)
        if played is None:  # The move was illegal, and forfeited the game.
            continue
        best = analysis.moves[0]
        gap = best.value - played.value
        is_as_good = played is best or gap <= _NEGLIGIBLE_SHARE * abs(best.value)
        entry = _ReviewedMove(
            number=number,
            seat=analysis.seat,
            action=action,
            name=played.name,
            value=played.value,
            best=best.name,
            best_value=best.value,
            loss=0.0 if is_as_good else gap,
            marked=False,
            moves=_without_nan(analysis.moves),
        )
        reviewed.append(entry)
    mistakes = [entry for entry in reviewed if entry["loss"] > 0]
    mistakes.sort(key=lambda entry: entry["loss"], reverse=True)
    for entry in mistakes[:_MARKED_MOVES]:
        entry["marked"] = True
    return reviewed


def _print_position(analysis: "Analysis", as_json: bool) -> None:
    from grid_envs.ui.terminal import color_allowed

    if as_json:
        print(json.dumps({"seat": analysis.seat, "moves": _without_nan(analysis.moves)}, indent=2))
    else:
        show(analysis.text(color_allowed()).rstrip())


def _print_game(env_id: str, agent: str, reviewed: list[_ReviewedMove], as_json: bool) -> None:
    from grid_envs.planning.analysis import value_text

    if as_json:
        game = {"env_id": env_id, "agent": agent, "moves": _without_nan(reviewed)}
        print(json.dumps(game, indent=2))
        return
    rows = [["move", "seat", "played", "value", "best", "value", "lost", ""]]
    for entry in reviewed:
        row = [
            str(entry["number"]),
            str(entry["seat"]),
            entry["name"],
            value_text(entry["value"]),
            entry["best"],
            value_text(entry["best_value"]),
            value_text(entry["loss"]).lstrip("+") if entry["loss"] else "",
            "??" if entry["marked"] else "",
        ]
        rows.append(row)
    print_table(rows)


def _without_nan(entries: Iterable[Mapping[str, object]]) -> list[dict[str, object]]:
    """Put None in place of each NaN, which JSON can't hold."""

    def is_nan(value: object) -> bool:
        return isinstance(value, float) and math.isnan(value)

    return [
        {key: None if is_nan(value) else value for key, value in entry.items()} for entry in entries
    ]

"""The `analyse` command."""

import json
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from grid_envs.cli.flags import Json, MayDiffer, Options, Trust
from grid_envs.cli.record_flags import Env, RecordSource, Rule
from grid_envs.support import checks
from grid_envs.support.console import show
from grid_envs.support.files import check_output, replacing
from grid_envs.support.key_values import parse_key_values
from grid_envs.support.tables import print_table

if TYPE_CHECKING:
    from grid_envs.planning import Analysis

_WORST_MARKED = 3
_NEGLIGIBLE = 1e-6  # Of a value. Solvers round.


def analyse(
    file: RecordSource,
    agent: Annotated[str, typer.Option(help="A name, run folder or file.")] = "mcts",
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
    from grid_envs.ui.terminal import color_allowed

    record = records.load(file, rule, env_id=env, options=parse_key_values(option))
    if move is not None:
        checks.integer("--move", move, 0, len(record.actions))
    if picture is not None:
        from grid_envs.display.canvas import Image

        if move is None:
            raise ValueError("--picture shows one position: give --move")
        check_output(picture, file, endings=[".png"])
    found = analyses(record, agent, seed, trust, move)
    if move is None:
        _print_game(record.env_id, agent, _review(found, record.actions), as_json)
    elif as_json:
        print(json.dumps({"seat": found[0].seat, "moves": _plain(found[0].moves)}, indent=2))
    else:
        show(found[0].text(color_allowed()).rstrip())
    if picture is not None:
        with replacing(picture) as image:
            Image.fromarray(found[0].picture()).save(image, "PNG")


def _review(found: list["Analysis"], actions: list[int]) -> list[dict[str, Any]]:
    """An entry for each legal move of a game. What it lost is its gap to the best one's value."""
    entries: list[dict[str, Any]] = []
    for number, (analysis, action) in enumerate(zip(found, actions, strict=False), 1):
        for played in (move for move in analysis.moves if move.action == action):
            best, gap = analysis.moves[0], analysis.moves[0].value - played.value
            loss = 0.0 if played is best or gap <= _NEGLIGIBLE * abs(best.value) else gap
            entries.append(
                {"number": number, "seat": analysis.seat, "action": action, "name": played.name}
                | {"value": played.value, "best": best.name, "best_value": best.value}
                | {"loss": loss, "marked": False, "moves": _plain(analysis.moves)}
            )
    losing = sorted((e for e in entries if e["loss"] > 0), key=lambda entry: -entry["loss"])
    for entry in losing[:_WORST_MARKED]:
        entry["marked"] = True
    return entries


def _print_game(env_id: str, agent: str, entries: list[dict[str, Any]], as_json: bool) -> None:
    from grid_envs.planning.analysis import value_text

    if as_json:
        print(json.dumps({"env_id": env_id, "agent": agent, "moves": _plain(entries)}, indent=2))
        return
    rows = [["move", "seat", "played", "value", "best", "value", "lost", ""]]
    for entry in entries:
        played = [
            str(entry["number"]),
            str(entry["seat"]),
            entry["name"],
            value_text(entry["value"]),
        ]
        best = [entry["best"], value_text(entry["best_value"])]
        lost = value_text(entry["loss"]).lstrip("+") if entry["loss"] else ""
        rows.append([*played, *best, lost, "??" * entry["marked"]])
    print_table(rows)


def _plain(entries: list[Any]) -> list[dict[str, Any]]:
    """JSON has no NaN."""
    return [
        {key: None if isinstance(v, float) and math.isnan(v) else v for key, v in entry.items()}
        for entry in entries
    ]

"""The `bench` command."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated

import typer

from grid_envs.cli.flags import Json, Options
from grid_envs.registry import PRESETS, preset
from grid_envs.support.key_values import parse_key_values
from grid_envs.support.tables import print_table

_SECONDS = 1.0
_SWEEP_SECONDS = 0.1
_BATCH_SIZES = (1, 1024)


def bench(
    env_ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    option: Options = None,
    envs: Annotated[
        list[int] | None, typer.Option(min=1, help="Batch sizes; 1 is gym.make. [1, 1024]")
    ] = None,
    threads: Annotated[int, typer.Option(min=1, help="For the batches.")] = 1,
    seconds: Annotated[
        float | None, typer.Option(min=0.001, help="To time each row for. [1; in a sweep, 0.1]")
    ] = None,
    startup: Annotated[bool, typer.Option("--startup", help="Time a new process.")] = False,
    memory: Annotated[bool, typer.Option("--memory", help="Measure memory.")] = False,
    render: Annotated[bool, typer.Option("--render", help="Time rendering.")] = False,
    td: Annotated[bool, typer.Option("--td", help="Time TD learning (minutes).")] = False,
    as_json: Json = False,
    ratios: Annotated[
        bool, typer.Option("--ratios", help="Time rewards, shaping and resets against plain play.")
    ] = False,
    sweep: Annotated[
        bool, typer.Option("--sweep", help="Time every option, and mark the slow ones (minutes).")
    ] = False,
    against: Annotated[
        Path | None,
        typer.Option(metavar="CHECKOUT", help="Compare steps, or --startup, with another version."),
    ] = None,
) -> None:
    """Time the environments on this machine, with random legal moves."""
    from grid_envs.benchmark import checkouts, comparisons, costs, step_speed, sweeping, timing

    options = parse_key_values(option)
    chosen = [env_id.removeprefix("grid_envs:") for env_id in env_ids or PRESETS]
    for env_id in chosen:
        preset(env_id)  # This refuses an unknown ID.
    seconds = seconds or (_SWEEP_SECONDS if sweep else _SECONDS)
    compares_steps = ratios or (against is not None and not startup)
    measures_costs = memory or render or td or (startup and against is None)
    if [ratios, sweep, against is not None, measures_costs].count(True) > 1:
        raise ValueError(
            "--ratios, --sweep and --against each make a table of their own: give one of them "
            "alone, or --against with --startup"
        )
    if compares_steps and (option or envs or threads > 1):
        raise ValueError("--ratios and --against choose their own --option, --envs and --threads")

    rows: list[timing.Row] = []
    other = None if against is None else checkouts.checked_checkout(against)
    if compares_steps:
        rows += comparisons.ratios(chosen, seconds, other)
    elif other is not None:
        for env_id in chosen:
            rows += comparisons.start_times(env_id, options, other)
    elif measures_costs:
        is_wanted = {
            costs.startup: startup,
            costs.memory: memory,
            costs.rendering: render,
            costs.td_learning: td,
        }
        measures = [measure for measure, wanted in is_wanted.items() if wanted]
        if td and not env_ids:  # TD learning takes minutes, and suits only some IDs.
            chosen = chosen[:1]
        for env_id in chosen:
            row: timing.Row = {"id": env_id}
            for measure in measures:
                row |= measure(env_id, options)
            rows.append(row)
    else:
        measure_speed = sweeping.sweep if sweep else step_speed.speed
        for env_id in chosen:
            for batch_size in envs or _BATCH_SIZES:
                rows += measure_speed(env_id, batch_size, threads, options, seconds)
    if not rows:
        raise ValueError(f"that table has no row for {', '.join(chosen)}")
    _print(rows, timing.machine(), as_json)


def _print(rows: Sequence[Mapping[str, object]], machine: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"machine": machine, "results": rows}, indent=2))
        return
    headers = [name.replace("_", " ") for name in rows[0]]
    cells = [[_cell(value) for value in row.values()] for row in rows]
    print_table([headers, *cells])
    print(machine)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    return value if isinstance(value, str) else f"{value:,}"

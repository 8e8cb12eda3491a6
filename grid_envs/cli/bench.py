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

_SECONDS, _SWEEP_SECONDS = 1.0, 0.1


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
    render: Annotated[bool, typer.Option("--render", help="Time drawing.")] = False,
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

    options, counts = parse_key_values(option), envs or (1, 1024)
    chosen = [env_id.removeprefix("grid_envs:") for env_id in env_ids or PRESETS]
    for env_id in chosen:
        preset(env_id)
    seconds = seconds or (_SWEEP_SECONDS if sweep else _SECONDS)
    wanted = {costs.startup: startup, costs.memory: memory, costs.drawing: render}
    measures = [measure for measure, on in (wanted | {costs.td_learning: td}).items() if on]
    other_costs = memory or render or td or (startup and not against)
    if sum(map(bool, (ratios, sweep, against, other_costs))) > 1:
        raise ValueError(
            "--ratios, --sweep and --against each make a table of their own: give one of them "
            "alone, or --against with --startup"
        )
    fixed_rows = ratios or (against and not startup)
    if fixed_rows and (option or envs or threads > 1):
        raise ValueError("--ratios and --against choose their own --option, --envs and --threads")

    rows: list[timing.Row] = []
    other = against and checkouts.checked_checkout(against)
    if fixed_rows:
        rows += comparisons.ratios(chosen, seconds, other)
    elif other:
        for env_id in chosen:
            rows += comparisons.start_times(env_id, options, other)
    elif measures:
        for env_id in chosen[:1] if td and not env_ids else chosen:
            figures = {k: v for measure in measures for k, v in measure(env_id, options).items()}
            rows.append({"id": env_id, **figures})
    else:
        measure_speed = sweeping.sweep if sweep else step_speed.speed
        for env_id in chosen:
            for count in counts:
                rows += measure_speed(env_id, count, threads, options, seconds)
    if not rows:
        raise ValueError(f"that table has no row for {', '.join(chosen)}")
    _print(rows, timing.machine(), as_json)


def _print(rows: Sequence[Mapping[str, object]], machine: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps({"machine": machine, "results": rows}, indent=2))
        return
    headers = [name.replace("_", " ") for name in rows[0]]
    print_table([headers, *([_cell(value) for value in row.values()] for row in rows)])
    print(machine)


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else ""
    return value if isinstance(value, str) else f"{value:,}"

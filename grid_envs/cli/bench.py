"""The `bench` command."""

import json
from typing import Annotated

import typer

from grid_envs.cli.flags import Json, Options
from grid_envs.cli.tables import print_table
from grid_envs.registry import PRESETS
from grid_envs.support.key_values import parse_key_values


def bench(
    env_ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    option: Options = None,
    envs: Annotated[
        list[int] | None, typer.Option(min=1, help="Batch sizes; 1 is gym.make. [1, 1024]")
    ] = None,
    threads: Annotated[int, typer.Option(min=1, help="For the batches.")] = 1,
    seconds: Annotated[float, typer.Option(min=0.001, help="To time each row for.")] = 1.0,
    startup: Annotated[bool, typer.Option("--startup", help="Time a new process.")] = False,
    memory: Annotated[bool, typer.Option("--memory", help="Measure memory.")] = False,
    render: Annotated[bool, typer.Option("--render", help="Time drawing.")] = False,
    td: Annotated[bool, typer.Option("--td", help="Time TD learning (minutes).")] = False,
    as_json: Json = False,
) -> None:
    """Time the environments on this machine, with random legal moves."""
    from grid_envs.benchmark import costs, stepping

    options, rows = parse_key_values(option), []
    extras = {costs.startup: startup, costs.memory: memory, costs.drawing: render}
    measures = [measure for measure, wanted in (extras | {costs.td_learning: td}).items() if wanted]
    for env_id in env_ids or (list(PRESETS)[:1] if td else PRESETS):
        figures = {k: v for measure in measures for k, v in measure(env_id, options).items()}
        if figures:
            rows.append({"id": env_id} | figures)
            continue
        for count in envs or (1, 1024):
            work = stepping.random_play(env_id, count, threads, options)
            rate = stepping.rates({env_id: work}, seconds)[env_id]
            rows.append({"id": env_id, "envs": count, "steps_per_second": round(rate)})
    if as_json:
        print(json.dumps({"machine": stepping.machine(), "results": rows}, indent=2))
    else:
        cells = [[v if isinstance(v, str) else f"{v:,}" for v in row.values()] for row in rows]
        print_table([name.replace("_", " ") for name in rows[0]], cells, justify="right")
        print(stepping.machine())

"""The commands that report figures: `list`, `evaluate`, `solve` and `bench`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from grid_envs.cli import flags
from grid_envs.cli.flags import Json, MaxSteps, Opponent, Options, Target
from grid_envs.core.settings import parse_settings
from grid_envs.registry import ENV_IDS, PRESETS


def list_games(as_json: Json = False) -> None:
    """List the environment IDs."""
    games = [
        {"id": env_id, "family": family.name, "summary": summary, "options": options}
        for env_id, (family, summary, options) in PRESETS.items()
    ]
    if as_json:
        print(json.dumps(games, indent=2))
    else:
        _print_table(("ID", "Game"), [(env_id, game.summary) for env_id, game in PRESETS.items()])


def evaluate(
    target: Target,
    agent: Annotated[
        list[str] | None, typer.Option(help="A name, run folder or file; may be repeated.")
    ] = None,
    opponent: Opponent = None,
    episodes: Annotated[int, typer.Option(min=1, help="Whole games to play.")] = 100,
    seed: Annotated[int, typer.Option(min=0, help="Game j gets seed + j.")] = 0,
    option: Options = None,
    max_steps: MaxSteps = 200_000,
    optimum: Annotated[bool, typer.Option(help="Compare with perfect play where possible.")] = True,
    plot: Annotated[Path | None, typer.Option(help="Save a chart: .png, .svg or .pdf.")] = None,
    as_json: Json = False,
) -> None:
    """Measure how good agents are."""
    from grid_envs import evaluation
    from grid_envs.evaluation.results import table

    env_id, names, options = flags.resolve(target, agent or [], option)
    if not names:
        raise ValueError("name an agent with --agent, or give a run folder in place of the ID")
    if plot is not None:
        from grid_envs.evaluation.plot import checked_format, save_plot

        checked_format(plot)
    settings: dict[str, Any] = {"options": options, "max_steps": max_steps, "optimum": optimum}
    if opponent is not None:
        settings["opponent"] = flags.opponents(opponent)
    results = [
        evaluation.evaluate(env_id, name, episodes, seed, progress=True, **settings)
        for name in names
    ]
    if as_json:
        print(json.dumps(results, indent=2))
    else:
        Console().print(table(results))
    if plot is not None:
        save_plot(results, plot)


def solve(
    env_id: Annotated[str, typer.Argument(metavar="ID")],
    option: Options = None,
    as_json: Json = False,
) -> None:
    """Work out a small game's value under perfect play."""
    from grid_envs.agents.solving import solve as solve_game

    answer = solve_game(env_id, **parse_settings(option))
    print(json.dumps(answer, indent=2) if as_json else f"{answer['measure']}: {answer['summary']}")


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

    options, rows = parse_settings(option), []
    extras = {costs.startup: startup, costs.memory: memory, costs.drawing: render}
    measures = [measure for measure, wanted in (extras | {costs.td_learning: td}).items() if wanted]
    for env_id in env_ids or (ENV_IDS[:1] if td else ENV_IDS):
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
        _print_table([name.replace("_", " ") for name in rows[0]], cells, justify="right")
        print(stepping.machine())


def _print_table(headers: Any, rows: Any, justify: Any = "left") -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, header in enumerate(headers):
        grid.add_column(header, justify=justify if place else "left", no_wrap=not place)
    for row in rows:
        grid.add_row(*row)
    Console().print(grid)

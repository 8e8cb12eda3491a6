"""The commands that report figures: `list`, `evaluate`, `tournament`, `compare` and `solve`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

from grid_envs.cli import flags
from grid_envs.cli.flags import Json, MaxSteps, MayDiffer, Opponent, Options, Target, Trust
from grid_envs.registry import PRESETS
from grid_envs.support.console import show
from grid_envs.support.figures import Tabulated
from grid_envs.support.files import PLOT_ENDINGS, check_output
from grid_envs.support.key_values import parse_key_values
from grid_envs.support.tables import print_table

Agents = Annotated[
    list[str] | None, typer.Option("--agent", help="A name, run folder or file; may be repeated.")
]
GamesSeed = Annotated[int, typer.Option(min=0, help="No two seeds share a game.")]
RecordFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save every game in this folder.")
]
Plot = Annotated[Path | None, typer.Option(help="Save a chart: .png, .svg or .pdf.")]
Csv = Annotated[bool, typer.Option("--csv", help="Print the table as CSV.")]
Markdown = Annotated[bool, typer.Option("--markdown", help="Print the table as Markdown.")]


def _printer(as_json: bool, csv: bool, markdown: bool) -> Callable[[object, Tabulated], None]:
    """What prints some figures, or their table, in the form that the flags ask for."""
    if as_json + csv + markdown > 1:
        raise ValueError("give only one of --json, --csv and --markdown")
    if as_json:
        return lambda figures, _: print(json.dumps(figures, indent=2))
    if csv or markdown:
        return lambda _, table: show((table.csv() if csv else table.markdown()).rstrip("\n"))
    return lambda _, table: Console().print(table)


def list_games(as_json: Json = False) -> None:
    """List the environment IDs."""
    games = [
        {"id": env_id, "family": game.family.name, "summary": game.summary, "options": game.options}
        for env_id, game in PRESETS.items()
    ]
    if as_json:
        print(json.dumps(games, indent=2))
    else:
        print_table([["ID", "Game"], *([i, game.summary] for i, game in PRESETS.items())], "left")


def evaluate(
    target: Target,
    agent: Agents = None,
    opponent: Opponent = None,
    episodes: Annotated[int, typer.Option(min=1, help="Whole games to play.")] = 100,
    seed: GamesSeed = 0,
    option: Options = None,
    max_steps: MaxSteps = 200_000,
    optimum: Annotated[bool, typer.Option(help="Compare with perfect play where possible.")] = True,
    plot: Plot = None,
    record: RecordFolder = None,
    trust: Trust = False,
    may_differ: MayDiffer = None,
    as_json: Json = False,
    csv: Csv = False,
    markdown: Markdown = False,
) -> None:
    """Measure how good agents are."""
    from grid_envs import evaluation
    from grid_envs.evaluation.results import SideBySide

    output = _printer(as_json, csv, markdown)
    if plot is not None:
        from grid_envs.evaluation.plot import save_plot

        check_output(plot, *agent or (), *flags.split_players(opponent or ""), endings=PLOT_ENDINGS)
    env_id, names, options = _resolved(target, agent, opponent, option, trust)
    settings: dict[str, Any] = {"options": options, "max_steps": max_steps, "optimum": optimum}
    settings |= {"progress": True, "record": record, "trust": trust}
    results = [evaluation.evaluate(env_id, name, episodes, seed, **settings) for name in names]
    output(results, SideBySide(evaluations=results))
    if plot is not None:
        save_plot(results, plot)


def tournament(
    target: Target,
    agent: Agents = None,
    games: Annotated[int, typer.Option(min=1, help="Games for each pair of agents.")] = 100,
    seed: GamesSeed = 0,
    option: Options = None,
    max_steps: MaxSteps = 200_000,
    record: RecordFolder = None,
    trust: Trust = False,
    may_differ: MayDiffer = None,
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="Enter the kept checkpoints in place of the run.")
    ] = False,
    as_json: Json = False,
    csv: Csv = False,
    markdown: Markdown = False,
) -> None:
    """Rate agents by a round robin."""
    from grid_envs import evaluation
    from grid_envs.runs.storage.checkpoints import kept_checkpoints

    output = _printer(as_json, csv, markdown)
    env_id, names, options = _resolved(target, agent, None, option, trust)
    if checkpoints:
        if not (kept := kept_checkpoints(Path(target))):
            raise ValueError(f"{target} has no kept checkpoints: give a run that trained with keep")
        names[:1] = map(str, kept)
    # A run folder's own are those that it trained with.
    of_training = (
        {"opponent", "seat"} if options.get("opening") else {"opponent", "seat", "opening"}
    )
    for name in of_training - parse_key_values(option).keys():
        options.pop(name, None)
    result = evaluation.tournament(
        env_id,
        names,
        games,
        seed,
        options=options,
        max_steps=max_steps,
        progress=True,
        record=record,
        trust=trust,
    )
    output(result, result)


def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Run folders.")],
    plot: Plot = None,
    trust: Trust = False,
    may_differ: MayDiffer = None,
    as_json: Json = False,
    csv: Csv = False,
    markdown: Markdown = False,
) -> None:
    """Compare runs over their seeds."""
    from grid_envs import runs
    from grid_envs.core.provenance.permissions import permitting

    output = _printer(as_json, csv, markdown)
    with permitting(trust):
        result = runs.compare(folders)
        if plot is not None:
            result.plot(plot)
    output(result, result)


def _resolved(
    target: str,
    agents: list[str] | None,
    opponent: str | None,
    pairs: list[str] | None,
    trust: bool,
) -> tuple[str, list[str], dict[str, Any]]:
    env_id, names, options = flags.resolve(target, agents or [], pairs, trust, opponent)
    if not names:
        raise ValueError("name an agent with --agent, or give a run folder in place of the ID")
    return env_id, names, options


def solve(
    env_id: Annotated[str, typer.Argument(metavar="ID")],
    option: Options = None,
    as_json: Json = False,
) -> None:
    """Work out a small game's value under perfect play."""
    from grid_envs.core.envs.factory import solve_game

    answer = solve_game(env_id, **parse_key_values(option))
    print(json.dumps(answer, indent=2) if as_json else f"{answer['measure']}: {answer['summary']}")

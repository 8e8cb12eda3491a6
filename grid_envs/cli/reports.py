"""The commands that report figures: `list`, `evaluate`, `tournament`, `compare` and `solve`."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from grid_envs import pretrained
from grid_envs.cli import targets
from grid_envs.cli.flags import (
    AGENT_HELP,
    Csv,
    Json,
    Markdown,
    MaxSteps,
    MayDiffer,
    Opponent,
    Options,
    Plot,
    Target,
    Trust,
)
from grid_envs.core.provenance.permissions import permitting
from grid_envs.registry import PRESETS
from grid_envs.support.console import show
from grid_envs.support.figures import Tabulated
from grid_envs.support.files import PLOT_ENDINGS, check_output
from grid_envs.support.key_values import parse_key_values
from grid_envs.support.tables import print_table

Agents = Annotated[list[str] | None, typer.Option("--agent", help=f"{AGENT_HELP} May be repeated.")]
GamesSeed = Annotated[int, typer.Option(min=0, help="No two seeds share a game.")]
RecordFolder = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Save every game in this folder.")
]


def list_games(as_json: Json = False) -> None:
    """List the environment IDs, and which of them come with a pretrained agent."""
    if as_json:
        games = [
            {
                "id": env_id,
                "family": game.family.name,
                "summary": game.summary,
                "options": game.options,
                "pretrained": pretrained.card(env_id) if pretrained.has_agent(env_id) else None,
            }
            for env_id, game in PRESETS.items()
        ]
        print(json.dumps(games, indent=2))
        return
    rows = [["ID", "Game", "Pretrained"]]
    for env_id, game in PRESETS.items():
        rows.append([env_id, game.summary, "yes" if pretrained.has_agent(env_id) else "no"])
    print_table(rows, "left")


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

    print_result = _printer(as_json, csv, markdown)
    if plot is not None:
        from grid_envs.evaluation.plot import save_plot  # Matplotlib may be missing: say so now.

        inputs = [*(agent or ()), *targets.split_players(opponent or "")]
        check_output(plot, *inputs, endings=PLOT_ENDINGS)
    env_id, names, options = _lineup(target, agent, opponent, option, trust)
    results = [
        evaluation.evaluate(
            env_id,
            name,
            episodes,
            seed,
            options=options,
            max_steps=max_steps,
            optimum=optimum,
            progress=True,
            record=record,
            trust=trust,
        )
        for name in names
    ]
    print_result(results, SideBySide(evaluations=results))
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
    plot: Annotated[
        Path | None,
        typer.Option(help="With --checkpoints: chart Elo over steps, as .png, .svg or .pdf."),
    ] = None,
    as_json: Json = False,
    csv: Csv = False,
    markdown: Markdown = False,
) -> None:
    """Rate agents by a round robin."""
    from grid_envs import evaluation

    print_result = _printer(as_json, csv, markdown)
    if plot is not None:
        if not checkpoints:
            raise ValueError("--plot charts the Elo of a run's checkpoints: add --checkpoints")
        from grid_envs.evaluation.plot import save_elo_plot  # Matplotlib may be missing.

        check_output(plot, *(agent or ()), endings=PLOT_ENDINGS)
    env_id, names, options = _lineup(target, agent, None, option, trust)
    steps = _checkpoint_steps(target) if checkpoints else {}
    if checkpoints:
        names = [*steps, *names[1:]]
    result = evaluation.tournament(
        env_id,
        names,
        games,
        seed,
        options=_without_training_options(options, option),
        max_steps=max_steps,
        progress=True,
        record=record,
        trust=trust,
    )
    print_result(result, result)
    if plot is not None:
        save_elo_plot(result, steps, plot)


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

    print_result = _printer(as_json, csv, markdown)
    with permitting(trust):
        result = runs.compare(folders)
        if plot is not None:
            result.plot(plot)
    print_result(result, result)


def solve(
    env_id: Annotated[str, typer.Argument(metavar="ID")],
    option: Options = None,
    as_json: Json = False,
) -> None:
    """Work out a small game's value under perfect play."""
    from grid_envs.core.envs.factory import solve_game

    answer = solve_game(env_id, **parse_key_values(option))
    print(json.dumps(answer, indent=2) if as_json else f"{answer['measure']}: {answer['summary']}")


def _printer(as_json: bool, csv: bool, markdown: bool) -> Callable[[object, Tabulated], None]:
    """Return a function that prints figures or their table, in the form that the flags ask for."""
    if [as_json, csv, markdown].count(True) > 1:
        raise ValueError("give only one of --json, --csv and --markdown")

    def print_result(figures: object, table: Tabulated) -> None:
        if as_json:
            print(json.dumps(figures, indent=2))
        elif csv:
            show(table.csv().rstrip("\n"))
        elif markdown:
            show(table.markdown().rstrip("\n"))
        else:
            Console().print(table)

    return print_result


def _lineup(
    target: str,
    agents: list[str] | None,
    opponent: str | None,
    option_pairs: list[str] | None,
    trust: bool,
) -> targets.Lineup:
    lineup = targets.resolve(target, agents or [], option_pairs, trust, opponent)
    if not lineup.agents:
        raise ValueError("name an agent with --agent, or give a run folder in place of the ID")
    return lineup


def _checkpoint_steps(target: str) -> dict[str, int]:
    """Return the folder and the training steps of each of a run's checkpoints, earliest first."""
    from grid_envs.runs.storage.checkpoints import kept_checkpoints

    folders = kept_checkpoints(Path(target))
    if not folders:
        raise ValueError(f"{target} has no kept checkpoints: give a run that trained with --keep")
    return {str(folder): int(folder.name) for folder in folders}


def _without_training_options(
    options: dict[str, object], option_pairs: list[str] | None
) -> dict[str, object]:
    """Drop the options of a run folder that a tournament chooses itself, unless they were typed."""
    dropped = {"opponent", "seat"}
    if not options.get("opening"):  # A run that trained with no openings is rated with the default.
        dropped.add("opening")
    dropped -= parse_key_values(option_pairs).keys()
    return {name: value for name, value in options.items() if name not in dropped}

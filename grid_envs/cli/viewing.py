"""The commands that show games: `watch` and `replay`."""

from pathlib import Path
from typing import Annotated

import typer

from grid_envs.cli import targets
from grid_envs.cli.flags import (
    AGENT_HELP,
    Analyse,
    Env,
    MaxSteps,
    MayDiffer,
    Opponent,
    Options,
    RecordFile,
    RecordSource,
    Rule,
    Seed,
    Target,
    Trust,
)
from grid_envs.registry import preset
from grid_envs.support.console import printable
from grid_envs.support.key_values import parse_key_values

Fps = Annotated[float | None, typer.Option(min=0.01, max=1e6, help="Moves a second.")]
Gif = Annotated[Path | None, typer.Option(metavar="FILE", help="Save an animated GIF.")]

_MAX_TITLE_LENGTH = 200


def watch(
    target: Target,
    agent: Annotated[str | None, typer.Option(help=AGENT_HELP)] = None,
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
    from grid_envs.core.envs.factory import make_options
    from grid_envs.core.family_components.match import strongest_agent

    agents = [] if agent is None else [agent]
    env_id, names, options = targets.resolve(target, agents, option, trust, opponent)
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
    title = printable(f"{record.env_id}  {' vs '.join(record.players)}")[:_MAX_TITLE_LENGTH]
    result = describe_result(record)
    if terminal.is_interactive():
        heading = title if result is None else f"{title}\n{printable(result)}"
        animation.browse(scenes, heading, fps, terminal.color_allowed())
        return
    print(title)
    animation.animate(scenes, fps, terminal.color_allowed())
    # If the moves lead to the result, the last position has shown it already.
    if result is not None and outcome(record).winner is None:
        print(printable(result))

"""Measuring one agent over many games."""

import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from grid_envs.core.judge import Columns, Judge
from grid_envs.core.options import Options
from grid_envs.evaluation.games import BATCH, NO_ACTION, Games
from grid_envs.evaluation.naming import name_of, plain
from grid_envs.evaluation.results import Evaluation, judge_class
from grid_envs.evaluation.saving import RecordFolder
from grid_envs.evaluation.seating import AS_IN_OPTIONS, Seating
from grid_envs.support import checks
from grid_envs.support.arrays import Ints
from grid_envs.support.console import progress_bar
from grid_envs.support.intervals import rate_with_interval

MAX_EPISODES = 10_000_000


def evaluate(
    env_id: str,
    agent: object,
    episodes: int = 100,
    seed: int = 0,
    *,
    options: Mapping[str, Any] | None = None,
    opponent: object = AS_IN_OPTIONS,
    max_steps: int = 200_000,
    optimum: bool = True,
    progress: bool = False,
    record: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Play `episodes` games, the `j`th from `seed + j`, and summarise them.

    :param agent: Anything that `agents.make` takes: a name, a path, an SB3 model or a function.
    :param options: The env's options. Unless they fix `seat`, the agent takes each in turn. With
        `illegal="end"` among them, an illegal answer forfeits its game and is no error.
    :param opponent: For games with several players: the same as `agent` takes, or a list with
        one for each other seat.
    :param max_steps: Games still going after this many steps are stopped and counted as
        `unfinished`. No 4×4 game lasts that long, but 2048 on a large board hardly ever ends.
    :param optimum: On boards small enough to solve, compare with perfect play.
    :param progress: Show a progress bar on a terminal.
    :param record: A folder that gets a record of every game, numbered in the order of their seeds.
    """
    episodes = checks.integer("episodes", episodes, 1, MAX_EPISODES)
    seed, max_steps = checks.integer("seed", seed, 0), checks.integer("max_steps", max_steps, 1)
    given = checks.mapping("options", {} if options is None else options)
    make_judge, began = judge_class(env_id), time.perf_counter()
    parts = []
    with Seating(env_id, agent, given, opponent) as seating, progress_bar(progress) as bar:
        judge = make_judge(seating.by_seat()[0], optimum)
        folder = None if record is None else RecordFolder(env_id, record)
        task = bar.add_task(f"evaluating {name_of(agent)}", total=episodes)
        for game, numbers in _batches(seating.by_seat(), episodes):
            seeds = [seed + number for number in numbers.tolist()]
            games = Games(seating.engine(game, len(seeds)), seeds)
            if folder is not None:
                games.start_recording(env_id, [seating.names(game)] * len(seeds))
            results = _play(games, seating, judge, max_steps, lambda n: bar.advance(task, n))
            parts.append(results | {"number": numbers})
            if folder is not None:
                folder.save(games, numbers)
    results = _in_order(parts)

    figures: dict[str, Any] = {
        "env_id": env_id,
        "env_options": {name: plain(v) for name, v in given.items() if name != "opponent"},
        "agent": name_of(agent),
    }
    if seating.opponent is not None:
        figures["opponent"] = name_of(seating.opponent)
    figures |= {
        "episodes": episodes,
        "seed": seed,
        "distinct_games": len(np.unique(results["key"])),
        "unfinished": int(results["unfinished"].sum()),
        "mean_steps": float(results["steps"].mean()),
        "seconds": round(time.perf_counter() - began, 3),
        **judge.figures(results),
    }
    if judge.solved:
        figures["share_of_moves_losing_value"] = float(
            results["mistakes"].sum() / results["steps"].sum()
        )
    if seating.forfeits:
        figures |= rate_with_interval("illegal_rate", results["forfeit"])
    evaluation = Evaluation._of(figures, results)
    for caveat in evaluation.caveats():
        warnings.warn(caveat, stacklevel=2)
    return evaluation


def _batches(by_seat: list[Options], episodes: int) -> Iterator[tuple[Options, Ints]]:
    """Options, each with the numbers of a batch of episodes to play under them."""
    for offset, options in enumerate(by_seat):
        numbers = np.arange(offset, episodes, len(by_seat), dtype=np.int64)
        for first in range(0, len(numbers), BATCH):
            yield options, numbers[first : first + BATCH]


def _play(
    games: Games,
    seating: Seating,
    judge: Judge[Any],
    max_steps: int,
    count_finished: Callable[[int], None],
) -> Columns:
    """Play every game to its end, and return how each went."""
    engine, mistakes = games.engine, np.zeros(games.engine.count, np.int64)
    judge.begin(engine)
    for _ in range(max_steps):
        playing, actions = games.playing, games.ask(seating.agent, seating.forfeits)
        if judge.solved:
            best = judge.best_moves(engine, playing)[np.arange(len(playing)), actions.clip(min=0)]
            mistakes[playing] += (actions == NO_ACTION) | ~best
        games.play(actions)
        count_finished(len(playing) - len(games.playing))
        if not len(games.playing):
            break
    return judge.results(engine, games.forfeited) | {
        "steps": games.steps,
        "mistakes": mistakes,
        "forfeit": games.forfeited,
        "unfinished": games.unfinished(),
        "key": games.keys(judge.trace(engine)),
    }


def _in_order(parts: list[Columns]) -> Columns:
    order = np.concatenate([part["number"] for part in parts]).argsort()
    return {name: np.concatenate([part[name] for part in parts])[order] for name in parts[0]}

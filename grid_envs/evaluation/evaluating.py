"""Playing the evaluation's episodes."""

import dataclasses
import os
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import numpy as np

from grid_envs import agents
from grid_envs.core.agent import Agent, agent_streams, checked_reply
from grid_envs.core.engine import Engine
from grid_envs.core.episode import IDLE
from grid_envs.core.making import engine_class, make_options
from grid_envs.core.streams import draw_each
from grid_envs.evaluation.judges import Judge, judge_for
from grid_envs.evaluation.results import Evaluation
from grid_envs.inarow.options import InARowOptions
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints
from grid_envs.support.console import progress_bar

MAX_EPISODES = 10_000_000
_BATCH = 1024
_MIX = np.uint64(0x9E3779B97F4A7C15)
_AS_GIVEN: Any = "as in options"


def evaluate(
    env_id: str,
    agent: Any,
    episodes: int = 100,
    seed: int = 0,
    *,
    options: Mapping[str, Any] | None = None,
    opponent: Any = _AS_GIVEN,
    max_steps: int = 200_000,
    optimum: bool = True,
    progress: bool = False,
) -> Evaluation:
    """Play `episodes` games, the `j`th from `seed + j`, and summarise them.

    :param agent: Anything that `agents.make` takes: a name, a path, an SB3 model or a function.
    :param options: The env's options. Unless they fix `seat`, the agent takes each in turn.
    :param opponent: For in-a-row games: the same as `agent` takes, or a list with one per seat.
    :param max_steps: Games still going after this many steps are stopped and counted as
        `unfinished`. No 4×4 game lasts that long, but 2048 on a large board hardly ever ends.
    :param optimum: On boards small enough to solve, compare with perfect play.
    """
    episodes = checks.integer("episodes", episodes, 1, MAX_EPISODES)
    seed, max_steps = checks.integer("seed", seed, 0), checks.integer("max_steps", max_steps, 1)
    given = checks.mapping("options", {} if options is None else options)
    if opponent is _AS_GIVEN:
        opponent = given.pop("opponent", _AS_GIVEN)
    # Shaping changes no result, and answers are checked here, so illegal moves never happen.
    game = dataclasses.replace(make_options(env_id, **given), shaping=None, illegal="ignore")
    began = time.perf_counter()
    with ExitStack() as owned, progress_bar(progress) as bar:
        sample = engine_class(env_id)(game)

        def build(source: Any) -> Agent:
            made = agents.make(source, sample)
            return made if made is source else owned.enter_context(made)

        if isinstance(game, InARowOptions):
            opponent = game.opponent if opponent is _AS_GIVEN else opponent
            if opponent is None:
                raise ValueError("evaluation needs an opponent, not None")
            listed = isinstance(opponent, list | tuple)
            others = list(map(build, opponent)) if listed else build(opponent)
            game = game.parse(game.as_dict() | {"opponent": others})
        elif opponent is not _AS_GIVEN:
            raise ValueError(f"{env_id} has one player: leave out the opponent")
        player, judge = build(agent), judge_for(game, optimum)
        task = bar.add_task(f"evaluating {_name(agent)}", total=episodes)
        traces = []
        for engine, numbers in _batches(env_id, game, episodes):
            seeds = [seed + number for number in numbers.tolist()]
            traces.append(
                _play(engine, player, judge, seeds, max_steps, lambda n: bar.advance(task, n))
            )
    steps, unfinished, keys = np.concatenate(traces, axis=1)
    figures = {
        "env_id": env_id,
        "env_options": {name: _plain(value) for name, value in given.items()},
        "agent": _name(agent),
        **({} if opponent is _AS_GIVEN else {"opponent": _name(opponent)}),
        "episodes": episodes,
        "seed": seed,
        "distinct_games": len(np.unique(keys)),
        "unfinished": int(unfinished.sum()),
        "mean_steps": float(steps.mean()),
        "seconds": round(time.perf_counter() - began, 3),
    }
    result = Evaluation(figures | judge.figures())
    for caveat in result.caveats():
        warnings.warn(caveat, stacklevel=2)
    return result


def _batches(env_id: str, game: Any, episodes: int) -> Iterator[tuple[Engine[Any], Ints]]:
    """Engines, each with the numbers of the episodes that it is to play."""
    seated = [game]
    if isinstance(game, InARowOptions) and game.seat == "random":
        seated = [dataclasses.replace(game, seat=seat) for seat in range(game.players)]
    for offset, options in enumerate(seated):
        numbers = np.arange(offset, episodes, len(seated))
        for first in range(0, len(numbers), _BATCH):
            batch = numbers[first : first + _BATCH]
            yield engine_class(env_id)(options, len(batch)), batch


def _play(
    engine: Engine[Any],
    agent: Agent,
    judge: Judge,
    seeds: list[int],
    max_steps: int,
    count_finished: Callable[[int], None],
) -> Array:
    """Play every game to its end. Return each one's steps, whether it was cut, and a hash of it."""
    report, games = engine.new_report(), np.arange(engine.count)
    engine.reset(report, games, seeds)
    streams = agent_streams(seeds)
    steps, keys = np.zeros((2, engine.count), np.uint64)
    judge.begin(engine)
    for _ in range(max_steps):
        answer = agent.choose(engine, games, draw_each(streams, games))
        actions = np.full(engine.count, IDLE)
        actions[games] = checked_reply("the agent", answer, engine, games)
        judge.watch(engine, games, actions[games])
        engine.step(actions, report)
        steps[games] += np.uint64(1)
        keys[games] = (keys[games] + actions[games].astype(np.uint64) + np.uint64(1)) * _MIX
        going = games[~engine.over()[games]]
        count_finished(len(games) - len(going))
        if not len(games := going):
            break
    judge.end(engine)
    for column in judge.trace(engine).T:
        keys = (keys + column.astype(np.uint64)) * _MIX
    return np.stack([steps, ~engine.episodes.terminated, keys])


def _name(source: Any) -> str:
    if isinstance(source, list | tuple):
        return ",".join(map(_name, source))
    if isinstance(source, str | os.PathLike):
        return str(source)
    return str(getattr(source, "__name__", type(source).__name__))


def _plain(value: Any) -> Any:
    """An option's value as JSON can hold it."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if isinstance(value, Mapping):
        return {name: _plain(each) for name, each in value.items()}
    return _name(value) if callable(value) or isinstance(value, Agent) else value

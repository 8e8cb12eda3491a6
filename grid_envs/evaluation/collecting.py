"""An agent's games as arrays, to learn from."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from grid_envs.core.provenance.permissions import permitting
from grid_envs.evaluation.batches import SEEDS_APART, first_seed
from grid_envs.evaluation.games import Games
from grid_envs.evaluation.seating import AS_IN_OPTIONS, Seating
from grid_envs.records.rows import Rows, empty_rows
from grid_envs.support import checks, memory_limit
from grid_envs.support.arrays import Array, Ints


def collect(
    env_id: str,
    agent: object,
    episodes: int,
    seed: int = 0,
    *,
    options: Mapping[str, Any] | None = None,
    opponent: object = AS_IN_OPTIONS,
    max_steps: int = 200_000,
    finals: bool = False,
    trust: bool = False,
    may_differ: Iterable[str] = (),
) -> Rows:
    """Play the games that `evaluate` would, and return a row for each of the agent's moves.

    The arrays are `observations`, `masks` and `seats` from before the move; `actions`; the step's
    `rewards`, `terminated` and `truncated`; and the number of the game in `episodes`, by which the
    rows are in order. With `opponent=None` the agent plays every seat.

    :param max_steps: A game is truncated after this many.
    :param finals: Add `final_observations` and `final_masks`, with a row for each game's end.
    :param may_differ: What may differ from a model's training, as for `agents.make`.
    :raises MemoryError: As soon as the games so far show that all of them would not fit.
    """
    episodes = checks.integer("episodes", episodes, 1, SEEDS_APART)
    max_steps = checks.integer("max_steps", max_steps, 1)
    given = checks.mapping("options", {} if options is None else options)
    steps: list[tuple[Ints, Rows]] = []  # Each row's place in its game, and the rows.
    ends: list[tuple[Array, ...]] = []
    lengths, begun, held, checked = np.zeros(episodes, np.int64), 0, 0, 0.0
    with (
        permitting(trust, may_differ, options=given),
        Seating(env_id, agent, given, opponent, as_given=True) as seating,
    ):
        for numbers, games in seating.deal(episodes, first_seed(seed)):
            begun += len(numbers)
            while len(games.playing) and games.steps[games.playing[0]] < max_steps:
                steps.append(
                    (games.steps[games.playing], _step(games, seating, numbers, max_steps))
                )
                held += sum(column.nbytes for column in steps[-1][1].values())
                if (expected := held * episodes / begun) > 1.1 * checked:
                    # They are held twice while they are put in order.
                    memory_limit.require(
                        2 * expected - held, f"the moves of {episodes:,} games", "episodes"
                    )
                    checked = expected
            lengths[numbers] = games.steps
            if finals:
                ends.append((numbers, *games.engine.observe(games.engine.every_game)))
    engine, firsts = games.engine, lengths.cumsum() - lengths
    rows = empty_rows(
        lengths.sum(), engine.box(engine.options.observation).low, engine.action_count
    )
    for places, step in steps:
        targets = firsts[step["episodes"]] + places
        for name, column in step.items():
            rows[name][targets] = column
    if finals:
        numbers, seen, masks = map(np.concatenate, zip(*ends, strict=True))
        order = numbers.argsort()
        rows |= {"final_observations": seen[order], "final_masks": masks[order] == 1}
    return rows


def _step(games: Games, seating: Seating, numbers: Ints, max_steps: int) -> Rows:
    engine, playing, report = games.engine, games.playing, games.report
    before = {
        "observations": report.observations.take(playing, 0).reshape(-1, *engine.observation_shape),
        "masks": report.masks.take(playing, 0).view(np.bool_),
        "seats": engine.seats()[playing],
        "episodes": numbers[playing],
    }
    games.play(actions := games.ask(seating.agent, forfeits=False))
    terminated = engine.episodes.terminated[playing]
    stopped = engine.episodes.truncated[playing] | (games.steps[playing] == max_steps)
    return before | {
        "actions": actions,
        "rewards": report.rewards[playing],
        "terminated": terminated,
        "truncated": stopped & ~terminated,
    }

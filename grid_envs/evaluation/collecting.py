"""An agent's games as arrays, to learn from."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.game import Game
from grid_envs.evaluation.batch_runner import SEEDS_APART, first_seed
from grid_envs.evaluation.seating import AS_IN_OPTIONS, Seating
from grid_envs.evaluation.seeded_batch import Games
from grid_envs.records.rows import Rows, empty_rows
from grid_envs.support import checks, memory_limit
from grid_envs.support.arrays import Array, Ints


class _Step(NamedTuple):
    """The transitions of one step of a batch, with a row for each game that was going on."""

    times: Ints  # The number of steps that each game had before.
    rows: Rows


class _FinalPositions(NamedTuple):
    """Where the games of one batch ended."""

    numbers: Ints
    observations: Array
    masks: Array


def collect(
    env_id: str,
    agent: object,
    episodes: int,
    seed: int = 0,
    *,
    options: Mapping[str, object] | None = None,
    opponent: object = AS_IN_OPTIONS,
    max_steps: int = 200_000,
    finals: bool = False,
    trust: bool = False,
    may_differ: Iterable[str] = (),
) -> Rows:
    """Play the games that `evaluate` would, and return a row for each of the agent's moves.

    The arrays are `observations`, `masks` and `seats` from before the move; `actions`; the step's
    `rewards`, `terminated` and `truncated`; and `episodes`, the number of the game. The rows are in
    the order of the games. With `opponent=None` the agent plays every seat.

    :param max_steps: A game is truncated after this many steps.
    :param finals: Add `final_observations` and `final_masks`, with a row for each game's end.
    :param trust: Open model files that need more than the allow-list. They can run any code.
    :param may_differ: What may differ from a model's training, as for `agents.make`.
    :raises MemoryError: As soon as the games so far show that all of them would not fit.
    """
    episodes = checks.integer("episodes", episodes, 1, SEEDS_APART)
    max_steps = checks.integer("max_steps", max_steps, 1)
    given = checks.mapping("options", {} if options is None else options)
    steps: list[_Step] = []
    final_positions: list[_FinalPositions] = []
    lengths = np.zeros(episodes, np.int64)
    memory = _MemoryForecast(episodes)
    with (
        permitting(trust, may_differ, passed_options=given),
        Seating(env_id, agent, given, opponent, as_given=True) as seating,
    ):
        for numbers, games in seating.new_games(episodes, first_seed(seed)):
            memory.games_begun += len(numbers)
            # All games of a batch that are still going have had the same number of steps.
            while len(games.playing) and games.steps[games.playing[0]] < max_steps:
                steps.append(_play_step(games, seating, numbers, max_steps))
                memory.add(steps[-1].rows)
            lengths[numbers] = games.steps
            if finals:
                observations, masks = games.engine.observe(games.engine.every_game)
                final_positions.append(_FinalPositions(numbers, observations, masks))
    rows = _in_order_of_games(steps, lengths, games.engine)
    if finals:
        rows |= _final_rows(final_positions)
    return rows


class _MemoryForecast:
    """Raises `MemoryError` as soon as the games so far show that all of them would not fit."""

    _GROWTH_BETWEEN_CHECKS = 1.1  # Asking the system at every step would be slow.

    def __init__(self, episodes: int) -> None:
        self.games_begun = 0
        self._episodes = episodes
        self._bytes_held = 0
        self._last_forecast = 0.0

    def add(self, rows: Rows) -> None:
        self._bytes_held += sum(column.nbytes for column in rows.values())
        forecast = self._bytes_held * self._episodes / self.games_begun
        if forecast > self._GROWTH_BETWEEN_CHECKS * self._last_forecast:
            peak = 2 * forecast  # The rows are held twice while they are put in order.
            what = f"the moves of {self._episodes:,} games"
            memory_limit.require(peak - self._bytes_held, what, "episodes")
            self._last_forecast = forecast


def _play_step(games: Games, seating: Seating, numbers: Ints, max_steps: int) -> _Step:
    engine = games.engine
    playing = games.playing
    report = games.report
    times = games.steps[playing]
    rows = {
        "observations": report.observations.take(playing, 0).reshape(-1, *engine.observation_shape),
        "masks": report.masks.take(playing, 0).view(np.bool_),
        "seats": engine.seats()[playing],
        "episodes": numbers[playing],
        "actions": games.ask(seating.agent, forfeits=False),
    }
    games.play(rows["actions"])
    terminated = engine.episodes.terminated[playing]
    is_stopped = engine.episodes.truncated[playing] | (games.steps[playing] == max_steps)
    rows["rewards"] = report.rewards[playing]
    rows["terminated"] = terminated
    rows["truncated"] = is_stopped & ~terminated
    return _Step(times, rows)


def _in_order_of_games(steps: list[_Step], lengths: Ints, engine: Engine[Game]) -> Rows:
    """Rearrange the rows from step after step to game after game."""
    example_observation = engine.box(engine.options.observation).low
    rows = empty_rows(int(lengths.sum()), example_observation, engine.action_count)
    first_rows = lengths.cumsum() - lengths
    for step in steps:
        targets = first_rows[step.rows["episodes"]] + step.times
        for name, column in step.rows.items():
            rows[name][targets] = column
    return rows


def _final_rows(batches: list[_FinalPositions]) -> Rows:
    order = np.concatenate([batch.numbers for batch in batches]).argsort()
    observations = np.concatenate([batch.observations for batch in batches])
    masks = np.concatenate([batch.masks for batch in batches])
    return {"final_observations": observations[order], "final_masks": masks[order] == 1}

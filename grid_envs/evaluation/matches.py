"""Playing one agent's games against its opponents, for `evaluate` and for a curve."""

from typing import Any

import numpy as np

from grid_envs.core.defaults.metrics import Columns, Metrics
from grid_envs.evaluation.batches import Batches, in_order
from grid_envs.evaluation.exactness import ChanceWatch
from grid_envs.evaluation.games import NO_ACTION, Games
from grid_envs.evaluation.openings import Openings
from grid_envs.evaluation.seating import Seating
from grid_envs.support.arrays import Ints
from grid_envs.support.intervals import Sampling


def play_match(
    batches: Batches,
    seating: Seating,
    metrics: Metrics[Any],
    episodes: int,
    first_seed: int,
    openings: Openings | None = None,
) -> tuple[Columns, Sampling]:
    """How each game went, and how the games were drawn. Each opening is played from every seat."""
    by_seat = seating.by_seat()
    seats = len(by_seat)
    if openings is not None:
        episodes += -episodes % seats
    watch = None if openings else ChanceWatch(by_seat[0], seating.players)
    dealt = seating.deal(episodes, first_seed, openings)
    results = in_order(
        [_play(batches, games, numbers, seating, metrics) for numbers, games in dealt]
    )

    numbers = results["number"]
    if watch is None:
        return results, Sampling(np.zeros_like(numbers), clusters=numbers // seats)
    setups = results["start"] * seats + numbers % seats
    strata = setups if np.bincount(setups).min() > 1 else numbers % seats
    return results, Sampling(strata, numbers, watch.is_exact(setups, results["key"]))


def _play(
    batches: Batches, games: Games, numbers: Ints, seating: Seating, metrics: Metrics[Any]
) -> Columns:
    """Play every game to its end, and return how each went."""
    engine = games.engine
    mistakes = np.zeros(len(numbers), np.int64)

    def ask() -> Ints:
        playing = games.playing
        actions = games.ask(seating.agent, seating.forfeits)
        if metrics.solved:
            best = metrics.best_moves(engine, playing)[np.arange(len(playing)), actions.clip(min=0)]
            mistakes[playing] += (actions == NO_ACTION) | ~best
        return actions

    metrics.begin(engine)
    return {
        **batches.play(games, numbers, [seating.names(engine.options.seat)] * len(numbers), ask),
        **metrics.results(engine, games.forfeited),
        "mistakes": mistakes,
        "key": games.keys(metrics.trace(engine)),
    }

"""Playing one agent's games against its opponents, for `evaluate` and for a learning curve."""

import math

import numpy as np

from grid_envs.core.family_components.metrics import Columns, GameMetrics
from grid_envs.evaluation.batch_runner import Batches, in_order
from grid_envs.evaluation.exactness import ChanceWatch
from grid_envs.evaluation.openings import Openings
from grid_envs.evaluation.seating import Seating
from grid_envs.evaluation.seeded_batch import NO_ACTION, Games
from grid_envs.support.arrays import Ints
from grid_envs.support.intervals import Sampling


def play_match(
    batches: Batches,
    seating: Seating,
    metrics: GameMetrics,
    episodes: int,
    first_seed: int,
    openings: Openings | None = None,
) -> tuple[Columns, Sampling]:
    """Return how each game went, and how the games were sampled.

    With `openings`, `episodes` is rounded up so that each opening is played from every seat.
    """
    by_seat = seating.by_seat()
    seats = len(by_seat)
    watch = None
    if openings is None:
        watch = ChanceWatch(by_seat[0], seating.players)
    else:
        episodes = math.ceil(episodes / seats) * seats
    results = in_order(
        [
            _play_batch(batches, games, numbers, seating, metrics)
            for numbers, games in seating.new_games(episodes, first_seed, openings)
        ]
    )

    numbers = results["number"]
    if watch is None:  # The games that share an opening are one sample.
        return results, Sampling(strata=np.zeros_like(numbers), clusters=numbers // seats)
    agent_seats = numbers % seats
    setups = results["start"] * seats + agent_seats  # A number for each pair of start and seat.
    is_every_setup_repeated = np.bincount(setups).min() > 1
    strata = setups if is_every_setup_repeated else agent_seats
    exact = watch.is_exact(setups, results["key"])
    return results, Sampling(strata=strata, clusters=numbers, exact=exact)


def _play_batch(
    batches: Batches, games: Games, numbers: Ints, seating: Seating, metrics: GameMetrics
) -> Columns:
    """Play every game of a batch to its end, and return how each went."""
    engine = games.engine
    mistakes = np.zeros(len(numbers), np.int64)

    def ask() -> Ints:
        playing = games.playing
        actions = games.ask(seating.agent, seating.forfeits)
        if metrics.solved:
            best_moves = metrics.best_moves(engine, playing)
            is_best = best_moves[np.arange(len(playing)), actions.clip(min=0)]
            is_mistake = (actions == NO_ACTION) | ~is_best
            mistakes[playing[is_mistake]] += 1
        return actions

    metrics.begin(engine)
    names = [seating.names(engine.options.seat)] * len(numbers)
    played = batches.play(games, numbers, names, ask)
    return {
        **played,
        **metrics.results(engine, games.forfeited),
        "mistakes": mistakes,
        "key": games.hashes(metrics.final_positions(engine)),
    }

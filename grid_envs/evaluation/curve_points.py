"""Measuring the points of a learning curve."""

import hashlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from grid_envs.core.defaults.curve_measures import measure_name
from grid_envs.core.defaults.metrics import MOST_QUICK_STEPS, Metrics, metrics_class
from grid_envs.core.defaults.outcome_metrics import DRAW, UNFINISHED
from grid_envs.core.envs.factory import make_options
from grid_envs.core.players.agent import name_of
from grid_envs.core.provenance.permissions import permitting
from grid_envs.evaluation.batches import Batches, first_seed, step_limit
from grid_envs.evaluation.matches import play_match
from grid_envs.evaluation.openings import Openings
from grid_envs.evaluation.seating import Seating, for_evaluation

_GAMES = 100
# A lone player's games grow as it learns. Where they begin long, a short run plays fewer of them.
_FEWER_GAMES = 40
_LONG_GAME = 50  # Moves of random play.
_SHORT_RUN = {"steps": 2_000_000, "seconds": 120}

# What bounds a game that the rules may never end.
_LEAST_STEPS = 200
_TIMES_THE_SHORTEST = 3  # It gets at least so many times the steps of the shortest random game.
_SHARE_OF_STEPS = 1 / 100  # Of the run's budget.
_SHARE_OF_SECONDS = 1 / 50
_MOST_SECONDS = 10.0

# Stored fingerprints of opponents depend on these.
_TRIAL_GAMES = 12
_TRIAL_STEPS = 10


class _StoppedError(Exception):
    """The caller wants no more of a point."""


class Curve:
    """Plays every point on the same seeds and openings, against one opponent, for one measure.

    :param options: The env's. With no `opening` or `starts`, a game without chance gets openings.
    :param budget: The run's `"steps"` or `"seconds"`, which bound games that may never end.
    :param opponent: The default is the one in the options.
    :param key: The figure of a curve that is resumed. By default the rules decide it.
    :param earlier: The points of a curve that is resumed.
    :param episodes: The games of a point. By default, the budget decides.
    :ivar key: The figure of `evaluate` that a point holds, such as `"points_rate"`.
    :ivar measure: What the points are, such as `"points rate against random"`.
    :ivar max_steps: Games are stopped after so many of the agent's moves. Once that has happened
        to one it stays as it is, so that the points can be compared.
    """

    def __init__(
        self,
        env_id: str,
        options: Mapping[str, Any],
        *,
        seed: int,
        budget: Mapping[str, float],
        opponent: object = None,
        key: str | None = None,
        earlier: Sequence[Mapping[str, Any]] = (),
        episodes: int | None = None,
        trust: bool = False,
    ) -> None:
        self._env_id = env_id
        self._options = dict(options) if opponent is None else {**options, "opponent": opponent}
        self._first_seed = first_seed(seed)
        self._trust = trust
        game = for_evaluation(make_options(env_id, **self._options))
        self._metrics = metrics = metrics_class(env_id, game.players == 1)(game, False)
        self._episodes = episodes or _games_for(metrics, budget)
        self.key = key or metrics.measure
        self.measure = measure_name(self.key, name_of(game.opponent) if game.players > 1 else None)
        # A curve of win rates is an earlier release's, whose games had the ordinary start.
        is_opened = self.key != "win_rate"
        self._openings = Openings.by_default(env_id, options, game, metrics) if is_opened else None

        self._seconds = min(_SHARE_OF_SECONDS * budget.get("seconds", math.inf), _MOST_SECONDS)
        if cut_at := [point["max_steps"] for point in earlier if "max_steps" in point]:
            self._least_steps = self.max_steps = int(cut_at[-1])
        elif longest := metrics.ends_within(game):
            self._least_steps = self.max_steps = longest
        else:
            games = metrics.random_games
            shortest = int(games.lengths.min()) if len(games.returns) else 0
            self._least_steps = max(_LEAST_STEPS, _TIMES_THE_SHORTEST * shortest)
            allowed = min(_SHARE_OF_STEPS * budget.get("steps", math.inf), MOST_QUICK_STEPS)
            self.max_steps = max(self._least_steps, int(allowed))

    def point(self, agent: object, should_stop: Callable[[], bool]) -> dict[str, Any] | None:
        """The agent's `value` and its `interval`, or None if `should_stop`, asked at every move.

        If games were stopped, `unfinished` says how many, and `max_steps` when.
        """
        deadline = math.inf

        def goes_on(steps: int) -> bool:
            nonlocal deadline
            if should_stop():
                raise _StoppedError
            if steps == self._least_steps:
                deadline = time.monotonic() + self._seconds
            if steps > self._least_steps and time.monotonic() > deadline:
                self.max_steps = min(self.max_steps, steps)
            return steps < self.max_steps

        try:
            with (
                permitting(self._trust, options=self._options),
                Batches(self._env_id, self._episodes, goes_on) as batches,
                Seating(self._env_id, agent, self._options) as seating,
            ):
                results, sampling = play_match(
                    batches,
                    seating,
                    self._metrics,
                    self._episodes,
                    self._first_seed,
                    self._openings,
                )
        except _StoppedError:
            return None
        # No later point is cut shorter than this one's games were.
        self._least_steps = max(self._least_steps, int(results["steps"].max()))
        if self.key == "points_rate":  # Else holding a game would count as losing it.
            results["merit"][results["merit"] == UNFINISHED] = DRAW
        figures = self._metrics.figures(results, sampling)
        point = {"value": figures[self.key], "interval": figures[f"{self.key}_interval"]}
        if unfinished := int((results["unfinished"] & (results["steps"] >= self.max_steps)).sum()):
            point |= {"unfinished": unfinished, "max_steps": self.max_steps}
        return point

    def opponent_fingerprint(self) -> str | None:
        """A digest of how the opponent answers random moves, or None if that doesn't repeat."""
        first = self._trial()
        return first if first == self._trial() else None

    def _trial(self) -> str:
        with (
            permitting(self._trust, options=self._options),
            Batches(self._env_id, _TRIAL_GAMES, step_limit(_TRIAL_STEPS)) as batches,
            Seating(self._env_id, "random", self._options) as seating,
        ):
            results, _ = play_match(batches, seating, self._metrics, _TRIAL_GAMES, 0)
        return hashlib.sha256(repr(results["key"].tolist()).encode()).hexdigest()[:16]


def _games_for(metrics: Metrics[Any], budget: Mapping[str, float]) -> int:
    is_short = any(budget.get(unit, math.inf) <= most for unit, most in _SHORT_RUN.items())
    is_lone = metrics.options.players == 1
    if is_short and is_lone and np.median(metrics.random_games.lengths) >= _LONG_GAME:
        return _FEWER_GAMES
    return _GAMES

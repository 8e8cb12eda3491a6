"""Measuring the points of a learning curve."""

import hashlib
import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from grid_envs.core.envs.factory import make_options
from grid_envs.core.family_components.curve_measures import measure_name
from grid_envs.core.family_components.metrics import (
    MAX_QUICK_STEPS,
    RESULT,
    GameMetrics,
    metrics_class,
)
from grid_envs.core.family_components.outcome_metrics import DRAW, UNFINISHED
from grid_envs.core.players.agent import name_of
from grid_envs.core.provenance.permissions import permitting
from grid_envs.evaluation.agent_vs_opponents import play_match
from grid_envs.evaluation.batch_runner import Batches, first_seed, step_limit
from grid_envs.evaluation.openings import Openings
from grid_envs.evaluation.seating import Seating, for_evaluation

_GAMES = 100
# With one player, games get longer as the agent learns. If they are long from the start, a short
# run plays fewer of them.
_FEWER_GAMES = 40
_LONG_GAME_MOVES = 50  # Of random play.
_SHORT_RUN_BUDGET = {"steps": 2_000_000, "seconds": 120}

# A game that the rules may never end gets at least this many steps,
_MIN_STEPS = 200
_TIMES_THE_SHORTEST = 3  # and at least this many times the steps of the shortest random game.
# Beyond that, it gets these shares of the run's budget.
_SHARE_OF_STEPS = 1 / 100
_SHARE_OF_SECONDS = 1 / 50
_MAX_SECONDS = 10.0

# Stored fingerprints of opponents depend on these.
_TRIAL_GAMES = 12
_TRIAL_STEPS = 10


class _StoppedError(Exception):
    """The caller has asked to abandon the point that is being measured."""


class Curve:
    """Plays every point on the same seeds and openings, against one opponent, for one measure.

    :param options: The env's options. With no `opening` or `starts`, a game without chance gets
        random openings.
    :param budget: The run's `"steps"` or `"seconds"`, which bound games that may never end.
    :param opponent: The default is the one in the options.
    :param key: The figure of a curve that is resumed. By default the rules decide it.
    :param earlier: The points of a curve that is resumed.
    :param episodes: The games of a point. By default, the budget decides.
    :ivar key: The figure of `evaluate` that a point holds, such as `"points_rate"`.
    :ivar measure: What the points are, such as `"points rate against random"`.
    :ivar max_steps: Games are stopped after so many of the agent's moves. Once a game has been
        stopped, the limit stays as it is, so that the points can be compared.
    """

    def __init__(
        self,
        env_id: str,
        options: Mapping[str, object],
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
        checked = for_evaluation(make_options(env_id, **self._options))
        metrics = metrics_class(env_id, alone=checked.players == 1)(checked, optimum=False)
        self._metrics = metrics
        self._episodes = episodes or _games_for(metrics, budget)
        self.key = key or metrics.measure
        self.measure = measure_name(
            self.key, name_of(checked.opponent) if checked.players > 1 else None
        )
        self._openings = None
        if self.key != "win_rate":  # A resumed curve of win rates keeps the ordinary start it had.
            self._openings = Openings.by_default(env_id, options, checked, metrics)

        # The clock may stop games after `_min_steps`, once they have taken this much longer.
        self._extra_seconds = min(_SHARE_OF_SECONDS * budget.get("seconds", math.inf), _MAX_SECONDS)
        earlier_limits = [int(point["max_steps"]) for point in earlier if "max_steps" in point]
        fixed_limit = earlier_limits[-1] if earlier_limits else metrics.ends_within(checked)
        if fixed_limit is None:
            self._min_steps = _min_steps_for(metrics)
            affordable = min(_SHARE_OF_STEPS * budget.get("steps", math.inf), MAX_QUICK_STEPS)
            self.max_steps = max(self._min_steps, int(affordable))
        else:
            self._min_steps = fixed_limit
            self.max_steps = fixed_limit

    def point(self, agent: object, should_stop: Callable[[], bool]) -> dict[str, Any] | None:
        """Return the agent's `value` and its `interval`.

        If games were stopped, `unfinished` says how many, and `max_steps` when.

        :param should_stop: Is asked at every move. If it says so, the result is None.
        """
        deadline = math.inf

        def may_continue(steps: int) -> bool:
            nonlocal deadline
            if should_stop():
                raise _StoppedError
            if steps == self._min_steps:
                deadline = time.monotonic() + self._extra_seconds
            if steps > self._min_steps and time.monotonic() > deadline:
                self.max_steps = min(self.max_steps, steps)
            return steps < self.max_steps

        try:
            with (
                permitting(self._trust, passed_options=self._options),
                Batches(self._env_id, self._episodes, may_continue) as batches,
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
        # The clock must not stop a later point's games sooner than this point's games ended.
        self._min_steps = max(self._min_steps, int(results["steps"].max()))
        if self.key == "points_rate":  # Otherwise a game that the agent held would count as lost.
            results[RESULT][results[RESULT] == UNFINISHED] = DRAW
        figures = self._metrics.figures(results, sampling)
        point = {"value": figures[self.key], "interval": figures[f"{self.key}_interval"]}
        was_stopped = results["unfinished"] & (results["steps"] >= self.max_steps)
        if was_stopped.any():
            point |= {"unfinished": int(was_stopped.sum()), "max_steps": self.max_steps}
        return point

    def opponent_fingerprint(self) -> str | None:
        """Return a digest of the opponent's replies to random moves, or None if they vary."""
        first = self._digest_of_trial_games()
        return first if first == self._digest_of_trial_games() else None

    def _digest_of_trial_games(self) -> str:
        with (
            permitting(self._trust, passed_options=self._options),
            Batches(self._env_id, _TRIAL_GAMES, step_limit(_TRIAL_STEPS)) as batches,
            Seating(self._env_id, "random", self._options) as seating,
        ):
            results, _ = play_match(batches, seating, self._metrics, _TRIAL_GAMES, 0)
        return hashlib.sha256(repr(results["key"].tolist()).encode()).hexdigest()[:16]


def _min_steps_for(metrics: GameMetrics) -> int:
    games = metrics.random_games
    has_any_ended = len(games.returns) > 0
    shortest = int(games.lengths.min()) if has_any_ended else 0
    return max(_MIN_STEPS, _TIMES_THE_SHORTEST * shortest)


def _games_for(metrics: GameMetrics, budget: Mapping[str, float]) -> int:
    is_short_run = any(
        budget.get(unit, math.inf) <= limit for unit, limit in _SHORT_RUN_BUDGET.items()
    )
    if not is_short_run or metrics.options.players > 1:
        return _GAMES
    has_long_games = np.median(metrics.random_games.lengths) >= _LONG_GAME_MOVES
    return _FEWER_GAMES if has_long_games else _GAMES

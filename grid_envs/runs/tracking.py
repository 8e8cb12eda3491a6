"""When a run is evaluated, what its curve measures, and which of its models is the best."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from grid_envs import registry
from grid_envs.core.defaults.curve_measures import Curve
from grid_envs.core.envs.factory import make_options
from grid_envs.core.players.agent import name_of
from grid_envs.core.provenance.permissions import Permissions, permitting
from grid_envs.runs.storage.folder import RunInfo, checked_point, read_figures
from grid_envs.runs.storage.stored_options import checked_game
from grid_envs.runs.storage.transaction import BEST_FOLDER
from grid_envs.support import checks
from grid_envs.support.plain import plain

EVALUATION_SEED = 10**5  # Its games' seeds are far above any that training uses.
_PARTS = 10  # Of the budget. Each gets a point, while points take no more than their share.
_MOST_SHARE = 1 / 3  # Of the time.
_MOST_FIRST_COST = 1.0  # What the first point takes beyond so many seconds counts as compiling.
_GUESSED_COST = 0.25  # In seconds.
_TRAINING_PER_EVALUATION = 22  # In time. It keeps any further points under 5% of it.
_LEAST_GAP = 0.02  # Of the time so far. More points would show nothing new.
_ENDLESS = 2**50  # Of a budget that only Ctrl-C will end.


class Schedule:
    """Says when a point is due, and when a checkpoint is to be kept."""

    def __init__(self, info: RunInfo) -> None:
        self._info = info
        self._began = info.seconds
        self._steps = info.steps
        self._kept_part = self._part(self.keep)
        self._measured_part = self._part(_PARTS)
        self._cheap_from = math.inf
        self._cost = 0.0

    @property
    def keep(self) -> int:
        return self._info.tracking.get("keep", 0)

    def wants_point(self) -> bool:
        """Ask once after each piece of training."""
        info = self._info
        before = self._steps
        self._steps = info.steps
        if every := info.tracking.get("evaluate_every"):
            return info.steps // every > before // every
        is_affordable = self._cost <= _MOST_SHARE * (info.seconds - self._began)
        is_new_part = self._part(_PARTS) > self._measured_part
        return info.seconds >= self._cheap_from or (is_new_part and is_affordable)

    def wants_checkpoint(self, has_point: bool) -> bool:
        """Ask once after each piece of training."""
        before = self._kept_part
        self._kept_part = self._part(self.keep)
        is_endless = max(self._info.budget.values()) > _ENDLESS
        return self._kept_part > before or (self.keep > 0 and has_point and is_endless)

    def begin(self, first_cost: float | None) -> None:
        """Take the seconds of the point before training, if this sitting had one to measure."""
        self.charge(_GUESSED_COST if first_cost is None else min(first_cost, _MOST_FIRST_COST))

    def charge(self, cost: float) -> None:
        """Account for the seconds of a point, with any save that it led to."""
        seconds = self._info.seconds
        self._cost += cost
        self._cheap_from = seconds + max(_TRAINING_PER_EVALUATION * cost, _LEAST_GAP * seconds)
        self._measured_part = self._part(_PARTS)

    def _part(self, parts: int) -> int:
        """Which of so many equal parts of the budget the run is in."""
        return int(parts * (1 - self._info.left.get("share", 0)) + 1e-9)


class Tracker:
    """Adds to `info.evaluations`. Every point plays the same seeds, and draws from no other.

    :param opponent: The one that the caller named. A curve that has begun refuses another.
    :param default_opponent: For a new curve, unless the caller or the options name one.
    """

    def __init__(
        self,
        info: RunInfo,
        folder: Path,
        opponent: object,
        default_opponent: object,
        permissions: Permissions,
    ) -> None:
        self._info = info
        self._permissions = permissions
        self._curve: Curve | None = None
        self._curve_options = info.env_options
        # A kill could leave an earlier release's best model ahead of its run's figures.
        best = stored_best(folder)
        self._best_point = best.evaluations[-1:] if best else []
        if best and not info.evaluations:
            info.measure = best.measure
            info.measured |= best.measured
        own = make_options(info.env_id, **info.env_options).opponent
        if info.evaluations or best:
            info.measured = _measured_by_name(info, own) | info.measured
            checks.integer("the curve's since", info.measured["since"], 0)
            self._opponent = self._kept_opponent(opponent)
            self._require_same_play()
            return
        choices = (opponent, info.env_options.get("opponent"), default_opponent, own)
        self._opponent = next((each for each in choices if each is not None), None)
        info.measured |= {"key": None, "opponent": plain(self._opponent, name_of), "since": 0}

    @property
    def has_point(self) -> bool:
        """Whether the model has been evaluated at its present steps."""
        points = self._info.evaluations
        return bool(points) and points[-1]["steps"] == self._info.steps

    def add_point(self, agent: object, should_stop: Callable[[], bool]) -> None:
        """Evaluate the agent, unless it is told to stop first."""
        info = self._info
        if self._curve is None or self._curve_options is not info.env_options:
            self._curve = self._new_curve()
            self._curve_options = info.env_options
            if self._opponent is not None and not _is_storable(info, self._opponent):
                info.measured["opponent_fingerprint"] = self._opponent_fingerprint(self._curve)
        with permitting(*self._permissions):
            point = self._curve.point(agent, should_stop)
        if point is not None:
            point = checked_point({"steps": info.steps, "seconds": info.seconds} | point)
            info.evaluations.append(point)
            info.measure = self._curve.measure
            info.measured["key"] = self._curve.key

    def is_best(self) -> bool:
        """Whether the last point is a trained model's, and none in the same game beats it."""
        *earlier, last = self._info.evaluations
        since = self._info.measured["since"]
        rivals = (each for each in earlier + self._best_point if each["steps"] > since)
        return last["steps"] > 0 and all(last["value"] >= each["value"] for each in rivals)

    def _new_curve(self) -> Curve:
        """Other games than the final evaluation's, so that choosing the best doesn't flatter it."""
        info = self._info
        # Every rule is named, since a curriculum may be training on others meanwhile.
        options = make_options(info.env_id, **info.env_options).rules() | info.env_options
        curve: Curve = registry.service("curve")(
            info.env_id,
            options,
            seed=EVALUATION_SEED + 1 + info.seed,
            budget=info.budget,
            opponent=self._opponent,
            key=info.measured["key"],
            earlier=info.evaluations,
            trust=self._permissions.trust,
        )
        return curve

    def _kept_opponent(self, given: object) -> object:
        kept = self._info.measured["opponent"]
        if given is not None:
            if name_of(given) != name_of(kept):
                raise ValueError(
                    f"can't resume with the opponent {name_of(given)}: the run's curve is the "
                    f"{self._info.measure}. Leave the opponent out, or choose another folder"
                )
            return given
        if not _is_storable(self._info, kept, self._permissions.trust):
            raise ValueError(
                f"the run's curve is against {checks.brief(kept)}, which is no built-in agent: "
                "give that opponent again"
            )
        return kept

    def _require_same_play(self) -> None:
        """Many functions, networks or files go by one name, so they are known by their moves."""
        kept = self._info.measured.get("opponent_fingerprint")
        if kept is None or self._permissions.named:  # Under other options it plays other games.
            return
        if self._opponent_fingerprint(self._new_curve()) != kept:
            raise ValueError(
                f"can't resume with this {name_of(self._opponent)} as the opponent: it plays other "
                "moves than the one of that name in the run's curve. Give that one, or choose "
                "another folder. To go on all the same, give may_differ=['opponent']"
            )

    def _opponent_fingerprint(self, curve: Curve) -> str | None:
        with permitting(*self._permissions):
            return curve.opponent_fingerprint()


def _is_storable(info: RunInfo, opponent: object, trust: bool = False) -> bool:
    """Whether a `run.json` may name the opponent: with no trust, only a built-in agent."""
    try:
        with permitting(trust):
            checked_game(info.env_id, info.env_options | {"opponent": opponent})
    except (TypeError, ValueError):
        return False
    return True


def stored_best(folder: Path) -> RunInfo | None:
    """The figures of a run's best model, if it has one whose figures can be read."""
    with suppress(FileNotFoundError, ValueError):
        best = read_figures(folder / BEST_FOLDER)
        return best if best.evaluations else None
    return None


def _measured_by_name(info: RunInfo, own_opponent: object) -> dict[str, Any]:
    """`RunInfo.measured` of a curve that says only what its measure is called."""
    figure, _, name = info.measure.partition(" against ")
    opponent = own_opponent if name in ("", name_of(own_opponent)) else name
    followed = (
        stage["steps"]
        for stage in info.stages
        if stage["options"] and stage["options"].items() <= info.env_options.items()
    )
    return {
        "key": figure.replace(" ", "_") or None,
        "opponent": plain(opponent, name_of),
        "since": max(followed, default=0),
    }

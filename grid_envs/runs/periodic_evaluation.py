"""When a run is evaluated, what its curve measures, and which of its models is the best."""

import math
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from grid_envs import registry
from grid_envs.core.envs.factory import make_options
from grid_envs.core.family_components.curve_measures import Curve
from grid_envs.core.players.agent import name_of
from grid_envs.core.provenance.permissions import Permissions, permitting
from grid_envs.runs.budget import parts_spent
from grid_envs.runs.storage.folder import RunInfo, checked_point, read_figures
from grid_envs.runs.storage.stored_options import checked_game, may_change
from grid_envs.runs.storage.transaction import BEST_FOLDER
from grid_envs.support import checks
from grid_envs.support.plain import plain

EVALUATION_SEED = 10**5  # The seeds of its games are far above any that training uses.
_PARTS = 10  # Each tenth of the budget gets a point,
_MAX_TIME_SHARE = 1 / 3  # unless the points have taken more than this share of the time.
_TRAINING_PER_EVALUATION = 22  # This ratio of times keeps any further points under 5% of the time.
_MIN_GAP_SHARE = 0.02  # Points closer than this share of the time so far would show nothing new.
_MAX_FIRST_SECONDS = 1.0  # Whatever the first point takes beyond this counts as compiling.
_GUESSED_SECONDS = 0.25  # What a point is taken to cost until one has been timed.
_ENDLESS_BUDGET = 2**50  # Only Ctrl-C will end a larger budget.


class Schedule:
    """Says when to evaluate the model, and when to keep a checkpoint."""

    def __init__(self, info: RunInfo) -> None:
        self._info = info
        self._first_seconds = info.seconds
        self._steps = info.steps
        self._checkpointed_part = parts_spent(info, self.keep)
        self._evaluated_part = parts_spent(info, _PARTS)
        self._next_cheap_point = math.inf  # The run's seconds from which a further point is cheap.
        self._evaluation_seconds = 0.0

    @property
    def keep(self) -> int:
        """How many checkpoints the run keeps."""
        return self._info.tracking.get("keep", 0)

    def begin(self, first_seconds: float | None) -> None:
        """Account for the evaluation before training, which took so long, or didn't take place."""
        if first_seconds is None:
            self.charge(_GUESSED_SECONDS)
        else:
            self.charge(min(first_seconds, _MAX_FIRST_SECONDS))

    def charge(self, seconds: float) -> None:
        """Account for the time of an evaluation, with any save that it led to."""
        now = self._info.seconds
        gap = max(_TRAINING_PER_EVALUATION * seconds, _MIN_GAP_SHARE * now)
        self._evaluation_seconds += seconds
        self._next_cheap_point = now + gap
        self._evaluated_part = parts_spent(self._info, _PARTS)

    def wants_point(self) -> bool:
        """Say whether to evaluate now. Ask once after each piece of training."""
        info = self._info
        steps_before = self._steps
        self._steps = info.steps
        if every := info.tracking.get("evaluate_every"):
            return info.steps // every > steps_before // every
        elapsed = info.seconds - self._first_seconds
        is_affordable = self._evaluation_seconds <= _MAX_TIME_SHARE * elapsed
        is_new_part = parts_spent(info, _PARTS) > self._evaluated_part
        return info.seconds >= self._next_cheap_point or (is_new_part and is_affordable)

    def wants_checkpoint(self, is_evaluated: bool) -> bool:
        """Say whether to keep a checkpoint now. Ask once after each piece of training."""
        part_before = self._checkpointed_part
        self._checkpointed_part = parts_spent(self._info, self.keep)
        if self._checkpointed_part > part_before:
            return True
        # An endless run never reaches its next part, so it offers a checkpoint at each point.
        is_endless = max(self._info.budget.values()) > _ENDLESS_BUDGET
        return is_endless and is_evaluated and self.keep > 0


class Tracker:
    """Adds points to `info.evaluations`. All play the same seeds, and use no RNG of the training.

    :param opponent: The opponent that the caller named. A curve that has begun refuses another.
    :param default_opponent: The opponent of a new curve, unless the caller or the options name one.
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
        # The model in `best/` is only replaced by a better one, even if the run lacks its point.
        best = stored_best(folder)
        self._best_points = best.evaluations[-1:] if best else []
        if best and not info.evaluations:
            info.measure = best.measure
            info.measured.update(best.measured)

        if info.evaluations or best:
            self._opponent = self._resumed_opponent(opponent)
            self._require_same_moves()
        else:
            self._opponent = _first_opponent(info, opponent, default_opponent)
            info.measured["key"] = None
            info.measured["opponent"] = plain(self._opponent, name_of)
            info.measured["since"] = 0

    @property
    def has_point(self) -> bool:
        """Whether the model has been evaluated at its present steps."""
        points = self._info.evaluations
        return bool(points) and points[-1]["steps"] == self._info.steps

    def add_point(self, agent: object, should_stop: Callable[[], bool]) -> None:
        """Evaluate the agent. If `should_stop` says so first, no point is added."""
        info = self._info
        curve = self._current_curve()
        with permitting(*self._permissions):
            figures = curve.point(agent, should_stop)
        if figures is None:
            return
        point = checked_point({"steps": info.steps, "seconds": info.seconds, **figures})
        info.evaluations.append(point)
        info.measure = curve.measure
        info.measured["key"] = curve.key

    def is_best(self) -> bool:
        """Whether the last point is a trained model's, and no point in the same game beats it."""
        *earlier, last = self._info.evaluations
        since = self._info.measured.get("since", 0)
        comparable = [point for point in earlier + self._best_points if point["steps"] > since]
        return last["steps"] > 0 and all(last["value"] >= point["value"] for point in comparable)

    def _current_curve(self) -> Curve:
        """Return what measures the points. It is made anew when a curriculum changes the game."""
        info = self._info
        if self._curve is None or self._curve_options is not info.env_options:
            self._curve = self._new_curve()
            self._curve_options = info.env_options
            if self._opponent is not None and not _is_known_by_name(info, self._opponent):
                info.measured["opponent_fingerprint"] = self._opponent_fingerprint(self._curve)
        return self._curve

    def _new_curve(self) -> Curve:
        info = self._info
        # Every rule is named, since a curriculum may be training under other rules meanwhile.
        options = make_options(info.env_id, **info.env_options).rules() | info.env_options
        curve: Curve = registry.service("curve")(
            info.env_id,
            options,
            # The final evaluation plays other games, so that choosing the best doesn't flatter it.
            seed=EVALUATION_SEED + 1 + info.seed,
            budget=info.budget,
            opponent=self._opponent,
            key=info.measured.get("key"),
            earlier=info.evaluations,
            trust=self._permissions.trust,
        )
        return curve

    def _resumed_opponent(self, given: object) -> object:
        """Return the opponent of a curve that has begun, and refuse any other."""
        stored = self._info.measured.get("opponent")
        if given is not None:
            if name_of(given) != name_of(stored):
                raise ValueError(
                    f"can't resume with the opponent {name_of(given)}: the run's curve is the "
                    f"{self._info.measure}. Leave the opponent out, or choose another folder"
                )
            return given
        if not _is_storable(self._info, stored, self._permissions.trust):
            raise ValueError(
                f"the run's curve is against {checks.brief(stored)}, which is no built-in agent: "
                "give that opponent again"
            )
        return stored

    def _require_same_moves(self) -> None:
        """Many functions, networks or files go by one name, so their moves must be the same too."""
        stored = self._info.measured.get("opponent_fingerprint")
        # Under options that may differ, even the same opponent plays other games.
        if stored is None or self._permissions.may_differ:
            return
        if self._opponent_fingerprint(self._new_curve()) != stored:
            raise ValueError(
                f"can't resume with this {name_of(self._opponent)} as the opponent: it plays other "
                "moves than the one of that name in the run's curve. Give that one, or choose "
                "another folder. To go on all the same, give may_differ=['opponent']"
            )

    def _opponent_fingerprint(self, curve: Curve) -> str | None:
        with permitting(*self._permissions):
            return curve.opponent_fingerprint()


def stored_best(folder: Path) -> RunInfo | None:
    """Return the figures of a run's best model, if it has one whose figures can be read."""
    with suppress(FileNotFoundError, ValueError):
        best = read_figures(folder / BEST_FOLDER)
        return best if best.evaluations else None
    return None


def _first_opponent(info: RunInfo, given: object, default: object) -> object:
    """Choose a new curve's opponent: the caller's, the options', the learner's or the env's."""
    for opponent in (given, info.env_options.get("opponent"), default):
        if opponent is not None:
            return opponent
    return make_options(info.env_id, **info.env_options).opponent


def _is_known_by_name(info: RunInfo, opponent: object) -> bool:
    """Whether the opponent's name alone will stand for the same agent when the run is resumed."""
    return _is_storable(info, opponent) and not may_change(opponent)


def _is_storable(info: RunInfo, opponent: object, trust: bool = False) -> bool:
    """Whether a `run.json` may name the opponent. With no trust, only a built-in agent will do."""
    try:
        with permitting(trust):
            checked_game(info.env_id, info.env_options | {"opponent": opponent})
    except (TypeError, ValueError):
        return False
    return True

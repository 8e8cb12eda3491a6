"""The one form in which agents, searches and learners call a model, and the check that it fits."""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from grid_envs.core.batch.engine import Engine
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.provenance.training_setup import Discount, Provenance
from grid_envs.core.rules.game import Game
from grid_envs.pickling import Stored
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Floats

Evaluate = Callable[[Any, Bools], tuple[ArrayLike, ArrayLike]]
"""`evaluate(observations, masks) -> (logits, values)`, over a batch.

The observations are an array, or a dict under `mask_in_observation`. A function may take either.
"""


class Evaluator(Stored):
    """A model that gives logits and values, with what is known of its training.

    This class wraps a user's `Evaluate` function. Each other kind of model has a subclass, and
    `agents.evaluators.as_evaluator` chooses among them. To use an evaluator in a game, take
    `for_game` of it, and call `check_fit` on the result.
    """

    STORED: ClassVar[Mapping[str, str]] = {"function": "function", "takes_dict": "takes_dict"}

    provenance: Provenance | None = None

    discount: Discount | None = None
    """The discount of the values, if it is known."""

    is_user_supplied = True
    """Whether this is a user's function or module, which is assumed to suit the env as it is."""

    takes_dict = False
    """Whether the model gets the dict of `mask_in_observation`, rather than the boards alone."""

    is_batch_invariant = True
    """Whether logits that are equal in one batch are equal in every batch."""

    irrelevant_rules: Collection[str] = ()
    """The rules that may differ from the training, such as the size for a convolutional network."""

    memory_shape: tuple[int, ...] | None = None
    """For a recurrent model, the shape of the hidden state of one seat in one game."""

    def __init__(self, function: Evaluate) -> None:
        self.function = function
        self.takes_dict = True

    def __call__(self, observations: Array, masks: Bools) -> tuple[ArrayLike, ArrayLike]:
        return self.function(observations, masks)

    def logits(self, observations: Array, masks: Bools, players: int) -> Array:
        """Return the logits alone. A subclass may skip its critic."""
        logits, _ = checked(self(observations, masks), masks.shape, players)
        return logits

    def recurrent_logits(
        self, observations: Array, masks: Array, memory: Floats
    ) -> tuple[Array, Floats]:
        """Return the logits and the next hidden states of a model that has a `memory_shape`."""
        raise NotImplementedError

    def require_values(self) -> None:
        """Raise `ValueError` if the model can choose moves, but can't evaluate positions."""

    def for_game(self, engine: Engine[Game]) -> "Evaluator":
        """Return the evaluator that serves this game, which for most models is this one."""
        return self

    def check_fit(self, engine: Engine[Game], observation: str | None = None) -> str:
        """Raise `ValueError` unless the model fits the game. Return the observation to give it.

        :param observation: The kind of observation, if the user has named one.
        """
        kind = self._fitting_observation(engine, observation)
        if self.provenance is not None:
            with permitting(
                may_differ=engine.permissions.may_differ,
                passed_options=engine.permissions.passed_options,
            ):
                self.provenance.check(engine.options, self.irrelevant_rules)
        return kind

    def describe_mismatch(self, box: spaces.Box, actions: int) -> str | None:
        """Describe what the model takes, if it is known not to take these spaces."""
        return None

    def _fitting_observation(self, engine: Engine[Game], named: str | None) -> str:
        """Prefer the observation of the training, then the env's, then any that has the shape."""
        offered = engine.game.OBSERVATIONS
        if named is not None:
            candidates = [checks.choice("observation", named, offered)]
        else:
            trained = self.provenance.values("observation") if self.provenance else []
            candidates = [*map(str, trained), engine.options.observation, *offered]
        actions = engine.action_count
        for kind in candidates:
            if kind in offered and self.describe_mismatch(engine.box(kind), actions) is None:
                return kind
        box = engine.box(named or engine.options.observation)
        expected = self.describe_mismatch(box, actions)
        raise ValueError(
            f"the model doesn't fit this game: it takes {expected}, while the "
            f"game has observations of {describe(box)} and {actions} actions. A model that needs "
            "stacked frames or other changed observations can play as a function that prepares them"
        )


def describe(box: spaces.Box) -> str:
    """Describe an observation space for an error message."""
    return f"shape {box.shape} and values from {box.low.min():g} to {box.high.max():g}"


def is_pair(answer: object) -> bool:
    """Return whether a function has answered with logits and values, rather than with actions."""
    return isinstance(answer, tuple | list) and len(answer) == 2 and np.ndim(answer[0]) == 2


def checked(answer: object, shape: tuple[int, ...], players: int) -> tuple[Array, Floats]:
    """Check an evaluator's answer, and return its logits and its values for every seat.

    The values begin with the seat to move. If the evaluator gave a value for that seat alone, the
    game is taken to be zero-sum, and the other seats share the opposite.

    :param shape: The shape that the logits must have, `(n, actions)`.
    """
    logits, values = _as_two_arrays(answer)
    one_value = shape[:1]
    value_per_seat = (shape[0], players)
    if logits.shape != shape or values.shape not in (one_value, value_per_seat):
        raise ValueError(
            f"an evaluator must return logits of shape {shape} and values of shape "
            f"{one_value} or {value_per_seat}, not {logits.shape} and {values.shape}"
        )
    if not np.isfinite(values).all():
        raise ValueError("the evaluator returned NaN or infinity as a value")
    if values.shape == value_per_seat:
        return logits, values
    others = players - 1
    shares = [1.0] + [-1 / max(others, 1)] * others
    return logits, np.outer(values, shares)


def _as_two_arrays(answer: object) -> tuple[Floats, Floats]:
    cause = None
    if isinstance(answer, Iterable):
        try:
            logits, values = (np.asarray(part).astype(np.float64) for part in answer)
            return logits, values
        except (TypeError, ValueError) as error:
            cause = error
    raise ValueError(
        f"an evaluator must return two arrays, (logits, values), not {checks.brief(answer)}"
    ) from cause


def legal_logits(logits: Array, masks: Array) -> Array:
    """Return the logits, with minus infinity for illegal actions."""
    legal: Array = np.where(masks, logits, -np.inf)
    if not np.isfinite(legal.max(1)).all():
        raise ValueError(
            "the model's outputs are not finite: a legal move has NaN or infinity as its logit, "
            "as when a training has diverged"
        )
    return legal

"""The one form in which agents, searches and learners call a model."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from grid_envs.core.batch.engine import Engine
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Floats

Evaluate = Callable[[Any, Bools], tuple[ArrayLike, ArrayLike]]
"""`evaluate(observations, masks) -> (logits, values)`, over a batch."""


class Evaluator:
    """An `Evaluate` function, with what is known of the model behind it.

    As it stands, it serves a user's function. Each other kind of model has a subclass, and
    `agents/evaluators.py` chooses among them.
    """

    provenance: Provenance | None = None
    gamma: float | None = None  # In the form of `Origin.discount`.
    is_bare = True  # Whether it is the user's own, and so is taken to suit the env as it is.
    takes_dict = False  # Whether it gets the dict of `mask_in_observation`, or only the boards.
    ties_exactly = True  # Whether logits that are equal in one batch are equal in any.
    free: Collection[str] = ()  # The options that it doesn't depend on.

    def __init__(self, function: Evaluate) -> None:
        self.function, self.takes_dict = function, True

    def __call__(self, observations: Any, masks: Bools) -> tuple[ArrayLike, ArrayLike]:
        return self.function(observations, masks)

    def logits(self, observations: Any, masks: Bools, players: int) -> Array:
        """The logits alone, which may spare a model's critic."""
        return checked(self(observations, masks), masks.shape, players)[0]

    def require_values(self) -> None:
        """Raise `ValueError` if the model can play, but not judge positions."""

    def misfit(self, box: spaces.Box, actions: int) -> str | None:
        """What the model takes, if that is known not to be these observations and actions."""
        return None

    def observation(self, engine: Engine[Any], named: str | None = None) -> str:
        """The kind of observation to give it. A game that it didn't learn is refused."""
        options, kinds, actions = engine.options, engine.game.OBSERVATIONS, engine.action_count
        learnt = self.provenance.values("observation") if self.provenance else []
        tried = [*map(str, learnt), options.observation, *kinds]
        if named is not None:
            tried = [checks.choice("observation", named, kinds)]
        for kind in tried:
            if kind in kinds and not self.misfit(engine.box(kind), actions):
                if self.provenance is not None:
                    self.provenance.check(options, self.free)
                return kind
        box = engine.box(named or options.observation)
        raise ValueError(
            f"the model doesn't fit this game: it takes {self.misfit(box, actions)}, while the "
            f"game has observations of {describe(box)} and {actions} actions. A model that needs "
            "stacked frames or other changed observations can play as a function that prepares them"
        )


def describe(box: spaces.Box) -> str:
    return f"shape {box.shape} and values from {box.low.min():g} to {box.high.max():g}"


def is_pair(answer: object) -> bool:
    """Whether a function has answered with logits and values, and not with actions."""
    return isinstance(answer, tuple | list) and len(answer) == 2 and np.ndim(answer[0]) == 2


def checked(answer: Any, shape: tuple[int, ...], players: int) -> tuple[Array, Floats]:
    """An evaluator's logits, and its values for every seat from the one to move on."""
    try:
        logits, values = (np.asarray(part).astype(np.float64) for part in answer)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"an evaluator must return two arrays, (logits, values), not {checks.brief(answer)}"
        ) from error
    if logits.shape != shape or values.shape not in (shape[:1], (shape[0], players)):
        raise ValueError(
            f"an evaluator must return logits of shape {shape} and values of shape "
            f"{shape[:1]} or {(shape[0], players)}, not {logits.shape} and {values.shape}"
        )
    if not np.isfinite(values).all():
        raise ValueError("the evaluator returned NaN or infinity as a value")
    zero_sum = [1.0] + [-1 / max(players - 1, 1)] * (players - 1)
    return logits, values if values.ndim == 2 else np.outer(values, zero_sum)


def legal_logits(logits: Array, masks: Array) -> Array:
    """The logits, with minus infinity for illegal actions."""
    legal: Array = np.where(masks, logits, -np.inf)
    if not np.isfinite(legal.max(1)).all():
        raise ValueError(
            "the model's outputs are not finite: a legal move has NaN or infinity as its logit, "
            "as when a training has diverged"
        )
    return legal

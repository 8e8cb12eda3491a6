"""The `reward` and `shaping` options: weighted sums of named terms and users' functions."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.support import checks
from grid_envs.support.arrays import Floats

Function = Callable[..., ArrayLike]
"""`reward(before, actions, after, info)` or `shaping(boards)`: one number for each game."""

# The weight of each term. A mapping's keys are invariant, so each kind of key is listed.
Weights = Mapping[str, float] | Mapping[Function, float] | Mapping[str | Function, float]
Reward = str | Function | Weights | None
Shaping = Function | Weights | None


class Terms(NamedTuple):
    """An option's terms with their weights: named ones for kernels, and functions for Python."""

    named: dict[str, float]
    functions: list[tuple[Function, float]]

    @classmethod
    def of(cls, value: Reward) -> Self:
        """Split an option's value. A name or function by itself has the weight 1."""
        if value is None:
            return cls({}, [])
        pairs = [(value, 1.0)] if isinstance(value, str) or callable(value) else value.items()
        return cls(
            {term: weight for term, weight in pairs if isinstance(term, str)},
            [(term, weight) for term, weight in pairs if not isinstance(term, str)],
        )

    def weights(self, names: Sequence[str]) -> list[float]:
        """The weight of each of `names`, which is 0 for one that was not given."""
        return [self.named.get(name, 0.0) for name in names]


def checked_reward(reward: object, names: Sequence[str]) -> Reward:
    """Check the `reward` option. `names` are the terms that the game offers."""
    if isinstance(reward, Mapping):
        if not reward:
            raise ValueError(f"reward must hold at least one of {checks.listing(names)}")
        return _checked_weights("reward", reward, names)
    if callable(reward):
        return reward
    if not isinstance(reward, str) or reward not in names:
        raise ValueError(
            f"reward must be one of {checks.listing(names)}, a function, "
            f"or a dict of weights for those, not {checks.brief(reward)}"
        )
    return str(reward)


def checked_shaping(shaping: object, names: Sequence[str]) -> Shaping:
    """Check the `shaping` option. `names` are the potentials that the game offers."""
    if shaping is None or callable(shaping):
        return shaping
    if not isinstance(shaping, Mapping):
        raise TypeError(
            f"shaping must be a dict of weights for {checks.listing(names)} "
            f"or a callable, not {checks.brief(shaping)}"
        )
    return _checked_weights("shaping", shaping, names) or None


def _checked_weights(option: str, weights: Weights, names: Sequence[str]) -> Weights:
    checked: dict[str | Function, float] = {}
    for term, weight in weights.items():
        key = term if callable(term) else checks.choice(f"a {option} name", term, names)
        checked[key] = checks.number(f"{option}[{_label(term)}]", weight)
    return checked


def ask(option: str, function: Function, games: int, *arguments: object) -> Floats:
    """Call a user's function, and return its answer if that is a finite number for each game."""
    try:
        answer = function(*arguments)
    except Exception as error:
        error.add_note(f"The {option} function {_label(function)} raised this. No game changed.")
        raise
    try:
        numbers = np.asarray(answer)
        numbers = numbers.astype(np.float64, casting="same_kind", copy=False)
    except (TypeError, ValueError):
        found = "something else"
    else:
        if numbers.shape != (games,):
            found = f"shape {numbers.shape}"
        elif np.count_nonzero(np.isfinite(numbers)) < games:  # It is quicker than `all()`.
            found = "NaN or infinity"
        else:
            return numbers
    raise ValueError(
        f"{option} must return one finite number per board, shape {(games,)}, "
        f"but {_label(function)} returned {found}: {checks.brief(answer)}"
    )


def _label(term: object) -> str:
    return getattr(term, "__name__", None) or checks.brief(term)

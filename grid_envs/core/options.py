"""The options that every family has."""

import dataclasses
import difflib
import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Self, cast

from grid_envs.core.terms import Reward, Shaping, Terms, checked_reward, checked_shaping
from grid_envs.support import checks

ILLEGAL_MODES = ("ignore", "end", "raise")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Checked options, in plain form. A family adds its own fields and checks."""

    FAMILY: ClassVar[str | None] = None  # The name under which the family is registered.
    OBSERVATIONS: ClassVar[tuple[str, ...]]
    SHAPING_TERMS: ClassVar[tuple[str, ...]] = ()
    REWARD_TERMS: ClassVar[tuple[str, ...]] = ()  # A family that lists any has a `reward` field.

    # These two are no options, unless a family makes them fields.
    players = 1
    reward = cast(Reward, None)

    size: tuple[int, int]
    observation: str = "planes"
    mask_in_observation: bool = False
    illegal: str = "ignore"
    illegal_reward: float = 0.0
    max_stall: int = 100
    shaping: Shaping = None
    gamma: float | None = None  # None unless the user names it. See `discount`.
    color: bool = True

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check a user's keyword arguments and fill in the defaults."""
        values = {field.name: field.default for field in dataclasses.fields(cls)}
        if unknown := given.keys() - values.keys():
            name = min(unknown, key=str)
            close = difflib.get_close_matches(name, values, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(values)}"
            # TorchRL tries keywords of its own, and drops one if it finds Python's words for this.
            refusal = f"got an unexpected keyword argument {checks.brief(name)}"
            raise TypeError(f"unknown option {checks.brief(name)}: {hint} ({refusal})")
        return cls(**cls._checked({**values, **given}))

    @classmethod
    def _checked(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Return every option in plain form. A family extends this."""
        gamma = given["gamma"]
        checked: dict[str, Any] = {
            "observation": checks.choice("observation", given["observation"], cls.OBSERVATIONS),
            "mask_in_observation": checks.flag("mask_in_observation", given["mask_in_observation"]),
            "illegal": checks.choice("illegal", given["illegal"], ILLEGAL_MODES),
            "illegal_reward": checks.number("illegal_reward", given["illegal_reward"]),
            "max_stall": checks.integer("max_stall", given["max_stall"], 1, 2**31 - 1),
            "shaping": checked_shaping(given["shaping"], cls.SHAPING_TERMS),
            "gamma": None if gamma is None else checks.number("gamma", gamma, 0, 1),
            "color": checks.flag("color", given["color"]),
        }
        if cls.REWARD_TERMS:
            checked["reward"] = checked_reward(given["reward"], cls.REWARD_TERMS)
        return checked

    @functools.cached_property
    def reward_terms(self) -> Terms:
        return Terms.of(self.reward if self.REWARD_TERMS else None)

    @functools.cached_property
    def shaping_terms(self) -> Terms:
        return Terms.of(self.shaping)

    @property
    def discount(self) -> float:
        """The discount that shaping assumes."""
        return 0.99 if self.gamma is None else self.gamma

    @property
    def cells(self) -> int:
        return self.size[0] * self.size[1]

    def as_dict(self) -> dict[str, Any]:
        """Every option by name: `gym.make` builds the same game from it."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def game(self) -> dict[str, Any]:
        """The options that decide what is legal and what follows, not what is seen or paid."""
        raise NotImplementedError

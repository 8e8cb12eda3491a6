"""The options that every family has."""

import dataclasses
import difflib
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Self

from grid_envs.support import checks
from grid_envs.support.arrays import Array

ILLEGAL_MODES = ("ignore", "end", "raise")

Shaping = Mapping[str, float] | Callable[[Array], Any] | None


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options:
    """Checked options, in plain form. A family adds its own fields and checks."""

    FAMILY: ClassVar[str | None] = None  # The name under which the family is registered.
    OBSERVATIONS: ClassVar[tuple[str, ...]]
    SHAPING_TERMS: ClassVar[tuple[str, ...]]

    players = 1  # No option, unless a family makes it one.

    size: tuple[int, int]
    observation: str = "planes"
    mask_in_observation: bool = False
    illegal: str = "ignore"
    illegal_reward: float = 0.0
    max_stall: int = 100
    shaping: Shaping = None
    gamma: float = 0.99
    color: bool = True

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Check a user's keyword arguments and fill in the defaults."""
        values = {field.name: field.default for field in dataclasses.fields(cls)}
        for name in given.keys() - values.keys():
            close = difflib.get_close_matches(name, values, n=1)
            hint = f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(values)}"
            raise TypeError(f"unknown option {checks.brief(name)}: {hint}")
        return cls(**cls._checked({**values, **given}))

    @classmethod
    def _checked(cls, given: dict[str, Any]) -> dict[str, Any]:
        """Return every option in plain form. A family extends this."""
        return {
            "observation": checks.choice("observation", given["observation"], cls.OBSERVATIONS),
            "mask_in_observation": checks.flag("mask_in_observation", given["mask_in_observation"]),
            "illegal": checks.choice("illegal", given["illegal"], ILLEGAL_MODES),
            "illegal_reward": checks.number("illegal_reward", given["illegal_reward"]),
            "max_stall": checks.integer("max_stall", given["max_stall"], 1, 2**31 - 1),
            "shaping": cls._checked_shaping(given["shaping"]),
            "gamma": checks.number("gamma", given["gamma"], 0, 1),
            "color": checks.flag("color", given["color"]),
        }

    @classmethod
    def _checked_shaping(cls, shaping: Any) -> Any:
        if shaping is None or callable(shaping):
            return shaping
        if not isinstance(shaping, Mapping):
            raise TypeError(
                f"shaping must be a dict of weights for {checks.listing(cls.SHAPING_TERMS)} "
                f"or a callable, not {checks.brief(shaping)}"
            )
        return {
            checks.choice("a shaping name", name, cls.SHAPING_TERMS): checks.number(
                f"shaping[{name!r}]", weight
            )
            for name, weight in shaping.items()
        } or None

    @property
    def cells(self) -> int:
        return self.size[0] * self.size[1]

    def as_dict(self) -> dict[str, Any]:
        """Every option by name: `gym.make` builds the same game from it."""
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def game(self) -> dict[str, Any]:
        """The options that decide what is legal and what follows, not what is seen or paid."""
        raise NotImplementedError

"""AlphaZero's settings."""

import dataclasses

from grid_envs.support import checks


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """The guide to AlphaZero says what each means."""

    simulations: int = 32
    games: int = 1024
    opening: int
    discount: float
    trace: float = 0.85
    memory: int = 500_000
    batch_size: int = 256
    reuse: float = 5.0
    learning_rate: float = 2e-3
    value_weight: float = 2.0

    def __post_init__(self) -> None:
        for name in ("simulations", "games", "memory", "batch_size"):
            checks.integer(name, getattr(self, name), 1 if name != "batch_size" else 2)
        checks.integer("opening", self.opening, 0, 100)
        checks.number("discount", self.discount, 1e-3, 1)
        checks.number("trace", self.trace, 0, 1)
        for name in ("reuse", "learning_rate", "value_weight"):
            checks.number(name, getattr(self, name), 0)

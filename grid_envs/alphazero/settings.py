"""AlphaZero's hyperparameters."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any

from grid_envs.planning.tree_search import search
from grid_envs.support import checks


@dataclasses.dataclass(frozen=True, kw_only=True)
class Settings:
    """`AlphaZero` describes each of these, and chooses those without a default to suit the game."""

    # Self-play.
    simulations: int = 16
    games: int = 1024
    opening: int
    balance_rate: float = 0.0
    fork_rate: float
    fork_length: int = 24
    # The search.
    width: int = search.Settings.width
    curiosity: float = search.Settings.curiosity
    caution: float = search.Settings.caution
    c_scale: float = search.EXPLORING_C_SCALE
    c_visit: float = search.Settings.c_visit
    logit_gap: float = search.Settings.logit_gap
    # The targets and the replay buffer.
    discount: float
    trace: float = 0.85
    memory: int = 500_000
    reuse: float = 4.0
    # The gradient steps.
    batch_size: int = 512
    muon: bool
    learning_rate: float
    weight_decay: float = 0.05
    value_weight: float = 2.0
    mixed_precision: bool

    def __post_init__(self) -> None:
        for name in ("simulations", "games", "fork_length", "memory"):
            checks.integer(name, getattr(self, name), 1)
        checks.integer("batch_size", self.batch_size, 2)
        checks.integer("opening", self.opening, 0, 100)
        checks.number("discount", self.discount, 1e-3, 1)
        for name in ("balance_rate", "fork_rate", "trace"):
            checks.number(name, getattr(self, name), 0, 1)
        for name in ("reuse", "learning_rate", "weight_decay", "value_weight"):
            checks.number(name, getattr(self, name), 0)
        for name in ("muon", "mixed_precision"):
            checks.flag(name, getattr(self, name))
        self.for_search()  # The search checks its own settings.

    def for_search(self) -> search.Settings:
        """The settings of self-play's search."""
        return search.Settings(
            self.simulations,
            explore=True,
            width=self.width,
            curiosity=self.curiosity,
            caution=self.caution,
            c_scale=self.c_scale,
            c_visit=self.c_visit,
            logit_gap=self.logit_gap,
        )


def default_settings(players: int, has_default_network: bool, given: Mapping[str, Any]) -> Settings:
    """The given settings, with the defaults that suit a game and a network. `opening` is 0.

    A single player meets nobody else's moves, so it needs no forks. A user's network may have
    matrices so large that Muon takes longer than the gradients, or inputs too fine for bfloat16.
    """
    uses_muon = given.get("muon", has_default_network)
    defaults = {
        "opening": 0,
        "fork_rate": 0.5 if players > 1 else 0.0,
        "discount": 0.99 if players > 1 else 0.998,
        "muon": uses_muon,
        "learning_rate": 0.01 if uses_muon else 0.002,
        "mixed_precision": has_default_network,
    }
    return Settings(**{**defaults, **given})


def require_known(names: Iterable[str]) -> None:
    """Refuse a name that is no setting's, and list the settings."""
    known = [field.name for field in dataclasses.fields(Settings)]
    for name in names:
        if name not in known:
            raise TypeError(f"unknown setting {name!r}: choose from {checks.listing(known)}")

"""AlphaZero's settings, and what random games tell about a game."""

import dataclasses
from typing import NamedTuple

import numpy as np

from grid_envs.planning import Simulator, States
from grid_envs.support import checks
from grid_envs.support.arrays import Array

_SAMPLE_GAMES, _LONGEST_SAMPLE, _SAMPLE_POSITIONS = 128, 1000, 4096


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


class Sample(NamedTuple):
    """Figures of some random games, which are the same ones every time."""

    observations: Array
    mean_length: float
    largest_return: float

    @classmethod
    def of(cls, sim: Simulator) -> "Sample":
        rng, states = np.random.default_rng(0), sim.initial(_SAMPLE_GAMES, seed=0)
        returns, largest, seen = np.zeros((len(states), sim.players)), 0.0, list[States]()
        while len(states) and len(seen) < _LONGEST_SAMPLE:
            seen.append(states)
            masks = sim.masks(states)
            after, rewards = sim.step(states, (masks * (1 + rng.random(masks.shape))).argmax(1))
            states, returns = sim.sample(after, rng), returns + rewards
            largest, going = max(largest, np.abs(returns).max()), ~sim.terminated(states)
            states, returns = states[going], returns[going]
        positions = sim.concatenate(seen)
        chosen = positions[rng.integers(len(positions), size=_SAMPLE_POSITIONS)]
        return cls(sim.observe(chosen), len(positions) / _SAMPLE_GAMES, float(largest))

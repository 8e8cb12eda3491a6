"""What `grid-envs bench` times for a family, beyond the plain random play of each ID."""

import dataclasses
from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

import numpy as np

from grid_envs.support.arrays import Array, Floats, Ints


class Workload(NamedTuple):
    """Random play in some envs of one ID."""

    env_id: str
    envs: int = 1024
    options: Mapping[str, object] = {}
    api: Literal["gymnasium", "sb3"] = "gymnasium"  # Only `--against` can time SB3's.

    def given(self, **options: object) -> Self:
        """The same workload with some more options."""
        return self._replace(options={**self.options, **options})


class Comparison(NamedTuple):
    """A workload, and the one whose speed it is divided by."""

    work: Workload
    baseline: Workload


@dataclasses.dataclass(frozen=True, kw_only=True)
class Workloads:
    """A family's rows in the tables of `bench`.

    :param option_values: For `--sweep`: values to try for the family's own options, and more values
        for the common ones. Each ID is timed with the values that it accepts.
    :param option_costs: For `--ratios`: play with an option against play without it, by row name.
    :param version_gains: For `--against`: play in this checkout against play in the other.
    """

    option_values: Mapping[str, tuple[object, ...]] = dataclasses.field(default_factory=dict)
    option_costs: Mapping[str, Comparison] = dataclasses.field(default_factory=dict)
    version_gains: Mapping[str, Comparison] = dataclasses.field(default_factory=dict)


NO_WORKLOADS = Workloads()


def two_player_gains(name: str, env_id: str) -> dict[str, Comparison]:
    """The usual `version_gains` of a game for two, in rows that begin with `name`."""
    workloads = {
        "no opponent": Workload(env_id).given(opponent=None),
        "against random": Workload(env_id),
        "one env": Workload(env_id, 1).given(opponent=None),
        "SB3 step and masks": Workload(env_id, api="sb3"),
    }
    return {f"{name}, {label}": Comparison(work, work) for label, work in workloads.items()}


def trivial_reward(before: Array, actions: Ints, after: Array, info: object) -> Floats:
    """A reward function that does no work, so that timing it shows the cost of the call."""
    return np.ones(len(actions))


def trivial_potential(boards: Array) -> Floats:
    """A shaping function that does no work."""
    return np.zeros(len(boards))

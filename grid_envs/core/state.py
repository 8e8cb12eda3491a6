"""A saved copy of an engine's games."""

import dataclasses
import zlib
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from grid_envs.support.arrays import Array
from grid_envs.support.checks import brief

STATE_FORMAT = 1


@dataclasses.dataclass(frozen=True)
class State:
    """What `get_state` returns: immutable, picklable, and valid for the same game options."""

    format: int
    game: dict[str, Any]
    data: tuple[bytes, ...] = dataclasses.field(repr=False)
    checksum: int

    @classmethod
    def of(cls, game: dict[str, Any], arrays: Sequence[Array]) -> Self:
        data = tuple(array.tobytes() for array in arrays)
        return cls(STATE_FORMAT, game, data, zlib.crc32(b"".join(data)))


def load_state(state: object, game: dict[str, Any], arrays: Sequence[Array]) -> None:
    """Copy a state into `arrays`, or raise and leave them alone. Kernels trust what is in them."""
    if not isinstance(state, State):
        raise TypeError(f"state must come from get_state(), not be {brief(state)}")
    if state.format != STATE_FORMAT:
        raise ValueError(f"state has format {state.format}; this release reads {STATE_FORMAT}")
    for name, value in game.items():
        if state.game.get(name) != value:
            raise ValueError(f"state is of a game with {name}={state.game.get(name)}, not {value}")
    if [len(part) for part in state.data] != [array.nbytes for array in arrays]:
        raise ValueError("state holds another number of games than this environment")
    if zlib.crc32(b"".join(state.data)) != state.checksum:
        raise ValueError("state is damaged: its checksum does not match")
    for array, part in zip(arrays, state.data, strict=True):
        array.reshape(-1).view(np.uint8)[:] = np.frombuffer(part, np.uint8)

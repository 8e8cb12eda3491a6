"""A saved copy of an engine's games."""

import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from typing import Any, Self

from grid_envs.core.rules.options import Options
from grid_envs.support.checks import brief

NEWEST_FORMAT = 2


@dataclasses.dataclass(frozen=True)
class State:
    """What `get_state` returns: immutable, picklable, and valid for the same rules."""

    format: int
    game: dict[str, Any]
    data: tuple[bytes, ...] = dataclasses.field(repr=False)
    checksum: int
    # What opponents keep between moves, by how many turns after the caller each one moves.
    memories: Mapping[int, object] | None = dataclasses.field(
        default=None, compare=False, repr=False
    )

    @classmethod
    def of(cls, version: int, rules: dict[str, Any], parts: Sequence[bytes]) -> Self:
        return cls(version, rules, tuple(parts), zlib.crc32(b"".join(parts)))


def checked_parts(state: object, options: Options[Any], count: int) -> Sequence[bytes]:
    """The arrays' bytes of a state of `count` games with these rules. Kernels trust them."""
    if not isinstance(state, State):
        raise TypeError(f"state must come from get_state(), not be {brief(state)}")
    if not 1 <= state.format <= NEWEST_FORMAT:
        raise ValueError(f"state has format {state.format}; this release reads to {NEWEST_FORMAT}")
    rules = identity(state.format, options)
    for name in {**rules, **state.game}:
        if state.game.get(name) != rules.get(name):
            raise ValueError(
                f"state is of a game with {name}={state.game.get(name)}, not {rules.get(name)}"
            )
    if zlib.crc32(b"".join(state.data)) != state.checksum:
        raise ValueError("state is damaged: its checksum does not match")
    if len(state.data[0]) != 8 * count:  # Every format begins with each game's last reward.
        raise ValueError("state holds another number of games than this environment")
    return state.data


def identity(version: int, options: Options[Any]) -> dict[str, Any]:
    """What two games must share for a state to pass between them. Format 1 has no name."""
    return ({"rules": options.family.name} if version > 1 else {}) | options.rules()

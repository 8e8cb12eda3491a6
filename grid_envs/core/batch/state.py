"""A saved copy of an engine's games."""

import dataclasses
import zlib
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.pickling import Stored
from grid_envs.support.checks import brief

NEWEST_FORMAT = 2
_BYTES_PER_REWARD = 8


@dataclasses.dataclass(frozen=True)
class State(Stored):
    """What `get_state` returns: immutable, picklable, and valid for any env with the same rules."""

    STORED: ClassVar = {
        "format": "format",
        "rules": "game",
        "data": "data",
        "checksum": "checksum",
        "memories": "memories",
    }

    format: int
    game: dict[str, object]  # See `identity`.
    data: tuple[bytes, ...] = dataclasses.field(repr=False)
    checksum: int
    # What each opponent remembers between moves, by how many turns after the caller it moves.
    memories: Mapping[int, object] | None = dataclasses.field(
        default=None, compare=False, repr=False
    )

    @classmethod
    def of(cls, version: int, rules: dict[str, object], parts: Sequence[bytes]) -> Self:
        return cls(version, rules, tuple(parts), checksum_of(parts))


def checksum_of(parts: Sequence[bytes]) -> int:
    return zlib.crc32(b"".join(parts))


def game_count(parts: Sequence[bytes]) -> int:
    """Return how many games a state holds. Every format begins with each game's last reward."""
    return len(parts[0]) // _BYTES_PER_REWARD


def checked_parts(
    state: object, version: int, options: Options[Game], count: int
) -> Sequence[bytes]:
    """Return the bytes of a state's arrays, if they suit an engine. Kernels trust those bytes."""
    if not isinstance(state, State):
        raise TypeError(f"state must come from get_state(), not be {brief(state)}")
    if not 1 <= state.format <= NEWEST_FORMAT:
        raise ValueError(f"state has format {state.format}; this release reads to {NEWEST_FORMAT}")
    rules = identity(state.format, options)
    for name in rules | state.game:
        if state.game.get(name) != rules.get(name):
            raise ValueError(
                f"state is of a game with {name}={state.game.get(name)}, not {rules.get(name)}"
            )
    if checksum_of(state.data) != state.checksum:
        raise ValueError("state is damaged: its checksum does not match")
    if state.format != version:
        raise ValueError(f"state is of another game than {options.family.name}")
    if game_count(state.data) != count:
        raise ValueError("state holds another number of games than this environment")
    return state.data


def identity(version: int, options: Options[Game]) -> dict[str, object]:
    """Return what two games must share for a state to pass between them."""
    if version == 1:  # This format doesn't name the family.
        return options.rules()
    return {"rules": options.family.name, **options.rules()}

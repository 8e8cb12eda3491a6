"""The 2048 family's options."""

import dataclasses
from typing import Any

from grid_envs.core.options import Options
from grid_envs.core.terms import Reward
from grid_envs.support import checks

MERGES = ("classic", "cascade", "far_first")
BLOCKER_MODES = ("sliding", "fixed")

MAX_SIDE = 8

MAX_EXPONENT = 56
"""Tiles and their sum stay below 2**56, so that scores fit 64 bits on any board."""


@dataclasses.dataclass(frozen=True, kw_only=True)
class Options2048(Options):
    """The checked options of a 2048 env. `Grid2048Env` says what each one means."""

    FAMILY = "2048"
    OBSERVATIONS = ("planes", "exponents", "afterstates", "features")
    REWARD_TERMS = ("score", "log_score", "survival", "win", "new_max_tile", "loss", "merges")
    SHAPING_TERMS = ("empty", "monotonic", "corner", "smooth")

    size: tuple[int, int] = (4, 4)
    start_tiles: int = 2
    four_probability: float = 0.1
    merge: str = "classic"
    blockers: int = 0
    blocker_mode: str = "sliding"
    spawn_on_noop: bool = False
    end_when_full: bool = False
    target: int | None = None
    undo: bool = False
    reward: Reward = "score"

    @classmethod
    def _checked(cls, given: dict[str, Any]) -> dict[str, Any]:
        rows, cols = checks.board_size(given["size"], 2, MAX_SIDE)
        cells = rows * cols
        start_tiles = checks.integer("start_tiles", given["start_tiles"], 1)
        blockers = checks.integer("blockers", given["blockers"], 0)
        if start_tiles + blockers >= cells:
            raise ValueError(
                f"start_tiles + blockers must leave a cell empty, so be at most {cells - 1} "
                f"for size {rows}x{cols}, not {start_tiles} + {blockers}"
            )
        return super()._checked(given) | {
            "size": (rows, cols),
            "start_tiles": start_tiles,
            "four_probability": checks.number("four_probability", given["four_probability"], 0, 1),
            "merge": checks.choice("merge", given["merge"], MERGES),
            "blockers": blockers,
            "blocker_mode": checks.choice("blocker_mode", given["blocker_mode"], BLOCKER_MODES),
            "spawn_on_noop": checks.flag("spawn_on_noop", given["spawn_on_noop"]),
            "end_when_full": checks.flag("end_when_full", given["end_when_full"]),
            "target": _checked_target(given["target"]),
            "undo": checks.flag("undo", given["undo"]),
        }

    @property
    def top_exponent(self) -> int:
        """No tile can pass 2 to this power: building it takes every cell and a spawned 4."""
        return self.cells + 1

    def game(self) -> dict[str, Any]:
        names = ("size", "start_tiles", "four_probability", "merge", "blockers", "blocker_mode")
        names_of_endings = ("spawn_on_noop", "end_when_full", "target", "undo")
        return {name: getattr(self, name) for name in names + names_of_endings}


def _checked_target(target: object) -> int | None:
    if target is None:
        return None
    problem = (
        f"target must be None or a power of two from 8 to 2**{MAX_EXPONENT}, "
        f"not {checks.brief(target)}"
    )
    if not checks.is_integer(target):
        raise TypeError(problem)
    tile = int(target)
    if not 8 <= tile <= 2**MAX_EXPONENT or tile.bit_count() != 1:
        raise ValueError(problem)
    return tile

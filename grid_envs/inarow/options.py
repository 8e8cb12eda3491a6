"""The in-a-row family's options."""

import dataclasses
from typing import Any

from grid_envs.core.turns import TurnOptions
from grid_envs.support import checks

RULES = ("freestyle", "exact", "renju")
MIN_SIDE, MAX_SIDE = 3, 26
MAX_PERFECT_CELLS = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class InARowOptions(TurnOptions):
    """The checked options of a game of k in a row. `InARowEnv` describes each."""

    FAMILY = "in-a-row"
    OBSERVATIONS = ("planes", "board", "threats")
    SHAPING_TERMS = ("threats", "center")

    size: tuple[int, int] = None  # type: ignore[assignment]  # None gives `players + 1`.
    k: int = 3
    rule: str = "freestyle"
    opening: int = 0

    @classmethod
    def _checked(cls, given: dict[str, Any]) -> dict[str, Any]:
        common = super()._checked(given)
        players, opponent = common["players"], common["opponent"]
        size = players + 1 if given["size"] is None else given["size"]
        rows, cols = checks.board_size(size, MIN_SIDE, MAX_SIDE)
        cells = rows * cols
        if players > cells:
            raise ValueError(f"players must be at most {cells} for size {rows}x{cols}: {players}")
        k = checks.integer(f"k (on a {rows}x{cols} board)", given["k"], 3, max(rows, cols))
        rule = checks.choice("rule", given["rule"], RULES)
        if rule == "renju" and (players, k) != (2, 5):
            raise ValueError(f"rule='renju' needs players=2 and k=5, not players={players}, k={k}")
        longest_opening = min(cells // 2, cells - players)
        if "perfect" in (opponent if isinstance(opponent, tuple) else (opponent,)):
            require_solvable(players, cells, "opponent='perfect'")
        return common | {
            "size": (rows, cols),
            "k": k,
            "rule": rule,
            "opening": checks.integer("opening", given["opening"], 0, longest_opening),
        }

    @property
    def reads_threats(self) -> bool:
        """Whether the step kernel needs the counts of open windows."""
        return (
            self.observation == "threats"
            or self.rule == "renju"
            or "threats" in self.shaping_terms.named
            or "greedy" in self.opponents
        )

    def game(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("size", "k", "players", "rule")}


def require_solvable(players: int, cells: int, who: str) -> None:
    if players != 2 or cells > MAX_PERFECT_CELLS:
        raise ValueError(
            f"{who} needs 2 players and at most {MAX_PERFECT_CELLS} cells, "
            f"not {players} players and {cells} cells"
        )

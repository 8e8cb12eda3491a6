"""The in-a-row family's options."""

import dataclasses
from typing import Any

from grid_envs.core import checks
from grid_envs.core.agent import Agent
from grid_envs.core.options import Options
from grid_envs.registry import ENGINE_PREFIX

RULES = ("freestyle", "exact", "renju")
OPPONENTS = ("random", "greedy", "perfect", "search")
MAX_PLAYERS = 10
MIN_SIDE, MAX_SIDE = 3, 26
MAX_PERFECT_CELLS = 16


@dataclasses.dataclass(frozen=True, kw_only=True)
class InARowOptions(Options):
    OBSERVATIONS = ("planes", "board", "threats")
    SHAPING_TERMS = ("threats", "center")

    size: tuple[int, int] = None  # type: ignore[assignment]  # None gives `players + 1`.
    k: int = 3
    players: int = 2
    rule: str = "freestyle"
    opponent: Any = "random"
    seat: int | str = "random"
    opening: int = 0
    illegal: str = "end"
    illegal_reward: float = -1.0

    @classmethod
    def _checked(cls, given: dict[str, Any]) -> dict[str, Any]:
        players = checks.integer("players", given["players"], 2, MAX_PLAYERS)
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
        return super()._checked(given) | {
            "size": (rows, cols),
            "k": k,
            "players": players,
            "rule": rule,
            "opponent": _checked_opponent(given["opponent"], players, cells),
            "seat": _checked_seat(given["seat"], players),
            "opening": checks.integer("opening", given["opening"], 0, longest_opening),
        }

    def game(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("size", "k", "players", "rule")}


def require_solvable(players: int, cells: int, who: str) -> None:
    if players != 2 or cells > MAX_PERFECT_CELLS:
        raise ValueError(
            f"{who} needs 2 players and at most {MAX_PERFECT_CELLS} cells, "
            f"not {players} players and {cells} cells"
        )


def _checked_seat(seat: Any, players: int) -> int | str:
    if isinstance(seat, str) and seat == "random":
        return seat
    return checks.integer("seat (if not 'random')", seat, 0, players - 1)


def _checked_opponent(opponent: Any, players: int, cells: int) -> Any:
    if opponent is None:
        return None
    listed = isinstance(opponent, list | tuple)
    if listed and len(opponent) != players - 1:
        raise ValueError(
            f"an opponent list must have {players - 1} entries, one for each other seat, "
            f"not {len(opponent)}"
        )
    entries = tuple(map(checked_player, opponent if listed else [opponent]))
    if "perfect" in entries:
        require_solvable(players, cells, "opponent='perfect'")
    return entries if listed else opponent


def checked_player(player: Any) -> Any:
    """Check who plays one seat."""
    if callable(player) or isinstance(player, Agent):
        return player
    problem = (
        f"opponent must be one of {checks.listing(OPPONENTS)}, '{ENGINE_PREFIX}COMMAND', "
        f"an agent, a callable, a list of those or None, not {checks.brief(player)}"
    )
    if not isinstance(player, str):
        raise TypeError(problem)
    if player not in OPPONENTS and not player.startswith(ENGINE_PREFIX):
        raise ValueError(problem)
    return player

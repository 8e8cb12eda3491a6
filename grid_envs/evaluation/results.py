"""An evaluation's figures, and their table."""

import io
from collections.abc import Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from grid_envs.support.console import printable

_FEW_DISTINCT = 0.5
_TILES_SHOWN = 6


class Evaluation(dict[str, Any]):
    """A dict of figures, ready for JSON. Printing it gives a table."""

    def caveats(self) -> list[str]:
        found, episodes = [], self["episodes"]
        if self["distinct_games"] < _FEW_DISTINCT * episodes:
            advice = ": vary them with the option opening=2" if "seats" in self else ""
            found.append(f"only {self['distinct_games']} of {episodes} games were distinct{advice}")
        if self["unfinished"]:
            found.append(f"{self['unfinished']} of {episodes} games were stopped before their end")
        return found

    def __str__(self) -> str:
        console = Console(file=io.StringIO(), width=100)
        console.print(table([self]))
        text: str = console.file.getvalue()  # type: ignore[attr-defined]
        return "\n".join(line.rstrip() for line in text.strip("\n").splitlines())


def table(results: Sequence[Evaluation]) -> Table:
    """A column for each evaluation of one game."""
    first = results[0]
    against = f" against {first['opponent']}" if "opponent" in first else ""
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    grid.add_column(Text(printable(f"{first['env_id']}{against}")), overflow="fold")
    for result in results:
        grid.add_column(Text(printable(result["agent"])), justify="right", overflow="fold")
    tiles = sorted({int(tile) for result in results for tile in result.get("tile_rates", ())})
    columns = [_cells(result, tiles[-_TILES_SHOWN * len(results) :]) for result in results]
    for label in columns[0]:
        grid.add_row(label, *(column[label] for column in columns))
    return grid


def reach_rate(result: Evaluation, tile: int) -> float:
    """The share of games that reached a tile, be it outside the range that was seen."""
    rates = result["tile_rates"]
    return float(rates.get(str(tile), tile < min(map(int, rates))))


def _cells(result: Evaluation, tiles: list[int]) -> dict[str, str]:
    cells = {"games (distinct)": f"{result['episodes']:,} ({result['distinct_games']:,})"}
    if "seats" in result:
        for part in [result, *result["seats"]]:
            label = f"seat {part['seat']} " if "seat" in part else ""
            for many, one in (("wins", "win"), ("draws", "draw"), ("losses", "loss")):
                low, high = (100 * bound for bound in part[f"{one}_rate_interval"])
                cells[label + many] = f"{part[f'{one}_rate']:.1%} ({low:.1f}-{high:.1f})"
    else:
        interval = result["mean_score_interval"]
        digits = 0 if result["mean_score"] >= 1000 else 1
        margin = f" ± {(interval[1] - interval[0]) / 2:,.{digits}f}" if interval else ""
        cells["mean score (95%)"] = f"{result['mean_score']:,.{digits}f}{margin}"
        cells["best score"] = f"{result['max_score']:,}"
        cells |= {f"reached {tile}": f"{reach_rate(result, tile):.1%}" for tile in tiles}
    if "share_of_optimum" in result:
        cells["share of the optimum"] = f"{result['share_of_optimum']:.1%}"
        cells["moves that lose value"] = f"{result['share_of_moves_losing_value']:.1%}"
    return cells

"""The judge of any game in which seats take turns: it counts wins, draws and losses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from grid_envs.core.judge import Columns, Figures, Judge, chart_label
from grid_envs.core.position import NOBODY
from grid_envs.core.turn_engine import TurnEngine
from grid_envs.support.arrays import Array, Bools
from grid_envs.support.intervals import rate_with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIN, DRAW, LOSS, UNFINISHED = 1, 0, -1, -2
_NAMES = {WIN: ("wins", "win"), DRAW: ("draws", "draw"), LOSS: ("losses", "loss")}
_COLOURS = {"win": "#2a9d8f", "draw": "#bbbbbb", "loss": "#e76f51"}


class TurnJudge(Judge[TurnEngine[Any]]):
    """A game that was stopped before its end is no win, draw or loss."""

    LISTED = ("seat", "winner")
    VARIETY = "vary them with the option opening=2"

    def trace(self, engine: TurnEngine[Any]) -> Array:
        return np.column_stack([engine.seats(), engine.move_table(), super().trace(engine)])

    def results(self, engine: TurnEngine[Any], forfeited: Bools) -> Columns:
        seats, ended = engine.seats(), engine.episodes.terminated & ~forfeited
        winners = engine.winners().astype(object)
        outcomes = np.select(
            [forfeited, ~ended, winners == NOBODY, winners == seats],
            [LOSS, UNFINISHED, DRAW, WIN],
            LOSS,
        )
        winners[~ended] = None
        if engine.options.players == 2:  # Among more, a forfeit makes no one the winner.
            winners[forfeited] = 1 - seats[forfeited]
        return {"seat": seats, "winner": winners, "merit": outcomes}

    def figures(self, results: Columns) -> dict[str, Any]:
        seats, outcomes, keys = results["seat"], results["merit"], results["key"]
        by_seat = [
            {"seat": seat, "episodes": int((seats == seat).sum())}
            | _tally(outcomes[seats == seat], keys[seats == seat])
            for seat in np.unique(seats).tolist()
        ]
        return _tally(outcomes, keys) | {"seats": by_seat}

    @staticmethod
    def cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        cells = {}
        for part in [figures, *figures["seats"]]:
            prefix = f"seat {part['seat']} " if "seat" in part else ""
            for many, one in _NAMES.values():
                low, high = (100 * bound for bound in part[f"{one}_rate_interval"])
                cells[prefix + many] = f"{part[f'{one}_rate']:.1%} ({low:.1f}-{high:.1f})"
        return cells

    @staticmethod
    def plot(figure: "Figure", evaluations: Sequence[Figures]) -> None:
        axes = figure.subplots()
        bars = [(each["agent"], seat) for each in evaluations for seat in each["seats"]]
        start = np.zeros(len(bars))
        for outcome, colour in _COLOURS.items():
            shares = np.array([100 * seat[f"{outcome}_rate"] for _, seat in bars])
            axes.barh(range(len(bars)), shares, left=start, color=colour, label=outcome)
            start += shares
        labels = [chart_label(f"{agent}, seat {seat['seat']}") for agent, seat in bars]
        axes.set_yticks(range(len(bars)), labels)
        against = chart_label(evaluations[0]["opponent"])
        axes.set(xlabel=f"% of games against {against}", xlim=(0, 100))
        axes.invert_yaxis()
        figure.legend(loc="outside right center")


def _tally(outcomes: Array, keys: Array) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for outcome, (many, one) in _NAMES.items():
        figures[many] = int((outcomes == outcome).sum())
        figures |= rate_with_interval(f"{one}_rate", outcomes == outcome, keys)
    return figures

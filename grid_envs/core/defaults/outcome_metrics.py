"""The judge of any game in which seats take turns: it counts wins, draws and losses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from grid_envs.core.defaults.metrics import Columns, Figures, Metrics, chart_label, mean_cell
from grid_envs.core.rules.position import NOBODY
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.support.arrays import Array, Bools
from grid_envs.support.intervals import Sampling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

WIN, DRAW, LOSS, UNFINISHED = 1, 0, -1, -2
_NAMES = {WIN: ("wins", "win"), DRAW: ("draws", "draw"), LOSS: ("losses", "loss")}
_COLOURS = {"win": "#2a9d8f", "draw": "#bbbbbb", "loss": "#e76f51"}


class OutcomeMetrics(Metrics[TurnEngine[Any]]):
    """A game that was stopped before its end is no win, draw or loss."""

    LISTED = ("seat", "winner", "return")

    @property
    def measure(self) -> str:
        by_seat = self.random_games.returns.reshape(-1, self.options.players)
        return "points_rate" if _points_tell_all(by_seat) else "mean_return"

    def returns(self, engine: TurnEngine[Any]) -> Array:
        return engine.scores()

    def settled(self, returns: Array, forfeited: Bools) -> Array:
        """Returns, in which a forfeit gains nothing over the worst that random play was paid."""
        if not forfeited.any():
            return returns
        return np.where(forfeited, returns.clip(max=self._worst_return), returns)

    @property
    def _worst_return(self) -> float:
        returns = self.random_games.returns
        return float(returns.min()) if len(returns) else LOSS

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
        returns = self.settled(self.returns(engine)[engine.every_game, seats], forfeited)
        return {"seat": seats, "winner": winners, "return": returns, "merit": outcomes}

    def figures(self, results: Columns, sampling: Sampling) -> dict[str, Any]:
        by_seat = []
        for seat in np.unique(results["seat"]).tolist():
            own = results["seat"] == seat
            tally = self._tally(results["merit"][own], results["return"][own], sampling.part(own))
            by_seat.append({"seat": seat, "episodes": int(own.sum())} | tally)
        tally = self._tally(results["merit"], results["return"], sampling)
        return tally | {"measure": self.measure, "seats": by_seat}

    def _tally(self, outcomes: Array, returns: Array, sampling: Sampling) -> dict[str, Any]:
        figures: dict[str, Any] = {}
        for outcome, (many, one) in _NAMES.items():
            figures[many] = int((outcomes == outcome).sum())
            figures |= sampling.rate(f"{one}_rate", outcomes == outcome)
        figures |= sampling.rate("points_rate", (outcomes == WIN) + (outcomes == DRAW) / 2)
        return figures | sampling.mean("mean_return", returns, lambda: self.random_games.returns)

    @staticmethod
    def cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        cells = {}
        if figures.get("measure") == "mean_return":
            interval = figures["mean_return_interval"]
            cells["mean return"] = mean_cell(figures["mean_return"], interval)
        if "points_rate" in figures:  # What an earlier release stored lacks it.
            cells["points"] = _rate_cell(figures, "points_rate")
        for part in [figures, *figures["seats"]]:
            prefix = f"seat {part['seat']} " if "seat" in part else ""
            for many, one in _NAMES.values():
                cells[prefix + many] = _rate_cell(part, f"{one}_rate")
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


def _points_tell_all(returns: Array) -> bool:
    """Whether games pay only 1, 0 or -1, and those with no single winner all pay the same.

    A win that partners share is a draw for every seat, so their points would never move.
    """
    paid = returns.round(9)
    is_drawn = (paid == paid.max(1, keepdims=True)).sum(1) > 1
    return bool(np.isin(paid, (WIN, DRAW, LOSS)).all()) and len(np.unique(paid[is_drawn])) <= 1


def _rate_cell(figures: Figures, key: str) -> str:
    if (interval := figures[f"{key}_interval"]) is None:
        return f"{figures[key]:.1%}"
    low, high = interval
    return f"{figures[key]:.1%} ({100 * low:.1f}-{100 * high:.1f})"

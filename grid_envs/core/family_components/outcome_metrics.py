"""The metrics of a game for several players, which count wins, draws and losses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from grid_envs.core.family_components.metrics import (
    RESULT,
    Columns,
    Figures,
    GameT,
    Metrics,
    chart_label,
    mean_cell,
)
from grid_envs.core.rules.position import NOBODY
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.support.arrays import Array, Bools
from grid_envs.support.intervals import Sampling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The agent's result in a game. The first three are also the game's value under perfect play.
WIN = 1
DRAW = 0
LOSS = -1
UNFINISHED = -2


class _Outcome(NamedTuple):
    """How figures and charts show one kind of result."""

    result: int
    name: str
    plural: str
    colour: str


_OUTCOMES = (
    _Outcome(WIN, "win", "wins", "#2a9d8f"),
    _Outcome(DRAW, "draw", "draws", "#bbbbbb"),
    _Outcome(LOSS, "loss", "losses", "#e76f51"),
)


class OutcomeMetrics(Metrics[GameT, TurnEngine[GameT]]):
    """Counts the agent's results. A game that was stopped before its end is none of the three."""

    LISTED = ("seat", "winner", "return")

    @property
    def measure(self) -> str:
        returns_by_seat = self.random_games.returns.reshape(-1, self.options.players)
        return "points_rate" if _points_tell_all(returns_by_seat) else "mean_return"

    def returns(self, engine: TurnEngine[GameT]) -> Array:
        return engine.scores()

    def penalize_forfeits(self, returns: Array, forfeited: Bools) -> Array:
        """Lower the return of a forfeit to the worst of random play, so that it never helps."""
        if not forfeited.any():
            return returns
        random_returns = self.random_games.returns
        worst = float(random_returns.min()) if len(random_returns) else LOSS
        return np.where(forfeited, returns.clip(max=worst), returns)

    def final_positions(self, engine: TurnEngine[GameT]) -> Array:
        return np.column_stack(
            [engine.seats(), engine.move_table(), super().final_positions(engine)]
        )

    def results(self, engine: TurnEngine[GameT], forfeited: Bools) -> Columns:
        seats = engine.seats()
        has_ended = engine.episodes.terminated & ~forfeited
        winners = engine.winners().astype(object)

        outcomes = np.where(winners == seats, WIN, LOSS)
        outcomes[winners == NOBODY] = DRAW
        outcomes[~has_ended] = UNFINISHED
        outcomes[forfeited] = LOSS

        winners[~has_ended] = None
        if engine.options.players == 2:  # With more players, a forfeit makes no one the winner.
            winners[forfeited] = 1 - seats[forfeited]
        returns = self.penalize_forfeits(self.returns(engine)[engine.every_game, seats], forfeited)
        return {"seat": seats, "winner": winners, "return": returns, RESULT: outcomes}

    def figures(self, results: Columns, sampling: Sampling) -> dict[str, object]:
        outcomes = results[RESULT]
        returns = results["return"]
        by_seat = []
        for seat in np.unique(results["seat"]).tolist():
            in_seat = results["seat"] == seat
            tally = self._tally(outcomes[in_seat], returns[in_seat], sampling.part(in_seat))
            by_seat.append({"seat": seat, "episodes": int(in_seat.sum()), **tally})
        overall = self._tally(outcomes, returns, sampling)
        return {**overall, "measure": self.measure, "seats": by_seat}

    def _tally(self, outcomes: Array, returns: Array, sampling: Sampling) -> dict[str, object]:
        figures: dict[str, object] = {}
        for outcome in _OUTCOMES:
            happened = outcomes == outcome.result
            figures[outcome.plural] = int(happened.sum())
            figures |= sampling.rate(f"{outcome.name}_rate", happened)
        points = np.select([outcomes == WIN, outcomes == DRAW], [1.0, 0.5], default=0.0)
        figures |= sampling.rate("points_rate", points)
        figures |= sampling.mean("mean_return", returns, lambda: self.random_games.returns)
        return figures

    @classmethod
    def cells(cls, figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        cells = {}
        if figures.get("measure") == "mean_return":
            interval = figures["mean_return_interval"]
            cells["mean return"] = mean_cell(figures["mean_return"], interval)
        if "points_rate" in figures:  # A stored evaluation may lack it.
            cells["points"] = _rate_cell(figures, "points_rate")
        for tally in [figures, *figures["seats"]]:
            prefix = f"seat {tally['seat']} " if "seat" in tally else ""
            for outcome in _OUTCOMES:
                cells[prefix + outcome.plural] = _rate_cell(tally, f"{outcome.name}_rate")
        return cells

    @classmethod
    def plot(cls, figure: "Figure", evaluations: Sequence[Figures]) -> None:
        """Render a stacked bar of wins, draws and losses for each agent and seat."""
        axes = figure.subplots()
        bars = [
            (evaluation["agent"], tally)
            for evaluation in evaluations
            for tally in evaluation["seats"]
        ]
        left = np.zeros(len(bars))
        for outcome in _OUTCOMES:
            percents = np.array([100 * tally[f"{outcome.name}_rate"] for _, tally in bars])
            axes.barh(
                range(len(bars)), percents, left=left, color=outcome.colour, label=outcome.name
            )
            left += percents
        labels = [chart_label(f"{agent}, seat {tally['seat']}") for agent, tally in bars]
        axes.set_yticks(range(len(bars)), labels)
        opponent = chart_label(evaluations[0]["opponent"])
        axes.set(xlabel=f"% of games against {opponent}", xlim=(0, 100))
        axes.invert_yaxis()
        figure.legend(loc="outside right center")


def _points_tell_all(returns: Array) -> bool:
    """Return whether wins, draws and losses say as much as these returns, `(games, players)`.

    Every return must be 1, 0 or -1, and the games with no single winner must all give one return.
    That fails if partners share a win: it counts as a draw for every seat, so points never move.
    """
    returns = returns.round(9)
    if not np.isin(returns, (WIN, DRAW, LOSS)).all():
        return False
    is_highest = returns == returns.max(1, keepdims=True)
    is_drawn = is_highest.sum(1) > 1
    return len(np.unique(returns[is_drawn])) <= 1


def _rate_cell(figures: Figures, key: str) -> str:
    interval = figures[f"{key}_interval"]
    if interval is None:
        return f"{figures[key]:.1%}"
    low, high = interval
    return f"{figures[key]:.1%} ({100 * low:.1f}-{100 * high:.1f})"

"""What evaluation measures in each family."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from grid_envs.core.turns import NOBODY
from grid_envs.game2048.agents import solver
from grid_envs.game2048.agents.perfect import Perfect2048Agent, solution
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.options import Options2048
from grid_envs.inarow.agents.perfect import move_values
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.options import MAX_PERFECT_CELLS, InARowOptions
from grid_envs.support.arrays import Array, Bools, Ints
from grid_envs.support.intervals import mean_with_interval, rate_with_interval


class Judge(ABC):
    """Follows batches of games. On a `solved` board it also grades every move."""

    def __init__(self, solved: bool) -> None:
        self.solved = solved
        self._moves = self._mistakes = 0
        self._endings: list[Array] = []

    def begin(self, engine: Any) -> None:  # noqa: B027 (optional)
        """Called on a batch's starting positions."""

    def watch(self, engine: Any, games: Ints, actions: Ints) -> None:
        if self.solved:
            best = self._best_moves(engine, games)
            self._moves += len(games)
            self._mistakes += int((~best[np.arange(len(games)), actions]).sum())

    def end(self, engine: Any) -> None:
        self._endings.append(self._ending(engine))

    def figures(self) -> dict[str, Any]:
        figures = self._figures(*np.concatenate(self._endings, axis=1))
        if self.solved:
            figures["share_of_moves_losing_value"] = self._mistakes / self._moves
        return figures

    @abstractmethod
    def trace(self, engine: Any) -> Array:
        """A row of integers per game that, with the agent's actions, tells games apart."""

    @abstractmethod
    def _best_moves(self, engine: Any, games: Ints) -> Bools: ...

    @abstractmethod
    def _ending(self, engine: Any) -> Array:
        """Rows of results, a column per game. `_figures` gets the rows."""

    @abstractmethod
    def _figures(self, *rows: Array) -> dict[str, Any]: ...


class Judge2048(Judge):
    def __init__(self, options: Options2048, optimum: bool) -> None:
        super().__init__(optimum and options.cells <= solver.MAX_CELLS and not options.undo)
        self._options = options
        self._perfect = Perfect2048Agent()

    def trace(self, engine: Engine2048) -> Array:
        return np.column_stack([engine.batch.boards, engine.batch.scores])

    def _best_moves(self, engine: Engine2048, games: Ints) -> Bools:
        return self._perfect.best_moves(engine, games)

    def _ending(self, engine: Engine2048) -> Array:
        tops = engine.batch.tops
        return np.stack([engine.batch.scores, tops, tops >= engine.rules["goal"]])

    def _figures(self, *rows: Array) -> dict[str, Any]:
        scores, tops, won = rows
        figures = mean_with_interval("mean_score", scores) | rate_with_interval("win_rate", won)
        figures["median_score"], figures["max_score"] = float(np.median(scores)), int(scores.max())
        reached = range(tops.min(), tops.max() + 1)
        figures["tile_rates"] = {str(2**top): float((tops >= top).mean()) for top in reached}
        if self.solved:
            best = solution(self._options).value
            got = figures["mean_score" if self._options.target is None else "win_rate"]
            figures |= {"optimum": best, "share_of_optimum": got / best if best else 1.0}
        return figures


class InARowJudge(Judge):
    def __init__(self, options: InARowOptions, optimum: bool) -> None:
        super().__init__(optimum and options.players == 2 and options.cells <= MAX_PERFECT_CELLS)
        self._due: Array = np.zeros(0, np.int64)  # What best play would secure in each game.

    def begin(self, engine: InARowEngine) -> None:
        games = np.arange(engine.count)
        self._due = move_values(engine, games).max(1) if self.solved else np.zeros_like(games)

    def trace(self, engine: InARowEngine) -> Array:
        batch = engine.batch
        played = np.arange(batch.moves.shape[1]) < batch.counts[:, None]
        return np.column_stack([batch.seats, np.where(played, batch.moves, NOBODY)])

    def _best_moves(self, engine: InARowEngine, games: Ints) -> Bools:
        values = move_values(engine, games)
        return np.asarray(values == values.max(1, keepdims=True))

    def _ending(self, engine: InARowEngine) -> Array:
        seats, winners = engine.batch.seats, engine.batch.winners
        outcomes = np.where(winners == NOBODY, 0, np.where(winners == seats, 1, -1))
        return np.stack([seats, outcomes, self._due])

    def _figures(self, *rows: Array) -> dict[str, Any]:
        seats, outcomes, due = rows
        figures = _tally(outcomes)
        figures["seats"] = [
            {"seat": seat, "episodes": int((seats == seat).sum())} | _tally(outcomes[seats == seat])
            for seat in np.unique(seats).tolist()
        ]
        if self.solved:
            figures["share_of_optimum"] = float((outcomes >= due).mean())
        return figures


def judge_for(options: Any, optimum: bool) -> Judge:
    return (Judge2048 if isinstance(options, Options2048) else InARowJudge)(options, optimum)


def _tally(outcomes: Array) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    for many, one, outcome in (("wins", "win", 1), ("draws", "draw", 0), ("losses", "loss", -1)):
        figures[many] = int((outcomes == outcome).sum())
        figures |= rate_with_interval(f"{one}_rate", outcomes == outcome)
    return figures

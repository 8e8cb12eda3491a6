"""What evaluation measures in a family's games, and how it shows the figures."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

import numpy as np

from grid_envs.core.engine import Engine
from grid_envs.core.options import Options
from grid_envs.registry import preset
from grid_envs.support.arrays import Array, Bools, Ints
from grid_envs.support.console import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EngineT = TypeVar("EngineT", bound=Engine[Any])

Columns = dict[str, Array]
"""Arrays by name, each with an entry per game."""

Figures = Mapping[str, Any]
"""An evaluation, as its JSON holds it."""


class Judge(ABC, Generic[EngineT]):
    """Follows batches of games. With `optimum`, it grades every move if the game is solved."""

    LISTED: ClassVar[tuple[str, ...]]  # The results that `Evaluation.games` shows.
    VARIETY: ClassVar[str] = ""  # How to get more distinct games, if there is a way.

    def __init__(self, options: Options[Any], optimum: bool) -> None:
        self.solved = optimum and self.can_solve(options)

    @staticmethod
    def can_solve(options: Options[Any]) -> bool:
        """Whether the game is small enough for `best_moves`."""
        return False

    @staticmethod
    def quick_settings(options: Options[Any]) -> dict[str, Any]:
        """Arguments for `evaluate` that keep it to a minute or so."""
        return {}

    def begin(self, engine: EngineT) -> None:
        """Look at a batch's starting positions."""

    def best_moves(self, engine: EngineT, games: Ints) -> Bools:
        """Which actions lose no value, `(games, actions)`."""
        raise NotImplementedError

    def trace(self, engine: EngineT) -> Array:
        """A row of integers per game that, with the agent's actions, tells games apart."""
        return np.column_stack([engine.seats(), engine.boards().reshape(engine.count, -1)])

    @abstractmethod
    def results(self, engine: EngineT, forfeited: Bools) -> Columns:
        """How each game of a batch ended. Its `"merit"` ranks it: more is better for the agent."""

    @abstractmethod
    def figures(self, results: Columns) -> dict[str, Any]:
        """Sum up the results of all games, in values that JSON holds.

        Games with the same `"key"` are repeats, which an interval must not count as evidence.
        """

    @staticmethod
    @abstractmethod
    def cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        """One evaluation's column of a table, by row label. `beside` holds all of the table's."""

    @staticmethod
    def plot(figure: "Figure", evaluations: Sequence[Figures]) -> None:
        """Draw a chart that compares evaluations."""
        raise ValueError(f"{evaluations[0]['env_id']} offers no chart: leave out --plot")


def chart_label(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return printable(text).replace("$", r"\$")


def judge_class(env_id: str, alone: bool) -> type[Judge[Any]]:
    """The judge of an ID's games. `alone` says that they have one player."""
    found: type[Judge[Any]] = preset(env_id).family.load("score_judge" if alone else "judge")
    return found

"""What evaluation measures in a family's games, and how it shows the figures."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.batch.episode import IDLE
from grid_envs.core.envs.factory import make_engine
from grid_envs.core.players.agent import RandomAgent
from grid_envs.core.rules.options import Options
from grid_envs.registry import preset
from grid_envs.support.arrays import Array, Bools, Ints
from grid_envs.support.console import printable
from grid_envs.support.intervals import Sampling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EngineT = TypeVar("EngineT", bound=Engine[Any])

Columns = dict[str, Array]
"""Arrays by name, each with an entry per game."""

Figures = Mapping[str, Any]
"""An evaluation, as its JSON holds it."""


MOST_QUICK_STEPS = 10_000
"""Where a run's evaluations stop a game that may never end."""

_SHORT_GAME = 1000  # In moves.
_RANDOM_GAMES = 256


class RandomGames(NamedTuple):
    """What seeded random play shows of the rules. No agent and no user's seed changes it."""

    lengths: Ints  # In moves of all seats. A game is stopped once it is no longer a short one.
    returns: Array  # What the rules paid each seat in each game that ended, in one row.


class Metrics(ABC, Generic[EngineT]):
    """Follows batches of games. With `optimum`, it grades every move if the game is solved."""

    LISTED: ClassVar[tuple[str, ...]]  # The results that `Evaluation.games` shows.

    def __init__(self, options: Options[Any], optimum: bool) -> None:
        self.options = options
        self.solved = optimum and self.can_solve(options)

    @staticmethod
    def can_solve(options: Options[Any]) -> bool:
        """Whether the game is small enough for `best_moves`."""
        return False

    @staticmethod
    def ends_within(options: Options[Any]) -> int | None:
        """The most steps that a game can have, if the rules end it soon whoever plays."""
        longest: int | None = options.game.longest()
        return longest if longest and longest <= _SHORT_GAME else None

    @staticmethod
    def quick_settings(options: Options[Any]) -> dict[str, Any]:
        """Arguments for `evaluate` that keep it to a minute or so."""
        return {} if Metrics.ends_within(options) else {"max_steps": MOST_QUICK_STEPS}

    @functools.cached_property
    def random_games(self) -> RandomGames:
        game = self.options.changed(opponent=None, seat="random", opening=0, starts=None)
        engine: Any = make_engine(game, _RANDOM_GAMES)
        report = engine.new_report()
        engine.reset_each(report, list(range(_RANDOM_GAMES)), [])
        agent = RandomAgent(seed=0)
        lengths = np.zeros(engine.count, np.int64)
        for _ in range(_SHORT_GAME):
            playing = engine.every_game[~engine.over()]
            if not len(playing):
                break
            commands = np.full(engine.count, IDLE, np.int64)
            commands[playing] = agent.choose(engine, playing, agent.sample_seeds(len(playing)))
            engine.step(commands, report)
            lengths[playing] += 1
        return RandomGames(lengths, self.returns(engine)[engine.episodes.terminated].ravel())

    @property
    @abstractmethod
    def measure(self) -> str:
        """The key of the figure that best tells how well an agent plays this game."""

    @abstractmethod
    def returns(self, engine: EngineT) -> Array:
        """What the rules have paid each seat, `(games, players)`."""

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
    def figures(self, results: Columns, sampling: Sampling) -> dict[str, Any]:
        """Sum up the results of all games, in values that JSON holds."""

    @staticmethod
    @abstractmethod
    def cells(figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        """One evaluation's column of a table, by row label. `beside` holds all of the table's."""

    @staticmethod
    def plot(figure: "Figure", evaluations: Sequence[Figures]) -> None:
        """Draw a chart that compares evaluations."""
        raise ValueError(f"{evaluations[0]['env_id']} offers no chart: leave out --plot")


def mean_cell(mean: float, interval: Sequence[float] | None) -> str:
    """A mean and its interval, for a table."""
    digits = 0 if abs(mean) >= 1000 else 1 if abs(mean) >= 10 else 3

    def written(number: float) -> str:
        return f"{number:z,.{digits}f}"

    if interval is None:
        return written(mean)
    low, high = interval
    if written(high - mean) == written(mean - low):
        return f"{written(mean)} ± {written(high - mean)}"
    return f"{written(mean)} ({written(low)} to {written(high)})"


def chart_label(text: str) -> str:
    """Keep Matplotlib from reading a name as mathematics."""
    return printable(text).replace("$", r"\$")


def metrics_class(env_id: str, alone: bool) -> type[Metrics[Any]]:
    """The judge of an ID's games. `alone` says that they have one player."""
    found: type[Metrics[Any]] = preset(env_id).family.load("score_metrics" if alone else "metrics")
    return found

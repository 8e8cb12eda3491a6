"""What evaluation measures in a family's games, and how it shows the figures."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, TypeVar, cast

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.batch.episode import IDLE
from grid_envs.core.envs.factory import make_engine
from grid_envs.core.players.agent import RandomAgent
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.registry import Component, preset
from grid_envs.support.arrays import Array, Bools, Ints
from grid_envs.support.console import printable
from grid_envs.support.intervals import Sampling

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GameT = TypeVar("GameT", bound=Game)
EngineT = TypeVar("EngineT", bound=Engine[Game])

Columns = dict[str, Array]
"""Arrays by name, each with an entry for each game."""

Figures = Mapping[str, Any]
"""An evaluation, as its JSON holds it."""

RESULT = "merit"
"""The column with the agent's result: its score, or else a win, draw or loss. Higher is better.

Pickled evaluations hold this key.
"""

MAX_QUICK_STEPS = 10_000
"""The step at which a run's evaluations stop a game that may never end."""

_SHORT_GAME_MOVES = 1000
_RANDOM_GAME_COUNT = 256


class RandomGames(NamedTuple):
    """What seeded random play shows of the rules. No agent and no user's seed changes it."""

    lengths: Ints  # In moves of all seats. A game is stopped after `_SHORT_GAME_MOVES`.
    returns: Array  # The return of each seat in each game that ended, flattened.


class Metrics(ABC, Generic[GameT, EngineT]):
    """Measures batches of games of one family, and turns their results into figures.

    :param optimum: Compare every move with perfect play, if the game is small enough to solve.
    :ivar solved: Whether that comparison is made.
    """

    LISTED: ClassVar[tuple[str, ...]]  # The columns that `Evaluation.games` shows.

    def __init__(self, options: Options[GameT], optimum: bool) -> None:
        self.options = options
        self.solved = optimum and self.can_solve(options)

    @classmethod
    def can_solve(cls, options: Options[GameT]) -> bool:
        """Return whether the game is small enough for `best_moves`."""
        return False

    @classmethod
    def ends_within(cls, options: Options[GameT]) -> int | None:
        """Return the most steps that a game can have, if the rules end it soon whoever plays."""
        longest = options.game.longest()
        return longest if longest and longest <= _SHORT_GAME_MOVES else None

    @classmethod
    def quick_settings(cls, options: Options[GameT]) -> dict[str, object]:
        """Return arguments for `evaluate` that keep it to a minute or so."""
        return {} if cls.ends_within(options) else {"max_steps": MAX_QUICK_STEPS}

    @functools.cached_property
    def random_games(self) -> RandomGames:
        game = self.options.changed(opponent=None, seat="random", opening=0, starts=None)
        engine = cast(EngineT, make_engine(game, _RANDOM_GAME_COUNT))
        report = engine.new_report()
        engine.reset_each(report, list(range(_RANDOM_GAME_COUNT)), [])
        agent = RandomAgent(seed=0)
        lengths = np.zeros(engine.count, np.int64)
        for _ in range(_SHORT_GAME_MOVES):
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
        """Return the sum of the rules' own rewards for each seat so far, `(games, players)`."""

    def begin(self, engine: EngineT) -> None:
        """Look at a batch's starting positions, before the agent's first move."""

    def best_moves(self, engine: EngineT, games: Ints) -> Bools:
        """Return which actions lose no value under perfect play, `(games, actions)`."""
        raise NotImplementedError

    def final_positions(self, engine: EngineT) -> Array:
        """Return each game's seat and final board, which are hashed to count distinct games."""
        return np.column_stack([engine.seats(), engine.boards().reshape(engine.count, -1)])

    @abstractmethod
    def results(self, engine: EngineT, forfeited: Bools) -> Columns:
        """Return how each game of a batch ended. The columns include `RESULT` and `LISTED`."""

    @abstractmethod
    def figures(self, results: Columns, sampling: Sampling) -> dict[str, object]:
        """Sum up the results of all games, in values that JSON can hold."""

    @classmethod
    @abstractmethod
    def cells(cls, figures: Figures, beside: Sequence[Figures]) -> dict[str, str]:
        """Return one evaluation's column of a table, by row label.

        :param beside: All evaluations in the table, so that their columns have the same rows.
        """

    @classmethod
    def plot(cls, figure: "Figure", evaluations: Sequence[Figures]) -> None:
        """Render a chart that compares evaluations."""
        raise ValueError(f"{evaluations[0]['env_id']} offers no chart: leave out --plot")


GameMetrics = Metrics[Game, Engine[Game]]
"""A family's metrics, as code that serves every family sees them."""


def metrics_class(env_id: str, alone: bool) -> type[GameMetrics]:
    """Return the metrics of an ID's games. `alone` says that the games have one player."""
    component: Component = "score_metrics" if alone else "outcome_metrics"
    found: type[GameMetrics] = preset(env_id).family.load(component)
    return found


def mean_cell(mean: float, interval: Sequence[float] | None) -> str:
    """Format a mean and its interval for a table, with ± if the interval looks symmetric."""
    decimals = _decimals_for(mean)

    def formatted(number: float) -> str:
        return f"{number:z,.{decimals}f}"

    if interval is None:
        return formatted(mean)
    low, high = interval
    if formatted(high - mean) == formatted(mean - low):
        return f"{formatted(mean)} ± {formatted(high - mean)}"
    return f"{formatted(mean)} ({formatted(low)} to {formatted(high)})"


def _decimals_for(mean: float) -> int:
    if abs(mean) >= 1000:
        return 0
    return 1 if abs(mean) >= 10 else 3


def chart_label(text: str) -> str:
    """Escape a name, so that Matplotlib doesn't read it as mathematics."""
    return printable(text).replace("$", r"\$")

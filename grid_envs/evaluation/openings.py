"""The random openings with which tournaments and curves vary a game that has no chance."""

from collections.abc import Mapping
from typing import Self

import numpy as np

from grid_envs.core.envs.factory import make_engine
from grid_envs.core.family_components.metrics import GameMetrics
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import pick_each
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.registry import preset

# Openings are long enough once the trial seeds give this many distinct ones.
_TRIAL_SEEDS = list(range(200))
_ENOUGH_DISTINCT = 100

_MAX_LENGTH = 8
_MAX_SHARE_OF_A_GAME = 1 / 3  # The agents must be left to decide the game.


class Openings:
    """Openings of `length` moves. None ends its game, and on a solved board each move is best."""

    def __init__(self, options: Options[Game], metrics: GameMetrics, length: int) -> None:
        self.length = length
        self._metrics = metrics
        self._is_solved = metrics.can_solve(options)
        # This refuses a length that the game doesn't allow, on a solved board too.
        self._options = options.changed(opening=length, opponent=None, seat="random")
        if self._is_solved:  # `sample` then plays the moves itself.
            self._options = self._options.changed(opening=0)

    @classmethod
    def by_default(
        cls, env_id: str, given: Mapping[str, object], options: Options[Game], metrics: GameMetrics
    ) -> Self | None:
        """Return the shortest openings that vary a game well, or None if it takes or needs none.

        :param given: The options that the user passed.
        """
        is_chosen = "opening" in {*given, *preset(env_id).options, *options.game.DEFAULTS}
        if is_chosen or options.starts or options.game.chance_count():
            return None
        typical_length = np.median(metrics.random_games.lengths)
        longest = min(int(_MAX_SHARE_OF_A_GAME * typical_length), _MAX_LENGTH)
        openings = None
        for length in range(1, longest + 1):
            try:
                openings = cls(options, metrics, length)
            except ValueError:  # The game refuses so long an opening.
                break
            distinct = {tuple(moves) for moves in openings.sample(_TRIAL_SEEDS)}
            if len(distinct) >= _ENOUGH_DISTINCT:
                break
        return openings

    def sample(self, seeds: list[int]) -> list[list[int]]:
        """Return the moves of each seed's opening."""
        engine = make_engine(self._options, len(seeds))
        assert isinstance(engine, TurnEngine)  # Every game that has no chance is played by one.
        report = engine.new_report()
        engine.reset_each(report, seeds, [])
        if self._is_solved:
            for _ in range(self.length):
                actions = np.empty(engine.count, np.int64)
                best_moves = self._metrics.best_moves(engine, engine.every_game)
                pick_each(best_moves.astype(np.int8), engine.rng_states, actions)
                engine.step(actions, report)
        return [engine.moves(game) for game in range(engine.count)]

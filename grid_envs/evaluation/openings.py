"""The random openings with which tournaments and curves vary a game that has no chance."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from grid_envs.core.defaults.metrics import Metrics
from grid_envs.core.envs.factory import make_engine
from grid_envs.core.rules.options import Options
from grid_envs.core.rules.prng import pick_each
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.registry import preset

_TRIAL_SEEDS = list(range(200))
_VARIED = 100  # So many of the trial's openings are distinct, once they are long enough.
_LONGEST = 8
_SHARE_OF_A_GAME = 1 / 3  # At most, so that the agents are left to decide it.


class Openings:
    """Openings of `length` moves. None ends its game, and on a solved board each move is best."""

    def __init__(self, game: Options[Any], metrics: Metrics[Any], length: int) -> None:
        self.length = length
        self._metrics = metrics
        self._is_solved = metrics.can_solve(game)
        dealt = game.changed(opening=length, opponent=None, seat="random")
        self._game = dealt.changed(opening=0) if self._is_solved else dealt

    @classmethod
    def by_default(
        cls, env_id: str, given: Mapping[str, Any], game: Options[Any], metrics: Metrics[Any]
    ) -> Self | None:
        """The shortest openings that vary a game well, or None if it takes or needs none."""
        is_chosen = "opening" in {*given, *preset(env_id).options, *game.game.DEFAULTS}
        if is_chosen or game.starts or game.game.chance_count():
            return None
        room = int(_SHARE_OF_A_GAME * np.median(metrics.random_games.lengths))
        openings = None
        for length in range(1, min(room, _LONGEST) + 1):
            try:
                openings = cls(game, metrics, length)
            except ValueError:  # The game refuses so long an opening.
                break
            if len(set(map(tuple, openings.draw(_TRIAL_SEEDS)))) >= _VARIED:
                break
        return openings

    def draw(self, seeds: list[int]) -> list[list[int]]:
        """The moves of each seed's opening."""
        engine = make_engine(self._game, len(seeds))
        assert isinstance(engine, TurnEngine)  # Every game that has no chance is played by one.
        report = engine.new_report()
        engine.reset_each(report, seeds, [])
        for _ in range(self.length if self._is_solved else 0):
            actions = np.empty(engine.count, np.int64)
            best = self._metrics.best_moves(engine, engine.every_game)
            pick_each(best.astype(np.int8), engine.rng_states, actions)
            engine.step(actions, report)
        return [engine.moves(game) for game in range(engine.count)]

"""Whether nothing at all is random in a match, so that its result is exact.

Games that all went alike don't show that, since a rare event may have stayed away. So the rules
and every player must be known to draw nothing. A user's function or network declares nothing, and
is watched instead.
"""

import gc
import pickle
import random
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from grid_envs.core.players.agent import CallableAgent
from grid_envs.core.rules.options import Options
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.support.arrays import Ints, Words


class ChanceWatch:
    """Make it before the games, and ask it after them."""

    def __init__(self, game: Options[Any], players: Iterable[object]) -> None:
        players = list(players)
        is_dealt = bool(game.opening or game.game.chance_count())
        self._may_be_exact = not is_dealt and all(map(_ignores_its_seeds, players))
        self._has_functions = any(isinstance(player, CallableAgent) for player in players)
        self._generators = _live_generators() if self._may_be_exact else []
        self._states = self._read_states()

    def is_exact(self, setups: Ints, keys: Words) -> bool:
        """Games with equal `setups` had the same start and seats, and with equal `keys`, moves."""
        if not self._may_be_exact or self._read_states() != self._states:
            return False
        # A function may also count its calls, or seed a new generator for each.
        _, firsts, groups, sizes = np.unique(setups, True, True, True)
        is_tried = sizes.min() > 1 or not self._has_functions
        return bool(is_tried and (keys == keys[firsts][groups]).all())

    def _read_states(self) -> bytes:
        return pickle.dumps([_state(generator) for generator in self._generators])


def _ignores_its_seeds(player: object) -> bool:
    """The named agents all draw from theirs, if only to break ties."""
    if isinstance(player, EvaluatorAgent):
        return player.deterministic
    return isinstance(player, CallableAgent)


def _live_generators() -> list[Any]:
    """Every random generator of Python and NumPy in this process, and PyTorch's global one."""
    kinds = (random.Random, np.random.BitGenerator)
    found = [
        each
        for each in gc.get_objects()
        if issubclass(type(each), kinds) and not isinstance(each, random.SystemRandom)
    ]
    if "torch" in sys.modules:
        found.append(sys.modules["torch"].default_generator)
    return found


def _state(generator: Any) -> object:
    if isinstance(generator, random.Random):
        return generator.getstate()
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    return generator.get_state().numpy().tobytes()

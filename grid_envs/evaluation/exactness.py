"""Whether nothing at all is random in a match, so that its result is exact.

Games that all went alike don't show that, since a rare event may not have come up. So the rules and
every player must be known to use no randomness. A user's function or network declares nothing, so
the process's random generators are watched instead.
"""

import gc
import os
import pickle
import random
import sys
import tempfile
from collections.abc import Iterable

import numpy as np

from grid_envs.core.players.agent import CallableAgent
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.support.arrays import Ints, Words

_Generator = random.Random | np.random.BitGenerator


class ChanceWatch:
    """Notices any use of randomness in a match. Make it before the games, and ask it after them."""

    def __init__(self, options: Options[Game], players: Iterable[object]) -> None:
        players = list(players)
        has_chance = bool(options.opening or options.game.chance_count())
        self._may_be_exact = not has_chance and all(map(_ignores_its_seeds, players))
        self._has_functions = any(isinstance(player, CallableAgent) for player in players)
        self._generators = _watched_generators() if self._may_be_exact else []
        # PyTorch is never imported for this. If a player imports it later, it isn't watched.
        self._watches_torch = self._may_be_exact and "torch" in sys.modules
        self._rng_states_before = self._rng_states()

    def is_exact(self, setups: Ints, hashes: Words) -> bool:
        """Return whether the match would always go as it did.

        :param setups: For each game, a number that stands for its start and its seats.
        :param hashes: For each game, a hash of its moves.
        """
        if not self._may_be_exact or self._rng_states() != self._rng_states_before:
            return False
        _, first_games, setup_of_game, counts = np.unique(
            setups, return_index=True, return_inverse=True, return_counts=True
        )
        # A function may count its calls, or seed a new generator for each. Only a repeat shows it.
        if self._has_functions and counts.min() < 2:
            return False
        first_hashes = hashes[first_games]
        return bool((hashes == first_hashes[setup_of_game]).all())

    def _rng_states(self) -> list[bytes]:
        states = [_state(generator) for generator in self._generators]
        if self._watches_torch:
            states.append(sys.modules["torch"].default_generator.get_state().numpy().tobytes())
        return states


def _ignores_its_seeds(player: object) -> bool:
    """Every agent that plays by no model or function uses its seeds, if only to break ties."""
    if isinstance(player, EvaluatorAgent):
        return player.deterministic
    return isinstance(player, CallableAgent)


def _watched_generators() -> list[_Generator]:
    """Return every generator but that of `tempfile`, which advances when a kernel is cached."""
    generators = _live_generators()
    states = [_state(generator) for generator in generators]
    tempfile.mktemp(dir=os.curdir)  # This makes up a name, and creates nothing.
    return [
        generator
        for generator, before in zip(generators, states, strict=True)
        if _state(generator) == before
    ]


def _state(generator: _Generator) -> bytes:
    if isinstance(generator, random.Random):
        return pickle.dumps(generator.getstate())
    return pickle.dumps(generator.state)


def _live_generators() -> list[_Generator]:
    """Return every random generator of Python and NumPy in this process that has a state."""
    # `gc.get_objects` leaves out all that existed at a call of `gc.freeze`, such as these two.
    module_level = [random.random.__self__, np.random.get_bit_generator()]  # type: ignore[attr-defined]
    return [
        candidate
        for candidate in module_level + gc.get_objects()
        # `isinstance` would ask a proxy object for its `__class__`, which may run any code.
        if issubclass(type(candidate), _Generator)
        and not isinstance(candidate, random.SystemRandom)
    ]

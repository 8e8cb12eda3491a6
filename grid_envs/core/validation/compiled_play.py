"""Replaying a game that was played as plain Python, to see that the compiled rules agree."""

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.core.rules.game import CHANCE, OVER, Game
from grid_envs.core.rules.position import ENDED, PHASE, TO_RESOLVE, TURN
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.guarded_game import rules_error
from grid_envs.core.validation.plain_play import Transition
from grid_envs.core.validation.random_games import apply_choices, choice_weights
from grid_envs.support.arrays import Array, Bytes

_FAULT = (
    "gives another answer when compiled. Either it depends on more than its arguments, "
    "such as random numbers, or a sum overflows: NumPy keeps int8 narrow, unlike Numba"
)


def compare_compiled(rulebook: Rulebook[Game], episode: list[Transition]) -> None:
    """Play an episode again, and raise `RulesError` where a compiled method answers otherwise."""
    players = rulebook.game.players
    moves: list[int] = []

    def require_alike(method: str, compiled: Array, plain: ArrayLike) -> None:
        if not _are_alike(compiled, plain):
            raise rules_error(rulebook.game, method, _FAULT, moves)

    positions = rulebook.first[None]  # A batch of one.
    for weights, views, choice, result in episode:
        is_chance = views is None
        compiled_weights = choice_weights(rulebook, positions, is_chance)[0]
        require_alike("odds" if is_chance else "legal", compiled_weights, weights)
        if views is not None:
            observations = rulebook.observe(positions.repeat(players, 0), np.arange(players))
            require_alike("observe", observations, views.observations)
            require_alike("SHAPING", rulebook.potentials(positions)[0], views.potentials)
            moves.append(choice)

        positions, rewards = apply_choices(rulebook, positions, np.array([choice]), is_chance)
        method = "resolve" if is_chance else "play"
        require_alike(method, rulebook.fields(positions)[0]["board"], result.board)
        require_alike(method, rewards[0], result.rewards)
        require_alike(method, np.array(_next_turn(positions[0])), result.next_turn)


def _are_alike(compiled: Array, plain: ArrayLike) -> bool:
    if compiled.dtype.kind == "f":
        return np.allclose(compiled, plain, atol=1e-6)
    return np.array_equal(compiled, plain)


def _next_turn(position: Bytes) -> int:
    """What `play` or `resolve` returned on the way to a position."""
    if position[PHASE] == ENDED:
        return OVER
    if position[PHASE] == TO_RESOLVE:
        return CHANCE
    return int(position[TURN])

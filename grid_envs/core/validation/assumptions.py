"""Tests of what the simulator and the search assume about a user's game.

Any other fault in the rules only ends a test. The simulator reports such a fault when it meets it.
"""

import functools
from contextlib import suppress

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.core.rules.game import NO_MOVE, Game
from grid_envs.core.rules.position import NOBODY, TURN, WINNER, suggest
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.random_games import (
    FrozenRules,
    Ply,
    apply_choices,
    choice_weights,
    frozen_rules_of,
    is_built_in,
    random_plies,
)
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Bytes, Ints, Struct

_GAMES = 32
_MAX_MOVES = 200
_MAX_SUCCESSORS = 2048  # How many moves are tried in all the positions of one ply.

# What a move does at once for the seat that makes it, from worst to best.
_LOSES = -1
_DECIDES_NOTHING = 0
_WINS = 1


def require_repeatable(game: Game) -> None:
    """Raise `RulesError` if the rules answer the same question in two ways."""
    if is_built_in(game):
        return
    if method := _unrepeatable_method(frozen_rules_of(game)):
        raise RulesError(
            f"{type(game).__name__}.{method} gives different answers for the same board, so it "
            "uses random numbers. Leave chance to the env: return CHANCE, and define odds and "
            "resolve"
        )


@functools.lru_cache(maxsize=64)
def _unrepeatable_method(frozen_rules: FrozenRules) -> str | None:
    """The name of a method that answered otherwise when a ply was made again, if one did."""
    rulebook = frozen_rules.rulebook
    with suppress(RulesError):
        for ply in random_plies(rulebook, _GAMES, _MAX_MOVES):
            if not np.array_equal(choice_weights(rulebook, ply.before, ply.is_chance), ply.weights):
                return "odds"
            after, rewards = apply_choices(rulebook, ply.before, ply.choices, ply.is_chance)
            first = rulebook.fields(ply.after)
            second = rulebook.fields(after)
            positions_differ = any(
                (first[field] != second[field]).any() for field in ("board", "turn", "phase")
            )
            if positions_differ or (rewards != ply.rewards).any():
                return "resolve" if ply.is_chance else "play"
            if (first["legal"] != second["legal"]).any():
                return "legal"
    return None


def forced_move_fault(game: Game) -> str | None:
    """Describe a position where another move beats the game's `forced_move`, if one is found."""
    return None if is_built_in(game) else _forced_move_fault(frozen_rules_of(game))


@functools.lru_cache(maxsize=64)
def _forced_move_fault(frozen_rules: FrozenRules) -> str | None:
    rulebook = frozen_rules.rulebook
    method = rulebook.method("forced_move")
    with suppress(RulesError):
        for ply in random_plies(rulebook, _GAMES, _MAX_MOVES):
            if ply.is_chance:
                continue
            if fault := _better_than_forced(rulebook, method, ply):
                return fault
    return None


def _better_than_forced(rulebook: Rulebook[Game], method: int, ply: Ply) -> str | None:
    """Compare the forced move with every legal move, in the positions before a ply."""
    forced = np.empty(len(ply.before), np.int64)
    with rulebook.naming_faults():
        _fill_forced(rulebook.rules, method, ply.before, forced)
    most_games = max(1, _MAX_SUCCESSORS // rulebook.actions)
    games = np.flatnonzero(forced != NO_MOVE)[:most_games]
    positions = ply.before[games]
    forced = forced[games]

    parents, actions = np.nonzero(ply.weights[games])
    results = _immediate_results(rulebook, positions[parents], actions)
    forced_results = _immediate_results(rulebook, positions, forced)
    better_moves = np.flatnonzero(results > forced_results[parents])
    if not len(better_moves):
        return None
    first = better_moves[0]
    chosen = rulebook.game.action_name(int(forced[parents[first]]))
    better = rulebook.game.action_name(int(actions[first]))
    why = "wins at once" if results[first] == _WINS else "does not lose at once"
    return f"gives {chosen!r} where only another move, such as {better!r}, {why}"


def _immediate_results(rulebook: Rulebook[Game], positions: Bytes, actions: Ints) -> Ints:
    """`_WINS`, `_LOSES` or `_DECIDES_NOTHING`, for a move in each position."""
    after, _ = apply_choices(rulebook, positions, actions, is_chance=False)
    winners = after[:, WINNER]
    results = np.full(len(positions), _LOSES)
    results[winners == NOBODY] = _DECIDES_NOTHING
    results[winners == positions[:, TURN]] = _WINS
    return results


@kernel
def _fill_forced(rules: Struct, method: int, positions: Bytes, actions: Ints) -> None:
    for i in range(len(positions)):
        actions[i] = suggest(rules, method, positions[i], np.uint64(i))

"""Tests of what the simulator and the search take on trust from a user's game.

A fault in the rules only ends a test. The simulator reports it in the position that meets it.
"""

import functools
from contextlib import suppress

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.core.rules import position as at
from grid_envs.core.rules.game import NO_MOVE, Game
from grid_envs.core.rules.rulebook import Rulebook
from grid_envs.core.validation.random_games import (
    Specimen,
    advanced,
    is_built_in,
    random_plies,
    specimen_of,
    weights_of,
)
from grid_envs.errors import RulesError
from grid_envs.support.arrays import Bytes, Ints, Struct

_GAMES = 32
_MOST_MOVES = 200
_MOST_SUCCESSORS = 2048  # Of one ply's positions.


def require_repeatable(game: Game) -> None:
    """Raise `RulesError` if the rules answer the same question in two ways."""
    if not is_built_in(game) and (method := _unrepeatable_method(specimen_of(game))):
        raise RulesError(
            f"{type(game).__name__}.{method} gives different answers for the same board, so it "
            "draws random numbers. Leave chance to the env: return CHANCE, and define odds and "
            "resolve"
        )


@functools.lru_cache(maxsize=64)
def _unrepeatable_method(specimen: Specimen) -> str | None:
    rulebook = specimen.rulebook
    with suppress(RulesError):
        for ply in random_plies(rulebook, _GAMES, _MOST_MOVES):
            if not np.array_equal(weights_of(rulebook, ply.before, ply.is_chance), ply.weights):
                return "odds"
            after, rewards = advanced(rulebook, ply.before, ply.choices, ply.is_chance)
            first = rulebook.fields(ply.after)
            second = rulebook.fields(after)
            parts = ("board", "turn", "phase")
            if (rewards != ply.rewards).any() or any((first[n] != second[n]).any() for n in parts):
                return "resolve" if ply.is_chance else "play"
            if (first["legal"] != second["legal"]).any():
                return "legal"
    return None


def forced_move_fault(game: Game) -> str | None:
    """How another move was seen to beat the game's `forced_move` on the spot, if one was."""
    return None if is_built_in(game) else _forced_move_fault(specimen_of(game))


@functools.lru_cache(maxsize=64)
def _forced_move_fault(specimen: Specimen) -> str | None:
    rulebook = specimen.rulebook
    method = rulebook.method("forced_move")
    with suppress(RulesError):
        for ply in random_plies(rulebook, _GAMES, _MOST_MOVES):
            if ply.is_chance:
                continue
            forced = np.empty(len(ply.before), np.int64)
            with rulebook.naming_faults():
                _fill_forced(rulebook.rules, method, ply.before, forced)
            games = np.flatnonzero(forced != NO_MOVE)[
                : max(1, _MOST_SUCCESSORS // rulebook.actions)
            ]
            parents, actions = np.nonzero(ply.weights[games])
            results = _results(rulebook, ply.before[games][parents], actions)
            of_forced = _results(rulebook, ply.before[games], forced[games])
            if len(beating := np.flatnonzero(results > of_forced[parents])):
                first = beating[0]
                chosen = rulebook.game.action_name(int(forced[games][parents[first]]))
                better = rulebook.game.action_name(int(actions[first]))
                why = "wins at once" if results[first] > 0 else "does not lose at once"
                return f"gives {chosen!r} where only another move, such as {better!r}, {why}"
    return None


def _results(rulebook: Rulebook[Game], positions: Bytes, actions: Ints) -> Ints:
    """1 for a move that wins on the spot, -1 for one that loses, and 0 for any other."""
    winners = advanced(rulebook, positions, actions, is_chance=False)[0][:, at.WINNER]
    return np.where(winners == at.NOBODY, 0, np.where(winners == positions[:, at.TURN], 1, -1))


@kernel
def _fill_forced(rules: Struct, method: int, positions: Bytes, actions: Ints) -> None:
    for i in range(len(positions)):
        actions[i] = at.suggest(rules, method, positions[i], np.uint64(i))

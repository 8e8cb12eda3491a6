"""The agent that looks one move ahead, in any game."""

from typing import Any

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.compiled.memory import copy_bytes
from grid_envs.core.players.agent import Agent
from grid_envs.core.rules import position as at
from grid_envs.core.rules.prng import below, random_bits
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.support.arrays import Bytes, Floats, Ints, Struct, Words

_WIN = 1e12  # More than any game's scores differ by.


class GreedyAgent(Agent):
    """Wins if it can, else gains the most on the others, on average over chance. Ties are drawn."""

    def check(self, engine: TurnEngine[Any]) -> None:
        refuse_if_hidden(engine.game, "greedy")

    def choose(self, engine: TurnEngine[Any], games: Ints, seeds: Words) -> Ints:
        rulebook, actions = engine.rulebook, np.empty(len(games), np.int64)
        trials = np.empty((2, rulebook.width), np.int8)
        scratch = np.empty(rulebook.game.players), np.empty(rulebook.outcomes)
        with rulebook.naming_faults():
            _choose(
                rulebook.rules, engine.positions(games, rulebook), seeds, trials, *scratch, actions
            )
        return actions


@kernel
def _choose(
    rules: Struct,
    positions: Bytes,
    seeds: Words,
    trials: Bytes,
    rewards: Floats,
    odds: Floats,
    actions: Ints,
) -> None:
    for i in range(len(positions)):
        best, ties = -np.inf, 0
        for action in range(rules.actions):
            if at.legal(rules, positions[i])[action]:
                worth = _worth_of(rules, positions[i], action, trials, rewards, odds)
                best, ties = max(best, worth), 1 if worth > best else ties + (worth == best)
                if worth == best and below(random_bits(seeds, i), ties) == 0:
                    actions[i] = action


@inline
def _worth_of(
    rules: Struct, position: Bytes, action: int, trials: Bytes, rewards: Floats, odds: Floats
) -> float:
    moved, resolved, seat = trials[0], trials[1], position[at.TURN]
    copy_bytes(moved.ctypes.data, position.ctypes.data, len(position))
    at.play(rules, moved, action, rewards)
    if moved[at.PHASE] != at.TO_RESOLVE:
        return _lead(rules, moved, seat)
    at.fill_odds(rules, moved, odds)
    mean = 0.0
    for outcome in range(len(odds)):
        if odds[outcome] > 0:
            copy_bytes(resolved.ctypes.data, moved.ctypes.data, len(position))
            at.resolve(rules, resolved, outcome, rewards)
            mean += odds[outcome] * _lead(rules, resolved, seat)
    return mean


@inline
def _lead(rules: Struct, position: Bytes, seat: int) -> float:
    """A seat's score less the mean of the others', and far more or less if the game is decided."""
    scores, winner = at.scores(rules, position), position[at.WINNER]
    lead: float = scores[seat] - (scores.sum() - scores[seat]) / max(rules.players - 1, 1)
    return lead if winner == at.NOBODY else lead + (_WIN if winner == seat else -_WIN)

"""The agent that looks one move ahead, in any game."""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.players.agent import Agent
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.position import (
    NOBODY,
    PHASE,
    TO_RESOLVE,
    TURN,
    WINNER,
    fill_odds,
    legal,
    play,
    resolve,
    scores,
)
from grid_envs.core.rules.prng import below, random_bits
from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.core.validation.hidden import refuse_if_hidden
from grid_envs.planning.dynamics import copy_position
from grid_envs.support.arrays import Bytes, Floats, Ints, Struct, Words

_WIN = 1e12  # More than any game's scores differ by.


class _Scratch(NamedTuple):
    after_move: Bytes
    after_chance: Bytes
    rewards: Floats  # (players,)
    odds: Floats  # (outcomes,)


class GreedyAgent(Agent):
    """Wins if it can, and otherwise takes the largest lead in score, on average over chance.

    Ties are broken at random.
    """

    def check(self, engine: TurnEngine[Game]) -> None:
        refuse_if_hidden(engine.game, "greedy")

    def choose(self, engine: TurnEngine[Game], games: Ints, seeds: Words) -> Ints:
        rulebook = engine.rulebook
        scratch = _Scratch(
            after_move=np.empty(rulebook.width, np.int8),
            after_chance=np.empty(rulebook.width, np.int8),
            rewards=np.empty(rulebook.game.players),
            odds=np.empty(rulebook.outcomes),
        )
        actions = np.empty(len(games), np.int64)
        with rulebook.naming_faults():
            _choose(rulebook.rules, engine.positions(games, rulebook), seeds, scratch, actions)
        return actions


@kernel
def _choose(
    rules: Struct, positions: Bytes, seeds: Words, scratch: _Scratch, actions: Ints
) -> None:
    for i in range(len(positions)):
        best = -np.inf
        ties = 0
        for action in range(rules.actions):
            if not legal(rules, positions[i])[action]:
                continue
            q_value = _q_value(rules, positions[i], action, scratch)
            if q_value > best:
                best = q_value
                ties = 0
            if q_value == best:
                # Reservoir sampling: the latest of n equal moves is taken one time in n.
                ties += 1
                if below(random_bits(seeds, i), ties) == 0:
                    actions[i] = action


@inline
def _q_value(rules: Struct, position: Bytes, action: int, scratch: _Scratch) -> float:
    """The mover's expected `_lead` after a move."""
    seat = position[TURN]
    copy_position(scratch.after_move, position)
    play(rules, scratch.after_move, action, scratch.rewards)
    if scratch.after_move[PHASE] != TO_RESOLVE:
        return _lead(rules, scratch.after_move, seat)
    odds = scratch.odds
    fill_odds(rules, scratch.after_move, odds)
    mean = 0.0
    for outcome in range(len(odds)):
        if odds[outcome] > 0:
            copy_position(scratch.after_chance, scratch.after_move)
            resolve(rules, scratch.after_chance, outcome, scratch.rewards)
            mean += odds[outcome] * _lead(rules, scratch.after_chance, seat)
    return mean


@inline
def _lead(rules: Struct, position: Bytes, seat: int) -> float:
    """A seat's score less the mean of the others', and far more or less if the game is decided."""
    by_seat = scores(rules, position)
    others_mean = (by_seat.sum() - by_seat[seat]) / max(rules.players - 1, 1)
    lead: float = by_seat[seat] - others_mean
    if position[WINNER] == NOBODY:
        return lead
    return lead + _WIN if position[WINNER] == seat else lead - _WIN

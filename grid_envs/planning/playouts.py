"""Judging a search's leaves with no model, by playing each game out.

The moves are random, or mostly those of a guide: one of the game's `OPPONENTS`, which must always
choose a move from the mask that it is given.
"""

import time

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.position import (
    ENDED,
    PHASE,
    TO_RESOLVE,
    TURN,
    draw_outcome,
    fill_odds,
    legal,
    suggest,
)
from grid_envs.core.streams import below, draw, pick
from grid_envs.planning.selection import descend
from grid_envs.planning.steps import advance, copy_position
from grid_envs.planning.tree import Forest, take_in
from grid_envs.support.arrays import Array, Floats

_LONGEST = 2000  # Moves and outcomes. Random play may never end a game.
_SLICE = 2000  # Positions between two looks at the clock and for Ctrl-C.
_WALK = 5  # The positions that a walk down the tree counts as.
_RANDOM_ONE_IN = 10  # How often a playout strays from its guide.
_FAVOURITES = 4


def simulate(forest: Forest, tree: int, simulations: int, positions: float, seconds: float) -> None:
    """Grow one tree until its root is solved, or any of the three budgets is spent."""
    deadline = time.perf_counter() + seconds
    scratch = np.zeros(forest.rules["actions"], np.float32), np.empty_like(forest.paid)
    while visited := _simulate(forest, tree, simulations, int(min(positions, _SLICE)), *scratch):
        positions -= visited
        if time.perf_counter() > deadline:
            break


@kernel
def _simulate(
    forest: Forest, tree: int, simulations: int, positions: int, logits: Array, values: Floats
) -> int:
    """Return how many positions were visited."""
    allow_interrupt()
    root, visited = forest.nodes[tree * forest.capacity], 0
    while visited < positions and root.visits <= simulations and not root.solved:
        at = descend(forest, tree, 0)
        visited += _WALK + judge(forest, at, logits, values)
        take_in(forest, at, legal(forest.rules, forest.positions[at]), logits, values)
    return visited


@kernel
def judge(forest: Forest, at: int, logits: Array, values: Floats) -> int:
    """Do for a node what an evaluator would. Return the length of its playout."""
    if forest.guide:
        _favour(forest, at, logits)
    return _play_out(forest, at, values)


@inline
def _favour(forest: Forest, at: int, logits: Array) -> None:
    """Give the guide's favourite moves logits from 1 up, and the others 0."""
    copy_position(forest.spare, forest.positions[at])
    mask, count = legal(forest.rules, forest.spare), 0
    for action in range(len(mask)):
        logits[action], count = 0, count + mask[action]
    for rank in range(min(count, _FAVOURITES)):
        word = draw(forest.streams, at // forest.capacity)
        action = suggest(forest.rules, forest.guide, forest.spare, word)
        mask[action], logits[action] = 0, _FAVOURITES - rank


@inline
def _play_out(forest: Forest, at: int, values: Floats) -> int:
    """Fill in the rewards of one game from a node, from its seat on. Return the game's length."""
    rules, position, paid, weight = forest.rules, forest.spare, forest.paid, 1.0
    copy_position(position, forest.positions[at])
    first, tree = position[TURN], at // forest.capacity
    for seat in range(rules.players):
        values[seat] = 0.0
    for made in range(_LONGEST):
        if position[PHASE] == ENDED:
            return made
        word = draw(forest.streams, tree)
        if position[PHASE] == TO_RESOLVE:
            fill_odds(rules, position, forest.odds)
            choice = draw_outcome(forest.odds, word)
        elif forest.guide and below(draw(forest.streams, tree), _RANDOM_ONE_IN):
            choice = suggest(rules, forest.guide, position, word)
        else:
            choice = pick(legal(rules, position), word)
        advance(rules, forest.gamma, position, choice, paid)
        for seat in range(rules.players):
            values[seat - first] += weight * paid[seat]
        weight *= 1.0 if position[PHASE] == TO_RESOLVE else forest.discount
    return _LONGEST

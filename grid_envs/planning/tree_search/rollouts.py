"""Judging a search's leaves with no model, by playing each game out.

The moves are random, or mostly those of a guide: one of the game's `OPPONENTS`, which must always
choose a move from the mask that it is given.
"""

import time

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.rules.position import (
    ENDED,
    PHASE,
    TO_RESOLVE,
    fill_odds,
    legal,
    sample_outcome,
    suggest,
)
from grid_envs.core.rules.prng import below, pick, random_bits
from grid_envs.planning.dynamics import copy_position
from grid_envs.planning.tree_search.selection import descend
from grid_envs.planning.tree_search.tree import Forest, earn, take_in

_LONGEST = 2000  # Moves and outcomes. Random play may never end a game.
_SLICE = 2000  # Positions between two looks at the clock and for Ctrl-C.
_WALK = 5  # The positions that a walk down the tree counts as.
_RANDOM_ONE_IN = 10  # How often a playout strays from its guide.
_FAVOURITES = 4


def simulate(
    forest: Forest, tree: int, simulations: int, positions: float, deadline: float
) -> None:
    """Grow one tree until its root is solved, or any of the three budgets is spent."""
    goal = simulations + int(forest.nodes["visits"][tree * forest.capacity])
    while visited := _simulate(forest, tree, goal, int(min(positions, _SLICE))):
        positions = positions - visited if time.perf_counter() < deadline else 0


@kernel
def _simulate(forest: Forest, tree: int, goal: int, positions: int) -> int:
    """Return how many positions were visited."""
    allow_interrupt()
    root, visited = forest.nodes[tree * forest.capacity], 0
    while visited < positions and root.visits < goal and not root.solved:
        at = descend(forest, tree, None)
        visited += _WALK + play_out(forest, at)
        take_in(forest, at)
    return visited


@kernel
def play_out(forest: Forest, at: int) -> int:
    """Give a node its logits, and one game's rewards as its values. Return the game's length."""
    rules, position, tree, discount = forest.rules, forest.spare, at // forest.capacity, 1.0
    forest.priors[at] = 0
    if forest.guide:
        _favour(forest, tree, at)
    copy_position(position, forest.positions[at])
    for made in range(_LONGEST):
        if position[PHASE] == ENDED:
            return made
        word = random_bits(forest.rng_states, tree)
        if position[PHASE] == TO_RESOLVE:
            fill_odds(rules, position, forest.odds)
            choice = sample_outcome(forest.odds, word)
        elif forest.guide and below(random_bits(forest.rng_states, tree), _RANDOM_ONE_IN):
            choice = suggest(rules, forest.guide, position, word)
        else:
            choice = pick(legal(rules, position), word)
        discount = earn(forest, position, choice, discount, forest.totals[at])
    return _LONGEST


@inline
def _favour(forest: Forest, tree: int, at: int) -> None:
    """Give the guide's favourite moves logits from 1 up."""
    copy_position(forest.spare, forest.positions[at])
    mask = legal(forest.rules, forest.spare)
    for rank in range(min(mask.sum(), _FAVOURITES)):
        action = suggest(
            forest.rules, forest.guide, forest.spare, random_bits(forest.rng_states, tree)
        )
        mask[action], forest.priors[at, action] = 0, _FAVOURITES - rank

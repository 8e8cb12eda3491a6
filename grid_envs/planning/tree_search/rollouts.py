"""Evaluating a search's leaves without a model, by one playout (rollout) from each.

A playout's moves are random, or mostly those of a guide. A guide is one of the game's `OPPONENTS`,
and must always choose a move from the mask that it is given.
"""

import time

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, int64, kernel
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
from grid_envs.planning.tree_search.backup import backup
from grid_envs.planning.tree_search.expansion import play_choice
from grid_envs.planning.tree_search.selection import descend
from grid_envs.planning.tree_search.tree import Forest

_MAX_PLAYOUT_LENGTH = 2000  # In moves and outcomes. Random play may never end a game.
_POSITIONS_PER_CALL = 2000  # Between two checks of the clock and for Ctrl-C.
_POSITIONS_PER_DESCENT = 5  # What one descent of the tree costs of the budget of positions.
_RANDOM_ONE_IN = 10  # One move in so many of a guided playout is random.
_GUIDE_MOVES = 4  # The number of the guide's best moves that get a higher prior.


def simulate(
    forest: Forest, tree: int, simulations: int, positions: float, deadline: float
) -> None:
    """Search one tree until its root is solved, or any of the three budgets is spent."""
    max_visits = simulations + int(forest.nodes["visits"][tree * forest.capacity])
    while True:
        visited = _simulate(forest, tree, max_visits, int(min(positions, _POSITIONS_PER_CALL)))
        if visited == 0 or time.perf_counter() >= deadline:
            return
        positions -= visited


@kernel
def _simulate(forest: Forest, tree: int, max_visits: int, positions: int) -> int:
    """Run simulations until they have visited about so many positions, and return how many."""
    allow_interrupt()
    root = forest.nodes[tree * forest.capacity]
    visited = 0
    while visited < positions and root.visits < max_visits and not root.solved:
        leaf = descend(forest, tree, int64(0))  # The root uses PUCT, which ignores the quota.
        visited += _POSITIONS_PER_DESCENT + play_out(forest, leaf)
        backup(forest, leaf)
    return visited


@kernel
def play_out(forest: Forest, leaf: int) -> int:
    """Give a leaf its logits, and one playout's returns as its values. Return the game's length."""
    rules = forest.rules
    tree = leaf // forest.capacity
    forest.priors[leaf] = 0
    if forest.guide:
        _set_guide_logits(forest, tree, leaf)

    position = forest.scratch_position
    copy_position(position, forest.positions[leaf])
    discount = 1.0
    for length in range(_MAX_PLAYOUT_LENGTH):
        if position[PHASE] == ENDED:
            return length
        bits = random_bits(forest.rng_states, tree)
        if position[PHASE] == TO_RESOLVE:
            fill_odds(rules, position, forest.scratch_odds)
            choice = sample_outcome(forest.scratch_odds, bits)
        elif forest.guide and below(random_bits(forest.rng_states, tree), _RANDOM_ONE_IN) != 0:
            choice = suggest(rules, forest.guide, position, bits)
        else:
            choice = pick(legal(rules, position), bits)
        discount = play_choice(forest, position, choice, discount, forest.value_sums[leaf])
    return _MAX_PLAYOUT_LENGTH


@inline
def _set_guide_logits(forest: Forest, tree: int, leaf: int) -> None:
    """Give the guide's best move a logit of `_GUIDE_MOVES`, its next best 1 less, and so on."""
    position = forest.scratch_position
    copy_position(position, forest.positions[leaf])
    mask = legal(forest.rules, position)
    for rank in range(min(mask.sum(), _GUIDE_MOVES)):
        action = suggest(forest.rules, forest.guide, position, random_bits(forest.rng_states, tree))
        forest.priors[leaf, action] = _GUIDE_MOVES - rank
        mask[action] = 0  # The mask is part of `position`, so the guide must choose another move.

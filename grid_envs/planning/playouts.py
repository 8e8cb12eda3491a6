"""Judging a search's leaves with no model, by playing each game out at random."""

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import kernel
from grid_envs.core.position import ENDED, PHASE, TO_RESOLVE, TURN, draw_outcome, fill_odds, legal
from grid_envs.core.streams import draw, pick
from grid_envs.planning.selection import descend
from grid_envs.planning.steps import advance, copy_position
from grid_envs.planning.tree import Forest, take_in
from grid_envs.support.arrays import Array, Floats

_LONGEST = 2000  # Moves and outcomes. Random play may never end a game.
_SLICE = 10_000  # Moves between two looks for Ctrl-C.


def simulate(forest: Forest, tree: int, simulations: int) -> None:
    """Grow one tree until it has had its simulations, or its root is solved."""
    logits = np.zeros(forest.rules["actions"], np.float32)
    _simulate(forest, tree, simulations, logits, np.empty_like(forest.paid))


@kernel
def _simulate(forest: Forest, tree: int, simulations: int, logits: Array, values: Floats) -> None:
    root, moves = forest.nodes[tree * forest.capacity], 0
    while root.visits <= simulations and not root.solved:
        at = descend(forest, tree, 0)
        moves += 1 + play_out(forest, at, values)
        take_in(forest, at, legal(forest.rules, forest.positions[at]), logits, values)
        if moves > _SLICE:
            moves = 0
            allow_interrupt()


@kernel
def play_out(forest: Forest, at: int, values: Floats) -> int:
    """Fill in the rewards of one game from a node, from its seat on. Return the game's length."""
    rules, position, paid, weight = forest.rules, forest.spare, forest.paid, 1.0
    copy_position(position, forest.positions[at])
    first = position[TURN]
    for seat in range(rules.players):
        values[seat] = 0.0
    for made in range(_LONGEST):
        if position[PHASE] == ENDED:
            return made
        word = draw(forest.streams, at // forest.capacity)
        if position[PHASE] == TO_RESOLVE:
            fill_odds(rules, position, forest.odds)
            choice = draw_outcome(forest.odds, word)
        else:
            choice = pick(legal(rules, position), word)
        advance(rules, forest.gamma, position, choice, paid)
        for seat in range(rules.players):
            values[seat - first] += weight * paid[seat]
        weight *= 1.0 if position[PHASE] == TO_RESOLVE else forest.discount
    return _LONGEST

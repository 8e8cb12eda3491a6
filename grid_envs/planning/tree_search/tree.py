"""The nodes of a batch of search trees, and how values and proofs travel up them.

A node is a position in which a seat chooses a move, or an afterstate in which chance chooses an
outcome. Its children are made one at a time, likeliest first, and form a linked list.
"""

import math
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, subroutine
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.position import (
    ENDED,
    PHASE,
    TO_MOVE,
    TO_RESOLVE,
    TURN,
    WINNER,
    ends_game,
    fill_odds,
    legal,
    play,
    suggest,
)
from grid_envs.core.rules.prng import pick, random_bits
from grid_envs.planning.dynamics import advance, copy_position
from grid_envs.support.arrays import Array, Bytes, Floats, Ints, Struct, Words

NONE = -1  # In place of a node, an action or a winner.
CHANCE = -1  # In place of a seat.
ANY_WIN = -1  # In place of a game's `forced_move`: every move is tried for a win on the spot.

_LOWEST_LOGIT = -60.0  # Relative to the highest. It keeps every legal move's prior above 0.
_TIE = 1e-4  # Priors that differ by a smaller share than this differ only by rounding.
_LONGEST_RUN = 1000  # Of forced moves.
SAME_WORTH = 1e-9

NODE = np.dtype(
    [
        ("worth", "f8"),  # The entry of `Forest.worths` for the seat that chose this node.
        ("weight", "f8"),  # What `Forest.totals` is divided by to give the node's mean value.
        ("discount", "f8"),  # For the moves from the parent, forced ones included.
        ("prior", "f4"),  # The probability of `action`, from the evaluator or from chance.
        ("logit", "f4"),  # Its logarithm.
        ("untried_prior", "f4"),
        ("parent", "i8"),
        ("child", "i8"),  # The newest child,
        ("sibling", "i8"),  # and the parent's next older one.
        ("surest", "i8"),  # The solved child that is worth most to the seat that chooses here.
        ("visits", "i8"),
        ("pending", "i4"),  # Walks through here whose leaves are yet to be judged.
        ("action", "i2"),  # The move or outcome that leads here.
        ("untried", "i2"),  # The likeliest one that has no child yet.
        ("seat", "i1"),  # Who chooses here.
        ("winner", "i1"),  # The seat that is proven to win from here.
        ("solved", "?"),  # Whether the value is exact.
    ],
    align=True,
)


class Forest(NamedTuple):
    """All the trees. Tree `t` owns `capacity` nodes from `t * capacity` on, its root first."""

    rules: Struct
    capacity: int
    gamma: float  # Of the shaping.
    discount: float
    trust: float  # At the root: the logits that a unit of worth makes up for, for each visit.
    curiosity: float  # This and the next are as in `Settings`.
    caution: float
    decisive: bool  # Whether only the outcome pays, so that nothing beats a win.
    forced: int  # The game's `forced_move`, or `ANY_WIN`, or 0.
    guide: int | None  # One of the game's `OPPONENTS`, which rivals are expected to resemble.
    sizes: Ints  # (trees,): nodes in use
    rng_states: Words  # (trees,)
    nodes: Array  # (nodes,) of NODE
    positions: Bytes  # (nodes, width)
    priors: Array  # (nodes, choices) float32: 0 for a choice that is illegal or has its child
    rewards: Floats  # (nodes, players): paid on the way from the parent
    totals: Floats  # (nodes, players): the evaluator's value plus the children's weighted worths
    worths: Floats  # (nodes, players): the reward plus the discounted value
    spare: Bytes  # Scratch for a position,
    paid: Floats  # for rewards,
    odds: Floats  # for the odds of all choices,
    ties: Bytes  # and for a mask of them.


# Growing.


@inline
def _new_node(forest: Forest, tree: int, position: Bytes) -> int:
    at = tree * forest.capacity + forest.sizes[tree]
    forest.sizes[tree] += 1
    node = forest.nodes[at]
    node.parent = node.child = node.sibling = node.surest = node.untried = node.winner = NONE
    node.worth, node.weight, node.discount, node.solved = 0.0, 0.0, 1.0, False
    node.visits = node.pending = 0
    copy_position(forest.positions[at], position)
    forest.rewards[at] = forest.totals[at] = forest.worths[at] = 0.0
    return int(at)


@kernel
def plant(forest: Forest, roots: Bytes, forced: Ints) -> None:
    """Give every tree its root, and list the forced move of each."""
    for tree in range(len(roots)):
        _new_node(forest, tree, roots[tree])
        forced[tree] = forced_move(forest, tree, roots[tree])


@inline
def grow(forest: Forest, tree: int, at: int) -> int:
    """Make the leaf that a node's likeliest untried choice leads to, by way of any afterstate."""
    while True:
        at = _branch(forest, tree, at)
        _play_to(forest, tree, at)
        if forest.positions[at, PHASE] != TO_RESOLVE:
            return at
        forest.nodes[at].seat = CHANCE
        fill_odds(forest.rules, forest.positions[at], forest.odds)
        for choice in range(len(forest.odds)):
            forest.priors[at, choice] = forest.odds[choice]
        _find_untried(forest, tree, at)


@inline
def _branch(forest: Forest, tree: int, parent_at: int) -> int:
    at = _new_node(forest, tree, forest.positions[parent_at])
    parent, node = forest.nodes[parent_at], forest.nodes[at]
    node.parent, node.sibling, parent.child = parent_at, parent.child, at
    node.action, node.prior = parent.untried, parent.untried_prior
    node.logit = math.log(node.prior)
    if parent.seat != CHANCE:  # It stands until the node is judged.
        node.worth = mean_value(forest, parent_at)
    forest.priors[parent_at, parent.untried] = 0
    _find_untried(forest, tree, parent_at)
    return at


@inline
def _play_to(forest: Forest, tree: int, at: int) -> None:
    """Make a new node's choice, and the forced moves after it."""
    node, position = forest.nodes[at], forest.positions[at]
    choice = int64(node.action)
    for _ in range(_LONGEST_RUN):
        node.discount = earn(forest, position, choice, node.discount, forest.rewards[at])
        choice = forced_move(forest, tree, position)
        if choice == NO_MOVE:
            break


@inline
def earn(forest: Forest, position: Bytes, choice: int, discount: float, totals: Floats) -> float:
    """Make a choice, add its discounted rewards to `totals`, and return the next one's discount."""
    advance(forest.rules, forest.gamma, position, choice, forest.paid)
    for seat in range(len(totals)):
        totals[seat] += discount * forest.paid[seat]
    return discount if position[PHASE] == TO_RESOLVE else discount * forest.discount


@inline
def forced_move(forest: Forest, tree: int, position: Bytes) -> int:
    """A move that the seat to move is sure to make, or `NO_MOVE`.

    Among three or more seats that is only a winning one. A seat that loses whether or not it
    blocks still chooses who wins.
    """
    if not forest.forced or position[PHASE] != TO_MOVE:
        return NO_MOVE
    if forest.forced == ANY_WIN:
        for action, is_legal in enumerate(legal(forest.rules, position)):
            if is_legal and _wins(forest, position, action):
                return action
        return NO_MOVE
    action = suggest(forest.rules, forest.forced, position, random_bits(forest.rng_states, tree))
    if action == NO_MOVE or forest.rules.players == 2 or _wins(forest, position, action):
        return action
    return NO_MOVE


@inline
def _wins(forest: Forest, position: Bytes, action: int) -> bool:
    copy_position(forest.spare, position)
    if not ends_game(forest.rules, forest.spare, action, forest.paid):
        return False
    copy_position(forest.spare, position)
    play(forest.rules, forest.spare, action, forest.paid)
    return bool(forest.spare[WINNER] == position[TURN])


@inline
def _find_untried(forest: Forest, tree: int, at: int) -> None:
    """Note a node's likeliest choice that has no child. Chance breaks ties."""
    node, priors, highest = forest.nodes[at], forest.priors[at], np.float32(0)
    for choice in range(len(priors)):
        highest = max(highest, priors[choice])
    for choice in range(len(priors)):
        forest.ties[choice] = priors[choice] > highest * np.float32(1 - _TIE)
    node.untried = pick(forest.ties, random_bits(forest.rng_states, tree)) if highest else NONE
    node.untried_prior = highest


@inline
def _soften(priors: Array, mask: Bytes) -> None:
    """Turn logits into the probabilities of the legal actions."""
    highest, total = np.float32(-np.inf), np.float32(0)
    for action in range(len(mask)):
        highest = max(highest, priors[action] if mask[action] else highest)
    for action in range(len(priors)):
        gap = np.maximum(priors[action] - highest, np.float32(_LOWEST_LOGIT))
        priors[action] = math.exp(gap) if action < len(mask) and mask[action] else 0
        total += priors[action]
    if math.isnan(total):
        raise ValueError("the evaluator returned NaN or infinity as the logit of a legal move")
    for action in range(len(mask)):
        priors[action] /= total


@subroutine
def take_in(forest: Forest, at: int) -> None:
    """Back up a leaf. If its game goes on, `priors` holds its logits and `totals` its values."""
    node, position = forest.nodes[at], forest.positions[at]
    node.seat, node.weight = position[TURN], 1.0
    # A proof takes rivals to be flawless, so a search with a guide makes none.
    node.solved = position[PHASE] == ENDED and forest.guide is None
    node.winner = position[WINNER] if forest.decisive and node.solved else NONE
    if position[PHASE] != ENDED:
        _soften(forest.priors[at], legal(forest.rules, position))
        _find_untried(forest, at // forest.capacity, at)
    _back_up(forest, at)


@kernel
def take_in_each(forest: Forest, leaves: Ints) -> None:
    for at in leaves:
        take_in(forest, at)


# Backing up.


@inline
def mean_value(forest: Forest, at: int) -> float:
    """A node's mean value for the seat that chooses in it."""
    node = forest.nodes[at]
    return float(forest.totals[at, node.seat] / node.weight)


@inline
def _value(forest: Forest, at: int, seat: int) -> float:
    """A node's value for any seat: the mean, unless its chooser can make sure of more.

    Solved children get no more visits, so the mean alone would drift to their worse siblings.
    """
    surest = forest.nodes[at].surest
    if surest != NONE and forest.nodes[surest].worth > mean_value(forest, at) + SAME_WORTH:
        return float(forest.worths[surest, seat])
    return float(forest.totals[at, seat] / forest.nodes[at].weight)


@inline
def _share(parent: Struct, node: Struct) -> float:
    """A child's weight in its parent's value: its visits, or under chance its exact odds."""
    if parent.seat == CHANCE:
        return float(node.prior) if node.visits else 0.0
    return float(node.visits)


@inline
def _back_up(forest: Forest, at: int) -> None:
    """Count a visit to a node, and bring the values and proofs above it up to date.

    It stops at a node that an earlier leaf of the same batch has solved.
    """
    node = forest.nodes[at]
    while node.parent != NONE:
        parent_at = node.parent
        parent = forest.nodes[parent_at]
        old_share = _share(parent, node)
        node.visits += 1
        new_share = _share(parent, node)
        for seat in range(forest.totals.shape[1]):
            worth = forest.rewards[at, seat] + node.discount * _value(forest, at, seat)
            change = new_share * worth - old_share * forest.worths[at, seat]
            forest.totals[parent_at, seat] += 0.0 if parent.solved else change
            forest.worths[at, seat] = worth
        if parent.seat != CHANCE:
            node.worth = forest.worths[at, parent.seat]
        if parent.solved:
            return
        parent.weight += new_share - old_share
        if node.solved:
            _take_proof(forest, parent_at, at)
        at, node = parent_at, parent
    node.visits += 1


@inline
def _take_proof(forest: Forest, at: int, solved_at: int) -> None:
    """Note a newly solved child. It solves the node if it wins, or if it was the last one open."""
    node, solved = forest.nodes[at], forest.nodes[solved_at]
    node.solved = node.untried == NONE and _children_are_solved(forest, node)
    if node.seat == CHANCE:  # The mean over all outcomes is exact as it is.
        return
    if node.surest == NONE or solved.worth > forest.nodes[node.surest].worth:
        node.surest = solved_at
    node.solved |= solved.winner == node.seat
    if node.solved:
        _take_best_children(forest, at)


@inline
def _children_are_solved(forest: Forest, node: Struct) -> bool:
    child_at = node.child
    while child_at != NONE and forest.nodes[child_at].solved:
        child_at = forest.nodes[child_at].sibling
    return bool(child_at == NONE)


@inline
def _take_best_children(forest: Forest, at: int) -> None:
    """Give a node the mean worth of the solved children that are best for its chooser.

    With three or more seats, moves that are equal for the chooser may let different seats win.
    Then nobody's win is proven.
    """
    node = forest.nodes[at]
    best = forest.nodes[node.surest].worth
    node.weight = forest.totals[at] = 0.0
    child_at = node.child
    while child_at != NONE:
        child = forest.nodes[child_at]
        if child.solved and child.worth >= best - SAME_WORTH:
            agreed = node.weight == 0 or node.winner == child.winner
            node.winner = child.winner if agreed else NONE
            node.weight += 1.0
            for seat in range(forest.totals.shape[1]):
                forest.totals[at, seat] += forest.worths[child_at, seat]
        child_at = child.sibling

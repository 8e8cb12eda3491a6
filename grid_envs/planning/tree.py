"""The nodes of a batch of search trees, and how values and proofs travel up them.

A node is a position in which a seat chooses a move, or an afterstate in which chance chooses an
outcome. Its children are made one at a time, likeliest first, and form a linked list. Nothing here
knows any game's rules: `searching.py` asks the family for them, a batch of leaves at a time.
"""

import math
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.streams import below, draw
from grid_envs.support.arrays import Array, Bools, Floats, Ints, Struct, Words

NONE = -1  # In place of a node, an action or a winner.
CHANCE = -1  # In place of a seat.

_LOWEST_LOGIT = -60.0  # Relative to the highest. It keeps every legal move's prior above 0.
_TIE = 1e-4  # Priors that differ by a smaller share than this differ only by rounding.
SAME_WORTH = 1e-9

NODE = np.dtype(
    [
        ("worth", "f8"),  # The entry of `Forest.worths` for the seat that chose this node.
        ("weight", "f8"),  # What `Forest.totals` is divided by to give the node's mean value.
        ("prior", "f4"),  # The probability of `action`, from the evaluator or from chance.
        ("logit", "f4"),  # Its logarithm.
        ("untried_prior", "f4"),
        ("parent", "i4"),
        ("child", "i4"),  # The newest child,
        ("sibling", "i4"),  # and the parent's next older one.
        ("surest", "i4"),  # The solved child that is worth most to the seat that chooses here.
        ("visits", "i4"),
        ("position", "i4"),  # A row of the search's positions. An afterstate has its parent's.
        ("action", "i2"),  # The move or outcome that leads here.
        ("untried", "i2"),  # The likeliest one that has no child yet.
        ("moves", "i2"),  # How many moves the step from the parent took, forced ones included.
        ("seat", "i1"),  # Who chooses here.
        ("winner", "i1"),  # The seat that is proven to win from here.
        ("solved", "?"),  # Whether the value is exact.
    ],
    align=True,
)


class Forest(NamedTuple):
    """All the trees. Tree `t` owns `capacity` nodes from `t * capacity` on, its root first."""

    capacity: int
    discount: float
    trust: float  # At the root: the logits that a unit of worth makes up for, for each visit.
    decisive: bool  # See `Dynamics.decisive`.
    sizes: Ints  # (trees,): nodes in use
    streams: Words  # (trees,)
    nodes: Array  # (nodes,) of NODE
    priors: Array  # (nodes, choices) float32: 0 for a choice that is illegal or has its child
    rewards: Floats  # (nodes, players): paid on the way from the parent
    totals: Floats  # (nodes, players): the evaluator's value plus the children's weighted worths
    worths: Floats  # (nodes, players): the reward plus the discounted value


class Leaves(NamedTuple):
    """What the game and the evaluator say about one new position in each of several trees."""

    nodes: Ints
    first_position: int  # The row that holds the first one. The others follow it.
    moves: Ints
    rewards: Floats  # (leaves, players)
    seats: Ints
    terminated: Bools
    # These have rows only for the games that go on.
    masks: Bools
    logits: Array  # (rows, actions) float32
    values: Floats  # (rows, players), from the seat to move on


def node_bytes(choices: int, players: int) -> int:
    return NODE.itemsize + 4 * choices + 3 * 8 * players


def new_forest(
    streams: Words,
    capacity: int,
    choices: int,
    players: int,
    discount: float,
    trust: float,
    decisive: bool,
) -> Forest:
    count = len(streams) * capacity
    return Forest(
        capacity,
        discount,
        trust,
        decisive,
        sizes=np.zeros(len(streams), np.int64),
        streams=streams,
        nodes=np.empty(count, NODE),
        priors=np.empty((count, choices), np.float32),
        rewards=np.empty((count, players)),
        totals=np.empty((count, players)),
        worths=np.empty((count, players)),
    )


# Growing.


@inline
def _new_node(forest: Forest, tree: int) -> int:
    at = tree * forest.capacity + forest.sizes[tree]
    forest.sizes[tree] += 1
    node = forest.nodes[at]
    node.parent = node.child = node.sibling = node.surest = node.untried = node.winner = NONE
    node.worth = node.weight = 0.0
    node.visits = node.moves = 0
    node.solved = False
    for seat in range(forest.totals.shape[1]):
        forest.rewards[at, seat] = forest.totals[at, seat] = forest.worths[at, seat] = 0.0
    return int(at)


@kernel
def plant(forest: Forest, roots: Ints) -> None:
    """Give every tree its root, and list the roots."""
    for tree in range(len(roots)):
        roots[tree] = _new_node(forest, tree)


@inline
def branch(forest: Forest, tree: int, parent_at: int) -> int:
    """Make the child for a node's likeliest untried choice."""
    at = _new_node(forest, tree)
    parent, node = forest.nodes[parent_at], forest.nodes[at]
    node.parent, node.sibling, parent.child = parent_at, parent.child, at
    node.action, node.prior, node.position = parent.untried, parent.untried_prior, parent.position
    node.logit = math.log(node.prior)
    forest.priors[parent_at, parent.untried] = 0
    _find_untried(forest, tree, parent_at)
    return at


@inline
def _find_untried(forest: Forest, tree: int, at: int) -> None:
    """Note a node's likeliest choice that has no child. Chance breaks ties."""
    node, priors = forest.nodes[at], forest.priors[at]
    highest = np.float32(0)
    for choice in range(len(priors)):
        highest = max(highest, priors[choice])
    enough, ties = highest * np.float32(1 - _TIE), 0
    for choice in range(len(priors)):
        ties += priors[choice] > enough
    left, chosen = below(draw(forest.streams, tree), ties), 0
    for choice in range(len(priors)):  # Counting has no branch for the processor to mispredict.
        left -= priors[choice] > enough
        chosen += left >= 0
    node.untried = chosen if ties else NONE
    node.untried_prior = highest


@kernel
def draw_outcomes(forest: Forest, leaves: Ints, odds: Floats, outcomes: Ints) -> None:
    """Make each of `leaves` a node that chance leads to, and give the outcome that does.

    A leaf that a seat has just chosen becomes an afterstate with these `odds`, and its first child
    takes its place.
    """
    for j in range(len(leaves)):
        at, tree = leaves[j], leaves[j] // forest.capacity
        if forest.nodes[forest.nodes[at].parent].seat != CHANCE:
            forest.nodes[at].seat = CHANCE
            for choice in range(forest.priors.shape[1]):
                forest.priors[at, choice] = odds[j, choice] if choice < odds.shape[1] else 0
            _find_untried(forest, tree, at)
            leaves[j] = branch(forest, tree, at)
        outcomes[j] = forest.nodes[leaves[j]].action


@inline
def _set_priors(priors: Array, logits: Array, mask: Bools) -> bool:
    """Fill in the softmax of the legal logits, and say whether they allow one."""
    highest, total = np.float32(-np.inf), np.float32(0)
    for action in range(len(mask)):
        highest = max(highest, logits[action] if mask[action] else highest)
    for choice in range(len(priors)):
        priors[choice] = 0
    for action in range(len(mask)):
        if mask[action]:
            gap = logits[action] - highest
            if math.isnan(gap):
                return False
            priors[action] = math.exp(max(gap, np.float32(_LOWEST_LOGIT)))
            total += priors[action]
    for action in range(len(mask)):
        priors[action] /= total
    return True


@kernel
def fill_leaves(forest: Forest, leaves: Leaves) -> bool:
    """Take in new positions and back up their values. Say whether all numbers were usable."""
    players, row = forest.totals.shape[1], 0
    for j in range(len(leaves.nodes)):
        at = leaves.nodes[j]
        node = forest.nodes[at]
        node.position, node.seat = leaves.first_position + j, leaves.seats[j]
        node.moves, node.weight, node.solved = leaves.moves[j], 1.0, leaves.terminated[j]
        delay = _discounted(forest, node.moves - 1)  # Of a run of moves, only the last one pays.
        for seat in range(players):
            forest.rewards[at, seat] = delay * leaves.rewards[j, seat]
            if forest.decisive and leaves.rewards[j, seat] > 0:
                node.winner = seat
        if not node.solved:
            if not _set_priors(forest.priors[at], leaves.logits[row], leaves.masks[row]):
                return False
            _find_untried(forest, at // forest.capacity, at)
            for turns in range(players):
                if not math.isfinite(leaves.values[row, turns]):
                    return False
                forest.totals[at, (node.seat + turns) % players] = leaves.values[row, turns]
            row += 1
        _back_up(forest, at)
    return True


# Backing up.


@inline
def _discounted(forest: Forest, moves: int) -> float:
    factor = 1.0
    for _ in range(moves):
        factor *= forest.discount
    return factor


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
    """Count a visit to a node, and bring the values and proofs above it up to date."""
    node = forest.nodes[at]
    while node.parent != NONE:
        parent_at = int64(node.parent)
        parent = forest.nodes[parent_at]
        old_share = _share(parent, node)
        node.visits += 1
        new_share = _share(parent, node)
        discount = _discounted(forest, node.moves)
        for seat in range(forest.totals.shape[1]):
            worth = forest.rewards[at, seat] + discount * _value(forest, at, seat)
            forest.totals[parent_at, seat] += (
                new_share * worth - old_share * forest.worths[at, seat]
            )
            forest.worths[at, seat] = worth
        parent.weight += new_share - old_share
        if parent.seat != CHANCE:
            node.worth = forest.worths[at, parent.seat]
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
    node.weight = 0.0
    for seat in range(forest.totals.shape[1]):
        forest.totals[at, seat] = 0.0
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

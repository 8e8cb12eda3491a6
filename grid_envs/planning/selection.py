"""Where each simulation goes.

The root shares out its simulations by sequential halving, as in "Policy improvement by planning
with Gumbel" (Danihelka and others, 2022). Other seats' nodes follow AlphaZero's PUCT rule, as does
the root if there is no policy to narrow its moves down. Chance visits its outcomes in proportion
to their odds. No simulation enters a solved node.
"""

import math

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.position import ENDED, PHASE, suggest
from grid_envs.core.streams import below, draw
from grid_envs.planning.tree import CHANCE, NONE, Forest, grow, mean_value
from grid_envs.support.arrays import Array, Floats, Ints

UNTRIED = -2  # In place of a child: the node's likeliest untried choice.

_CURIOSITY = 2.5  # PUCT's weight for the prior.
_CAUTION = 0.2  # How far below its parent's value the last untried move is expected to be.
_GUIDED_PERCENT = 75  # With a guide: the share of rivals' moves that are the guide's.


@inline
def _unit(forest: Forest, at: int) -> float:
    """The gap in worth between a node's moves that counts as much as a win does over a draw."""
    if forest.decisive:
        return 1.0
    low = high = mean_value(forest, at)
    child_at = forest.nodes[at].child
    while child_at != NONE:
        child = forest.nodes[child_at]
        low, high = min(low, child.worth), max(high, child.worth)
        child_at = child.sibling
    return max((high - low) / 2, 1e-9)


@inline
def _by_puct(forest: Forest, at: int) -> int:
    """The choice with the highest sum of its worth and a bonus for a high prior and few visits.

    All outcomes have a worth of 0 to chance, which so takes the one that is furthest behind.
    """
    node = forest.nodes[at]
    unit, mean = (1.0, 0.0) if node.seat == CHANCE else (_unit(forest, at), mean_value(forest, at))
    curiosity = _CURIOSITY * unit * math.sqrt(node.visits)
    chosen, best, tried = UNTRIED, -np.inf, 0.0
    child_at = node.child
    while child_at != NONE:
        child = forest.nodes[child_at]
        score = child.worth + curiosity * child.prior / (1 + child.visits)
        if score > best and not child.solved:
            chosen, best = child_at, score
        tried += child.prior
        child_at = child.sibling
    expected = mean - _CAUTION * unit * math.sqrt(tried) * (node.seat != CHANCE)
    if node.untried != NONE and expected + curiosity * node.untried_prior > best:
        return UNTRIED
    return chosen


@inline
def _by_guide(forest: Forest, tree: int, at: int) -> int:
    """The child for the guide's move."""
    node, word = forest.nodes[at], draw(forest.streams, tree)
    action, child_at = suggest(forest.rules, forest.guide, forest.positions[at], word), node.child
    while child_at != NONE:
        if forest.nodes[child_at].action == action:
            return int(child_at)
        child_at = forest.nodes[child_at].sibling
    node.untried, node.untried_prior = action, forest.priors[at, action]
    return UNTRIED


@inline
def _trust(forest: Forest, root_at: int, visits: int) -> float:
    """The logits that a difference of 1 in worth makes up for, once moves have these visits."""
    return forest.trust * (50 + visits) / _unit(forest, root_at)


@inline
def _by_halving(forest: Forest, at: int, quota: int) -> int:
    """The best move that has had fewer than `quota` visits, or else the least visited.

    Only the first round tries new moves, unless all those that were tried are solved.
    """
    node, trust = forest.nodes[at], _trust(forest, at, quota)
    chosen, best = UNTRIED, (-np.inf, -np.inf)
    child_at = NONE if quota == 1 and node.untried != NONE else node.child
    while child_at != NONE:
        child = forest.nodes[child_at]
        score = -float(max(child.visits + 1, quota)), child.logit + trust * child.worth
        if score > best and not child.solved:
            chosen, best = child_at, score
        child_at = child.sibling
    return chosen


def halving_quotas(moves: int, simulations: int) -> Ints:
    """For each simulation, the visits that a root move must be below to get it.

    The best `moves` get a visit each, round after round, and their number halves in equal stages.
    """
    stages = max(1, math.ceil(math.log2(moves)))
    quotas: list[int] = []
    quota = 0
    while len(quotas) < simulations:
        for _ in range(max(1, simulations // (stages * moves))):
            quota += 1
            quotas += [quota] * moves
        moves = max(2, moves // 2)
    return np.array(quotas[:simulations], np.int64)


@kernel
def descend(forest: Forest, tree: int, quota: int) -> int:
    """Walk down from the root to a new leaf or an end. With a `quota` of 0, the root uses PUCT."""
    at = root_at = tree * forest.capacity
    while forest.positions[at, PHASE] != ENDED:
        is_rival = forest.nodes[at].seat not in (CHANCE, int64(forest.nodes[root_at].seat))
        if at == root_at and quota:
            chosen = _by_halving(forest, at, quota)
        elif forest.guide and is_rival and below(draw(forest.streams, tree), 100) < _GUIDED_PERCENT:
            chosen = _by_guide(forest, tree, at)
        else:
            chosen = _by_puct(forest, at)
        if chosen == UNTRIED:
            return grow(forest, tree, at)
        at = chosen
    return at


@kernel
def select(forest: Forest, quotas: Ints, leaves: Ints) -> int:
    """Add a leaf to each tree that is not solved, list them, and return how many there are.

    `quotas` has this simulation's entry of `halving_quotas` for each tree.
    """
    count = 0
    for tree in range(len(quotas)):
        if not forest.nodes[tree * forest.capacity].solved:
            leaves[count] = descend(forest, tree, quotas[tree])
            count += 1
    return count


@kernel
def read_roots(forest: Forest, moves: Array, means: Floats, trusts: Floats) -> None:
    """Copy the roots' children to `moves`, `(trees, actions)`, and say how to weigh them."""
    for tree in range(len(moves)):
        at = tree * forest.capacity
        most, child_at = 0, forest.nodes[at].child
        while child_at != NONE:
            child = forest.nodes[child_at]
            moves[tree, child.action] = child
            most, child_at = max(most, child.visits), child.sibling
        means[tree], trusts[tree] = mean_value(forest, at), _trust(forest, at, most)

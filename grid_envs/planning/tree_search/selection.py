"""Where each simulation goes.

The root shares out its simulations by sequential halving, as in "Policy improvement by planning
with Gumbel" (Danihelka and others, 2022). Other seats' nodes follow AlphaZero's PUCT rule, as does
the root if there is no policy to narrow its moves down. Chance visits its outcomes in proportion
to their odds. No simulation enters a solved node.

To gather several leaves of a tree for one batch, a walk counts as a visit while its leaf waits to
be judged. That turns later walks aside, unless the choice is so clear that they reach it too.
"""

import math

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel, subroutine
from grid_envs.core.rules.position import ENDED, PHASE, TO_MOVE, suggest
from grid_envs.core.rules.prng import below, random_bits
from grid_envs.planning.tree_search.tree import CHANCE, NONE, Forest, grow, mean_value
from grid_envs.support.arrays import Ints

UNTRIED = -2  # In place of a child: the node's likeliest untried choice.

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
    curiosity = forest.curiosity * unit * math.sqrt(node.visits + node.pending)
    chosen, best, tried = UNTRIED, -np.inf, 0.0
    child_at = node.child
    while child_at != NONE:
        child = forest.nodes[child_at]
        score = child.worth + curiosity * child.prior / (1 + child.visits + child.pending)
        if score > best and not child.solved:
            chosen, best = child_at, score
        tried += child.prior
        child_at = child.sibling
    expected = mean - forest.caution * unit * math.sqrt(tried) * (node.seat != CHANCE)
    if node.untried != NONE and expected + curiosity * node.untried_prior > best:
        return UNTRIED
    return chosen


@inline
def _by_guide(forest: Forest, tree: int, at: int) -> int:
    """The child for the guide's move."""
    node, word = forest.nodes[at], random_bits(forest.rng_states, tree)
    action, child_at = suggest(forest.rules, forest.guide, forest.positions[at], word), node.child
    while child_at != NONE:
        if forest.nodes[child_at].action == action:
            return int(child_at)
        child_at = forest.nodes[child_at].sibling
    node.untried, node.untried_prior = action, forest.priors[at, action]
    return UNTRIED


@inline
def root_trust(forest: Forest, root_at: int, visits: int) -> float:
    """The logits that a difference of 1 in worth makes up for, once moves have these visits."""
    return forest.trust * (50 + visits) / _unit(forest, root_at)


@inline
def _by_halving(forest: Forest, at: int, quota: int) -> int:
    """The best move that has had fewer than `quota` visits, or else the least visited.

    Only the first round tries new moves, unless all those that were tried are solved.
    """
    node, trust = forest.nodes[at], root_trust(forest, at, quota)
    chosen, best = UNTRIED, (-np.inf, -np.inf)
    child_at = NONE if quota == 1 and node.untried != NONE else node.child
    while child_at != NONE:
        child = forest.nodes[child_at]
        visits = child.visits + child.pending
        score = -float(max(visits + 1, quota)), child.logit + trust * child.worth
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


@subroutine
def descend(forest: Forest, tree: int, quota: int | None) -> int:
    """Walk down to a new leaf, a waiting one or an end. With no `quota`, the root uses PUCT."""
    at = root_at = tree * forest.capacity
    while forest.positions[at, PHASE] != ENDED:
        if forest.positions[at, PHASE] == TO_MOVE and not forest.nodes[at].visits:
            break
        is_rival = forest.nodes[at].seat not in (CHANCE, int64(forest.nodes[root_at].seat))
        if quota is not None and at == root_at and quota:
            chosen = _by_halving(forest, at, quota)
        elif (
            forest.guide
            and is_rival
            and below(random_bits(forest.rng_states, tree), 100) < _GUIDED_PERCENT
        ):
            chosen = _by_guide(forest, tree, at)
        else:
            chosen = _by_puct(forest, at)
        if chosen == UNTRIED:
            return grow(forest, tree, at)
        at = chosen
    return at


@inline
def _count_pending(forest: Forest, at: int, walks: int) -> None:
    while at != NONE:
        forest.nodes[at].pending += walks
        at = forest.nodes[at].parent


@kernel
def select(
    forest: Forest, quotas: Ints, plans: Ints, spent: Ints, goal: int, ends: Ints, leaves: Ints
) -> int:
    """Add leaves to each tree that is not solved, list them, and return how many there are.

    :param quotas: Rows from `halving_quotas`. Past its end, the last entry of a row holds.
    :param plans: Which of those rows each tree follows.
    :param spent: The simulations that each tree has had. They go up to the `goal`.
    :param ends: Scratch, with an entry for each walk that a tree may take.
    :param leaves: Its length says how many each tree may add.
    """
    count = 0
    for tree in range(len(plans)):
        walks, last = 0, min(spent[tree] + len(leaves) // len(plans), goal)
        is_open = not forest.nodes[tree * forest.capacity].solved
        while is_open and spent[tree] < last and walks < len(ends):
            size, turn = forest.sizes[tree], min(spent[tree], quotas.shape[1] - 1)
            ends[walks] = descend(forest, tree, quotas[plans[tree], turn])
            if forest.sizes[tree] > size:
                leaves[count] = ends[walks]
                count, spent[tree] = count + 1, spent[tree] + 1
            _count_pending(forest, ends[walks], 1)
            walks += 1
        for at in ends[:walks]:
            _count_pending(forest, at, -1)
    return count

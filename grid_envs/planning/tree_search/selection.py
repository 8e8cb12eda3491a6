"""Selection: the path that each simulation takes from the root to a leaf.

Below, P is a choice's prior, n its visits, Q its Q-value for the seat that chooses, and N and V
the visits and mean value of the node. No simulation enters a solved node.

PUCT. A decision node takes the move with the highest

    Q / unit + c_puct * P * sqrt(N) / (1 + n)

An untried move has no Q yet. Its first-play urgency stands in, as in KataGo:

    Q / unit = V / unit - fpu_reduction * sqrt(the sum of P over the tried moves)

The unit is 1 if the outcome is the only reward. Otherwise it is half the range of V and the node's
Q-values, so that the same constants suit rewards of any size.

Sequential halving. The root gives one simulation to each of its likeliest moves, round after
round, and keeps dropping the worse half of them, as ranked by

    gumbel + logit + sigma(Q),  where sigma(Q) = (c_visit + max n) * c_scale * Q / unit

The Gumbel noise is 0 unless the search explores. Gumbel MuZero also has its own rule below the
root, where this search uses PUCT. The root uses PUCT too if the leaves are evaluated by playouts,
since no policy then narrows its moves down.

Chance nodes. PUCT with every Q at 0 takes the outcome with the highest P / (1 + n). So outcomes
are visited in proportion to their odds, without the variance of sampling them.

Virtual visits. To gather several leaves of a tree for one batch, a simulation counts as a visit
while its leaf awaits evaluation. That turns later simulations aside, unless the choice is so clear
that they reach the same leaf. Unlike a virtual loss, a virtual visit leaves Q as it is.
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel, subroutine
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.position import ENDED, PHASE, TO_MOVE, suggest
from grid_envs.core.rules.prng import below, random_bits
from grid_envs.planning.tree_search.expansion import expand
from grid_envs.planning.tree_search.tree import CHANCE_SEAT, NO_NODE, Forest, mean_value
from grid_envs.support.arrays import Ints

_UNTRIED = -2  # Selected in place of a child's index: the node's likeliest untried choice.
_GUIDED_PERCENT = 75  # With a guide: the share of the opponents' moves that the guide selects.
_MIN_UNIT = 1e-9


class Schedule(NamedTuple):
    """The simulations of each tree. Without sequential halving, the quotas are ignored."""

    simulations: int  # The number that each tree gets in all.
    done: Ints  # (trees,): the number that each tree has had
    quotas: Ints  # Rows from `halving_quotas`. Past the end of a row, its last entry holds.
    quota_rows: Ints  # (trees,): the row that each tree follows


@functools.lru_cache(maxsize=64)
def halving_quotas(num_considered_actions: int, simulations: int) -> Ints:
    """For each simulation, the number of visits that it brings a root move up to.

    Each considered move gets one visit in a round. The rounds fall into phases with about equally
    many simulations, and the number of moves halves after each phase. For 4 moves and 16
    simulations, the quotas are 1 1 1 1 2 2 2 2 and then 3 3 4 4 5 5 6 6.
    """
    moves = num_considered_actions
    phases = max(1, math.ceil(math.log2(moves)))
    quotas: list[int] = []
    quota = 0
    while len(quotas) < simulations:
        rounds = max(1, simulations // (phases * moves))
        for _ in range(rounds):
            quota += 1
            quotas += [quota] * moves
        moves = max(2, moves // 2)
    return np.array(quotas[:simulations], np.int64)


@kernel
def select_leaves(forest: Forest, schedule: Schedule, path_ends: Ints, leaves: Ints) -> int:
    """Add new leaves to each unsolved tree, list them in `leaves`, and return their number.

    :param path_ends: Scratch space. Its length is the number of descents that one tree may try.
    :param leaves: Each tree may fill an equal part of its length.
    """
    trees = len(schedule.done)
    done = schedule.done
    count = 0
    for tree in range(trees):
        if forest.nodes[tree * forest.capacity].solved:
            continue
        quotas = schedule.quotas[schedule.quota_rows[tree]]
        limit = min(done[tree] + len(leaves) // trees, schedule.simulations)
        descents = 0
        while done[tree] < limit and descents < len(path_ends):
            size_before = forest.sizes[tree]
            path_end = descend(forest, tree, quotas[min(done[tree], len(quotas) - 1)])
            if forest.sizes[tree] > size_before:
                leaves[count] = path_end
                count += 1
                done[tree] += 1
            _add_virtual_visits(forest, path_end, 1)
            path_ends[descents] = path_end
            descents += 1
        for path_end in path_ends[:descents]:
            _add_virtual_visits(forest, path_end, -1)
    return count


@subroutine
def descend(forest: Forest, tree: int, quota: int) -> int:
    """Go down to a new leaf, a leaf that awaits evaluation, or the end of a game, and return it.

    :param quota: The simulation's entry of `halving_quotas`, if the root uses sequential halving.
    """
    root = tree * forest.capacity
    index = root
    while forest.positions[index, PHASE] != ENDED:
        node = forest.nodes[index]
        awaits_evaluation = forest.positions[index, PHASE] == TO_MOVE and node.visits == 0
        if awaits_evaluation:
            break
        is_opponent = node.seat != CHANCE_SEAT and node.seat != forest.nodes[root].seat
        if forest.sequential_halving and index == root:
            selected = _select_by_halving(forest, root, quota)
        elif forest.guide and is_opponent and _follows_guide(forest, tree):
            selected = _select_by_guide(forest, tree, index)
        else:
            selected = _select_by_puct(forest, index)
        if selected == _UNTRIED:
            return expand(forest, tree, index)
        index = selected
    return index


@inline
def sigma_slope(forest: Forest, root: int, max_visits: int) -> float:
    """sigma(Q) / Q: the logits that a difference of 1 in Q-value makes up for."""
    return forest.c_scale * (forest.c_visit + max_visits) / _value_unit(forest, root)


@inline
def _value_unit(forest: Forest, index: int) -> float:
    """The gap in Q-value between a node's moves that counts as much as a win does over a draw."""
    if forest.is_decisive:
        return 1.0
    lowest = mean_value(forest, index)
    highest = lowest
    child_index = forest.nodes[index].child
    while child_index != NO_NODE:
        child = forest.nodes[child_index]
        lowest = min(lowest, child.q_value)
        highest = max(highest, child.q_value)
        child_index = child.sibling
    return max((highest - lowest) / 2, _MIN_UNIT)


@inline
def _select_by_puct(forest: Forest, index: int) -> int:
    """The unsolved child with the highest PUCT score, or `_UNTRIED`.

    The scores here are those of the module's formula, times the unit.
    """
    node = forest.nodes[index]
    is_chance = node.seat == CHANCE_SEAT
    unit = 1.0 if is_chance else _value_unit(forest, index)
    exploration = forest.c_puct * unit * math.sqrt(node.visits + node.virtual_visits)

    selected = _UNTRIED
    best_score = -np.inf
    tried_prior = 0.0
    child_index = node.child
    while child_index != NO_NODE:
        child = forest.nodes[child_index]
        visits = child.visits + child.virtual_visits
        score = child.q_value + exploration * child.prior / (1 + visits)
        if score > best_score and not child.solved:
            selected = child_index
            best_score = score
        tried_prior += child.prior
        child_index = child.sibling
    if node.untried == NO_MOVE:
        return selected

    first_play_urgency = 0.0
    if not is_chance:
        reduction = forest.fpu_reduction * unit * math.sqrt(tried_prior)
        first_play_urgency = mean_value(forest, index) - reduction
    untried_score = first_play_urgency + exploration * node.untried_prior
    return _UNTRIED if untried_score > best_score else selected


@inline
def _select_by_halving(forest: Forest, root: int, quota: int) -> int:
    """The best unsolved move with fewer than `quota` visits, or else the least visited one.

    Only the first round tries new moves, unless all the tried moves are solved.
    """
    node = forest.nodes[root]
    is_first_round = quota == 1
    if is_first_round and node.untried != NO_MOVE:
        return _UNTRIED
    slope = sigma_slope(forest, root, quota)
    selected = _UNTRIED
    best_rank = (-np.inf, -np.inf)
    child_index = node.child
    while child_index != NO_NODE:
        child = forest.nodes[child_index]
        over_quota = max(child.visits + child.virtual_visits + 1 - quota, 0)
        score = child.logit + slope * child.q_value  # A root move's logit includes its noise.
        rank = (-float(over_quota), score)
        if rank > best_rank and not child.solved:
            selected = child_index
            best_rank = rank
        child_index = child.sibling
    return selected


@inline
def _follows_guide(forest: Forest, tree: int) -> bool:
    return below(random_bits(forest.rng_states, tree), 100) < _GUIDED_PERCENT


@inline
def _select_by_guide(forest: Forest, tree: int, index: int) -> int:
    """The child for the guide's move. If there is none, that move becomes the next to expand."""
    node = forest.nodes[index]
    bits = random_bits(forest.rng_states, tree)
    action = suggest(forest.rules, forest.guide, forest.positions[index], bits)
    child_index = node.child
    while child_index != NO_NODE:
        if forest.nodes[child_index].action == action:
            return int(child_index)
        child_index = forest.nodes[child_index].sibling
    node.untried = action
    node.untried_prior = forest.priors[index, action]
    return _UNTRIED


@inline
def _add_virtual_visits(forest: Forest, index: int, visits: int) -> None:
    """Add to the virtual visits of a node and all its ancestors."""
    while index != NO_NODE:
        forest.nodes[index].virtual_visits += visits
        index = forest.nodes[index].parent

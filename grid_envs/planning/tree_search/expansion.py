"""Expansion: adding roots and leaves to the trees.

A forced move gets no node and costs no simulation. It is played as part of the move before it, so
one edge of a tree may stand for a whole run of moves.
"""

import math

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.position import (
    NOBODY,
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
from grid_envs.planning.tree_search.tree import (
    CHANCE_SEAT,
    FORCE_NOTHING,
    FORCE_WINS,
    NO_NODE,
    Forest,
    mean_value,
)
from grid_envs.support.arrays import Array, Bytes, Floats, Ints

_MIN_LOGIT = -60.0  # Relative to the highest logit. It keeps every legal move's prior above 0.
_PRIOR_TOLERANCE = 1e-4  # Priors that differ by a smaller share than this differ only by rounding.
_MAX_FORCED_MOVES = 1000  # On one edge.


@kernel
def add_roots(forest: Forest, roots: Bytes, forced_moves: Ints) -> None:
    """Give every tree its root, and fill in each root's forced move or `NO_MOVE`."""
    for tree in range(len(roots)):
        _new_node(forest, tree, roots[tree])
        forced_moves[tree] = forced_move(forest, tree, roots[tree])


@inline
def expand(forest: Forest, tree: int, index: int) -> int:
    """Add the child for a node's likeliest untried choice, and return the new leaf.

    The evaluator can't take an afterstate, so a new chance node is expanded too.
    """
    while True:
        index = _add_child(forest, tree, index)
        _play_edge(forest, tree, index)
        if forest.positions[index, PHASE] != TO_RESOLVE:
            return index
        forest.nodes[index].seat = CHANCE_SEAT
        odds = forest.scratch_odds
        fill_odds(forest.rules, forest.positions[index], odds)
        for outcome in range(len(odds)):
            forest.priors[index, outcome] = odds[outcome]
        _find_untried(forest, tree, index)


@inline
def set_priors(forest: Forest, index: int) -> None:
    """Turn the logits that the evaluator has left in a leaf's `priors` into probabilities."""
    _masked_softmax(forest.priors[index], legal(forest.rules, forest.positions[index]))
    _find_untried(forest, index // forest.capacity, index)


@inline
def play_choice(
    forest: Forest, position: Bytes, choice: int, discount: float, returns: Floats
) -> float:
    """Make a choice in place, and add each seat's reward times `discount` to `returns`.

    Return the discount for the next choice. A move and its outcome of chance count as one step.
    """
    rewards = forest.scratch_rewards
    advance(forest.rules, forest.shaping_gamma, position, choice, rewards)
    for seat in range(len(returns)):
        returns[seat] += discount * rewards[seat]
    if position[PHASE] == TO_RESOLVE:
        return discount
    return discount * forest.discount


@inline
def forced_move(forest: Forest, tree: int, position: Bytes) -> int:
    """A move that the seat to move is sure to make, or `NO_MOVE`.

    With three or more seats, only a winning move is forced. A seat that loses whether or not it
    blocks still chooses who wins.
    """
    if forest.forcing == FORCE_NOTHING or position[PHASE] != TO_MOVE:
        return NO_MOVE
    if forest.forcing == FORCE_WINS:
        for action, is_legal in enumerate(legal(forest.rules, position)):
            if is_legal and _wins(forest, position, action):
                return action
        return NO_MOVE
    bits = random_bits(forest.rng_states, tree)
    action = suggest(forest.rules, forest.forced_move, position, bits)
    if action == NO_MOVE or forest.rules.players == 2 or _wins(forest, position, action):
        return action
    return NO_MOVE


@inline
def _new_node(forest: Forest, tree: int, position: Bytes) -> int:
    index = tree * forest.capacity + forest.sizes[tree]
    forest.sizes[tree] += 1
    node = forest.nodes[index]
    node.parent = NO_NODE
    node.child = NO_NODE
    node.sibling = NO_NODE
    node.best_solved = NO_NODE
    node.untried = NO_MOVE
    node.winner = NOBODY
    node.solved = False
    node.q_value = 0.0
    node.weight = 0.0
    node.discount = 1.0
    node.visits = 0
    node.virtual_visits = 0
    copy_position(forest.positions[index], position)
    forest.rewards[index] = 0.0
    forest.value_sums[index] = 0.0
    forest.q_values[index] = 0.0
    return int(index)


@inline
def _add_child(forest: Forest, tree: int, parent_index: int) -> int:
    """Link a node for the parent's `untried` choice. The node still holds the parent's position."""
    index = _new_node(forest, tree, forest.positions[parent_index])
    parent = forest.nodes[parent_index]
    node = forest.nodes[index]
    node.parent = parent_index
    node.sibling = parent.child
    parent.child = index
    node.action = parent.untried
    node.prior = parent.untried_prior
    node.logit = math.log(node.prior)
    if parent.seat != CHANCE_SEAT:
        # Other simulations of the batch select by this value until the node is evaluated.
        node.q_value = mean_value(forest, parent_index)
    forest.priors[parent_index, parent.untried] = 0
    _find_untried(forest, tree, parent_index)
    return index


@inline
def _play_edge(forest: Forest, tree: int, index: int) -> None:
    """Play a new node's choice on its position, and then any forced moves."""
    node = forest.nodes[index]
    position = forest.positions[index]
    choice = int64(node.action)
    for _ in range(_MAX_FORCED_MOVES):
        node.discount = play_choice(forest, position, choice, node.discount, forest.rewards[index])
        choice = forced_move(forest, tree, position)
        if choice == NO_MOVE:
            break


@inline
def _wins(forest: Forest, position: Bytes, action: int) -> bool:
    trial = forest.scratch_position
    copy_position(trial, position)
    if not ends_game(forest.rules, trial, action, forest.scratch_rewards):
        return False
    copy_position(trial, position)
    play(forest.rules, trial, action, forest.scratch_rewards)
    return bool(trial[WINNER] == position[TURN])


@inline
def _find_untried(forest: Forest, tree: int, index: int) -> None:
    """Set a node's `untried` to its likeliest choice without a child. Ties are broken at random."""
    node = forest.nodes[index]
    priors = forest.priors[index]
    highest = np.float32(0)
    for choice in range(len(priors)):
        highest = max(highest, priors[choice])
    node.untried_prior = highest
    if highest == 0:
        node.untried = NO_MOVE
        return
    is_likeliest = forest.scratch_mask
    for choice in range(len(priors)):
        is_likeliest[choice] = priors[choice] > highest * np.float32(1 - _PRIOR_TOLERANCE)
    node.untried = pick(is_likeliest, random_bits(forest.rng_states, tree))


@inline
def _masked_softmax(logits: Array, mask: Bytes) -> None:
    """Replace logits by the probabilities of the legal actions. `mask` may be the shorter."""
    highest = np.float32(-np.inf)
    for action in range(len(mask)):
        highest = max(highest, logits[action] if mask[action] else highest)
    total = np.float32(0)
    for action in range(len(logits)):
        relative = np.maximum(logits[action] - highest, np.float32(_MIN_LOGIT))
        is_legal = action < len(mask) and mask[action]
        logits[action] = math.exp(relative) if is_legal else 0
        total += logits[action]
    if math.isnan(total):
        raise ValueError("the evaluator returned NaN or infinity as the logit of a legal move")
    for action in range(len(mask)):
        logits[action] /= total

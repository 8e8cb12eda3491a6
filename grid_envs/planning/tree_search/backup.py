"""Backup: how a leaf's values and proofs travel up its tree.

For each seat, with v the evaluator's value of a node and N the visits of a child:

    Q(child)          = reward + discount * V(child)
    V(decision node)  = (v + sum of N * Q) / (1 + sum of N)
    V(chance node)    = (sum of odds * Q) / (sum of odds), over the outcomes that were visited

So a chance node weighs its outcomes by their exact odds, as expectimax does, and not by visits.
A backup replaces the child's old term in the parent's sum, where the textbook algorithm adds one
more sample. A proof thus corrects all the estimates that came from below it.

MCTS-Solver marks a node as solved once its values are exact: at the end of a game, once all its
children are solved, or once one child is a proven win for the seat that chooses. A solved decision
node takes the values of its chooser's best child, as in max^n. OpenSpiel solves a chance node only
if all its outcomes are equal; here the mean of solved outcomes counts as exact too.
"""

from grid_envs.compiled.jit import inline, kernel, subroutine
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.position import ENDED, NOBODY, PHASE, TURN, WINNER
from grid_envs.planning.tree_search.expansion import set_priors
from grid_envs.planning.tree_search.tree import (
    CHANCE_SEAT,
    NO_NODE,
    Q_TOLERANCE,
    Forest,
    mean_value,
)
from grid_envs.support.arrays import Ints, Struct


@kernel
def backup_each(forest: Forest, leaves: Ints) -> None:
    for leaf in leaves:
        backup(forest, leaf)


@subroutine
def backup(forest: Forest, leaf: int) -> None:
    """Back up a leaf that has been evaluated, or in which the game has ended.

    The evaluation has left its logits in `forest.priors`, and its values in `forest.value_sums`.
    """
    node = forest.nodes[leaf]
    position = forest.positions[leaf]
    node.seat = position[TURN]
    node.weight = 1.0
    if position[PHASE] != ENDED:
        set_priors(forest, leaf)
    elif forest.guide is None:  # A proof assumes flawless opponents, and a guide is not flawless.
        node.solved = True
        if forest.is_decisive:
            node.winner = position[WINNER]
    _update_path(forest, leaf)


@inline
def _update_path(forest: Forest, index: int) -> None:
    """Count a visit to a node and its ancestors, and bring their values and proofs up to date."""
    node = forest.nodes[index]
    while node.parent != NO_NODE:
        parent_index = node.parent
        parent = forest.nodes[parent_index]
        old_weight = _weight_in_parent(parent, node)
        node.visits += 1
        new_weight = _weight_in_parent(parent, node)
        for seat in range(forest.value_sums.shape[1]):
            q_value = forest.rewards[index, seat] + node.discount * _value(forest, index, seat)
            if not parent.solved:
                change = new_weight * q_value - old_weight * forest.q_values[index, seat]
                forest.value_sums[parent_index, seat] += change
            forest.q_values[index, seat] = q_value
        if parent.seat != CHANCE_SEAT:
            node.q_value = forest.q_values[index, parent.seat]
        if parent.solved:  # An earlier leaf of the same batch has solved the parent.
            return
        parent.weight += new_weight - old_weight
        if node.solved:
            _backup_proof(forest, parent_index, index)
        index = parent_index
        node = parent
    node.visits += 1


@inline
def _value(forest: Forest, index: int, seat: int) -> float:
    """A node's value for any seat: the mean, unless a solved child is better for the chooser.

    Solved children get no more visits, so the mean alone would drift to their worse siblings.
    """
    best_solved = forest.nodes[index].best_solved
    if best_solved != NO_NODE:
        guaranteed = forest.nodes[best_solved].q_value
        if guaranteed > mean_value(forest, index) + Q_TOLERANCE:
            return float(forest.q_values[best_solved, seat])
    return float(forest.value_sums[index, seat] / forest.nodes[index].weight)


@inline
def _weight_in_parent(parent: Struct, child: Struct) -> float:
    """A child's weight in its parent's value: its visits, or under a chance node its odds."""
    if parent.seat == CHANCE_SEAT:
        return float(child.prior) if child.visits > 0 else 0.0
    return float(child.visits)


@inline
def _backup_proof(forest: Forest, index: int, child_index: int) -> None:
    """Record a newly solved child. It solves the node if it wins, or was the last unsolved one."""
    node = forest.nodes[index]
    child = forest.nodes[child_index]
    node.solved = node.untried == NO_MOVE and _children_are_solved(forest, node)
    if node.seat == CHANCE_SEAT:  # The mean over all outcomes is exact as it is.
        return
    if node.best_solved == NO_NODE or child.q_value > forest.nodes[node.best_solved].q_value:
        node.best_solved = child_index
    if child.winner == node.seat:
        node.solved = True
    if node.solved:
        _set_exact_values(forest, index)


@inline
def _children_are_solved(forest: Forest, node: Struct) -> bool:
    child_index = node.child
    while child_index != NO_NODE and forest.nodes[child_index].solved:
        child_index = forest.nodes[child_index].sibling
    return bool(child_index == NO_NODE)


@inline
def _set_exact_values(forest: Forest, index: int) -> None:
    """Give a solved node the mean Q-values of the solved children that are best for its chooser.

    With three or more seats, moves that are equal for the chooser may let different seats win.
    Then nobody's win is proven.
    """
    node = forest.nodes[index]
    best_q_value = forest.nodes[node.best_solved].q_value
    node.weight = 0.0
    forest.value_sums[index] = 0.0
    is_first = True
    child_index = node.child
    while child_index != NO_NODE:
        child = forest.nodes[child_index]
        if child.solved and child.q_value >= best_q_value - Q_TOLERANCE:
            if is_first:
                node.winner = child.winner
            elif child.winner != node.winner:
                node.winner = NOBODY
            is_first = False
            node.weight += 1.0
            for seat in range(forest.value_sums.shape[1]):
                forest.value_sums[index, seat] += forest.q_values[child_index, seat]
        child_index = child.sibling

"""Reading a search's answer off its trees."""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.planning.dynamics import copy_position
from grid_envs.planning.tree_search.selection import root_trust
from grid_envs.planning.tree_search.tree import CHANCE, NONE, SAME_WORTH, Forest, earn, forced_move
from grid_envs.support.arrays import Bools, Bytes, Floats, Ints

_LONGEST_LINE = 12


class _Answer(NamedTuple):
    actions: Ints
    policy: Floats
    values: Floats


class SearchResult(_Answer):
    """What `search` found for each of `n` states. It unpacks to the first three.

    :param actions: The move to play, `(n,)`.
    :param policy: The evaluator's policy as the search improved it, `(n, actions)`. It is the
        target to train a network on, and holds none of the noise of `explore`.
    :param values: The return that the seat to move can expect, `(n,)`.
    :ivar visits: The simulations that went into each move, `(n, actions)`.
    :ivar action_values: Each move's return, `(n, actions)`, or NaN if it wasn't searched.
    :ivar proven: Which of those are exact, `(n, actions)`.
    :ivar seat_values: Every seat's return, `(n, players)`, from seat 0 on.
    """

    visits: Ints
    action_values: Floats
    proven: Bools
    seat_values: Floats


class Roots(NamedTuple):
    """How each tree began. All are `(trees, actions)`."""

    given: Floats  # The evaluator's logits,
    logits: Floats  # and those as the search took them.
    noise: Floats
    choices: Bools  # The moves that are worth trying.


def children_of_roots(forest: Forest) -> tuple[Ints, Floats]:
    """The node of each root's moves or `NONE`, and how far its values outweigh its logits."""
    trees = len(forest.sizes)
    children, trusts = np.full((trees, forest.rules["actions"]), NONE, np.int64), np.empty(trees)
    _read_roots(forest, children, trusts)
    return children, trusts


def conclude(forest: Forest, began: Roots) -> SearchResult:
    """Turn the roots' statistics into moves, policies and values."""
    children, trusts = children_of_roots(forest)
    nodes, tried = forest.nodes, children != NONE
    roots, rows = nodes[:: forest.capacity, None], np.arange(len(children))
    visits, solved = nodes["visits"][children] * tried, nodes["solved"][children] & tried
    means = forest.totals[:: forest.capacity] / roots["weight"]
    by_seat = np.where(tried[:, :, None], forest.worths[children], means[:, None])
    worths, winners = by_seat[rows, :, roots["seat"][:, 0]], nodes["winner"][children]
    lost, proven = solved & (winners != NONE) & (winners != roots["seat"]), roots["solved"]

    # A proven root has only its best moves to choose from, and another has all but the lost ones.
    exact = np.where(solved, worths, -np.inf)
    best = solved & (exact >= exact.max(1, keepdims=True) - SAME_WORTH)
    hopeful = began.choices & ~lost
    open_moves = np.where(proven, best, hopeful | began.choices & ~hopeful.any(1, keepdims=True))
    scores = np.where(open_moves, began.logits + trusts[:, None] * worths, -np.inf)
    policy = np.where(proven, best, np.exp(scores - scores.max(1, keepdims=True)))
    policy /= policy.sum(1, keepdims=True)

    # Only the moves that lasted to the last stage of halving are known well enough to be played.
    most = np.where(solved | ~open_moves, 0, visits).max(1, keepdims=True)
    finalists = open_moves & (solved | (2 * visits >= most))
    actions = np.where(finalists, scores + began.noise, -np.inf).argmax(1).astype(np.int64)
    found = SearchResult(actions, policy, (policy * worths).sum(1))
    found.visits, found.proven = visits, solved
    found.action_values = np.where(tried, worths, np.nan)
    found.seat_values = np.einsum("na,nas->ns", policy, by_seat)
    return found


def line_from(forest: Forest, at: int) -> list[int]:
    """The move to a node, and the best moves after it, until chance is due."""
    line, position = np.empty(_LONGEST_LINE, np.int64), forest.spare.copy()
    moves: list[int] = line[: _read_line(forest, at, position, forest.paid.copy(), line)].tolist()
    return moves


@kernel
def _read_roots(forest: Forest, children: Ints, trusts: Floats) -> None:
    for tree in range(len(children)):
        at = tree * forest.capacity
        most, child_at = 0, forest.nodes[at].child
        while child_at != NONE:
            child = forest.nodes[child_at]
            children[tree, child.action] = child_at
            most, child_at = max(most, child.visits), child.sibling
        trusts[tree] = root_trust(forest, at, most)


@kernel
def _read_line(forest: Forest, at: int, position: Bytes, unused: Floats, line: Ints) -> int:
    """Forced moves have no nodes, so the line is played again. It ends if they differ now."""
    copy_position(position, forest.positions[forest.nodes[at].parent])
    action = int64(forest.nodes[at].action)
    for length in range(len(line)):
        line[length] = action
        earn(forest, position, action, 1.0, unused)
        action = forced_move(forest, at // forest.capacity, position)
        if action == NO_MOVE:
            is_same = True
            for byte in range(len(position)):
                is_same &= position[byte] == forest.positions[at, byte]
            node = forest.nodes[at]
            if not is_same or node.seat == CHANCE or node.child == NONE:
                return length + 1
            at = node.surest if node.solved else _most_visited(forest, at)
            action = int64(forest.nodes[at].action)
    return len(line)


@inline
def _most_visited(forest: Forest, at: int) -> int:
    best = child_at = forest.nodes[at].child
    while child_at != NONE:
        if forest.nodes[child_at].visits >= forest.nodes[best].visits:
            best = child_at
        child_at = forest.nodes[child_at].sibling
    return int(best)

"""Reading the move, the improved policy and the values off each root, once a search has ended.

As in Gumbel MuZero, and with `sigma` as in `selection`:

    policy = softmax(logit + sigma(completed Q))
    action = the finalist with the highest gumbel + logit + sigma(Q)
    value  = the sum of policy * completed Q

A move's completed Q-value is its Q-value if the move was tried, and else the root's mean value.
That mean weighs the tried moves by their visits, where the paper's v_mix weighs them by their
priors. The paper has no proofs. Here a move that is proven to lose gets no probability, and a
solved root shares all of it equally among its best moves.
"""

from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.position import NOBODY
from grid_envs.planning.dynamics import copy_position
from grid_envs.planning.tree_search.expansion import forced_move, play_choice
from grid_envs.planning.tree_search.selection import sigma_slope
from grid_envs.planning.tree_search.tree import CHANCE_SEAT, NO_NODE, Q_TOLERANCE, Forest
from grid_envs.support.arrays import Bools, Bytes, Floats, Ints

_MAX_LINE_LENGTH = 12


class _Unpacked(NamedTuple):
    actions: Ints
    policy: Floats
    values: Floats


class SearchResult(_Unpacked):
    """What `search` found for each of `n` states. It unpacks to `actions, policy, values`.

    :param actions: The move to play, `(n,)`.
    :param policy: The evaluator's policy as the search improved it, `(n, actions)`. It is the
        target to train a network on, and holds none of the noise of `explore`. It comes from the
        completed Q-values, as mctx's `action_weights` do, and not from the visit counts.
    :param values: The return that the seat to move can expect, `(n,)`.
    :ivar visits: The simulations that went into each move, `(n, actions)`.
    :ivar action_values: Each move's Q-value, `(n, actions)`, or NaN if it wasn't searched.
    :ivar proven: Which of the Q-values are exact, `(n, actions)`.
    :ivar seat_values: Every seat's return, `(n, players)`, from seat 0 on.
    """

    visits: Ints
    action_values: Floats
    proven: Bools
    seat_values: Floats


class RootPriors(NamedTuple):
    """What was known of each root's moves before the search. All are `(trees, actions)`."""

    raw_logits: Floats  # From the evaluator.
    logits: Floats  # With wide gaps compressed. The search uses these.
    gumbel: Floats
    allowed: Bools  # The moves that may be tried: the forced move if there is one, else all legal.


class _RootMoves(NamedTuple):
    """What the search found out about each root's moves. The shape is `(trees, actions)`."""

    is_tried: Bools
    is_solved: Bools
    is_lost: Bools  # Whether another seat is proven to win after the move.
    visits: Ints
    completed_q: Floats  # For the seat to move.
    completed_q_by_seat: Floats  # (trees, actions, players)


def search_result(forest: Forest, priors: RootPriors) -> SearchResult:
    """Turn the roots' statistics into moves, policies and values."""
    children, slopes = root_children(forest)
    moves = _root_moves(forest, children)
    root_is_solved = forest.nodes["solved"][:: forest.capacity, None]

    candidates = np.where(
        root_is_solved, _best_solved_moves(moves), _moves_not_lost(moves, priors.allowed)
    )
    sigma = slopes[:, None] * moves.completed_q
    scores = np.where(candidates, priors.logits + sigma, -np.inf)

    # All the candidates of a solved root are equally good, whatever their priors.
    policy = _softmax(np.where(root_is_solved & candidates, 0.0, scores))
    noisy_scores = np.where(_finalists(moves, candidates), scores + priors.gumbel, -np.inf)
    actions = noisy_scores.argmax(axis=1).astype(np.int64)
    values = (policy * moves.completed_q).sum(axis=1)

    result = SearchResult(actions, policy, values)
    result.visits = moves.visits
    result.proven = moves.is_solved
    result.action_values = np.where(moves.is_tried, moves.completed_q, np.nan)
    result.seat_values = np.einsum("na,nas->ns", policy, moves.completed_q_by_seat)
    return result


def root_children(forest: Forest) -> tuple[Ints, Floats]:
    """The node of each root's moves or `NO_NODE`, and each root's `sigma_slope`."""
    trees = len(forest.sizes)
    children = np.full((trees, forest.rules["actions"]), NO_NODE, np.int64)
    slopes = np.empty(trees)
    _read_roots(forest, children, slopes)
    return children, slopes


def principal_variation(forest: Forest, index: int) -> list[int]:
    """The move to a node and the best moves after it, up to the next chance node."""
    line = np.empty(_MAX_LINE_LENGTH, np.int64)
    position = np.empty_like(forest.scratch_position)
    unused_returns = np.zeros_like(forest.scratch_rewards)
    length = _read_line(forest, index, position, unused_returns, line)
    moves: list[int] = line[:length].tolist()
    return moves


def _root_moves(forest: Forest, children: Ints) -> _RootMoves:
    nodes = forest.nodes
    roots = nodes[:: forest.capacity]
    # An untried move's `NO_NODE` indexes some other node, so `is_tried` masks every look-up.
    is_tried = children != NO_NODE
    is_solved = is_tried & nodes["solved"][children]
    visits = np.where(is_tried, nodes["visits"][children], 0)

    winners = np.where(is_solved, nodes["winner"][children], NOBODY)
    is_lost = (winners != NOBODY) & (winners != roots["seat"][:, None])

    root_values = forest.value_sums[:: forest.capacity] / roots["weight"][:, None]
    by_seat = np.where(is_tried[:, :, None], forest.q_values[children], root_values[:, None])
    for_mover = by_seat[np.arange(len(roots)), :, roots["seat"]]
    return _RootMoves(is_tried, is_solved, is_lost, visits, for_mover, by_seat)


def _best_solved_moves(moves: _RootMoves) -> Bools:
    """The solved moves that have the highest exact Q-value."""
    exact_q = np.where(moves.is_solved, moves.completed_q, -np.inf)
    best_q = exact_q.max(axis=1, keepdims=True)
    return np.asarray(moves.is_solved & (exact_q >= best_q - Q_TOLERANCE))


def _moves_not_lost(moves: _RootMoves, allowed: Bools) -> Bools:
    """The allowed moves that are not proven to lose. If all are, a move must still be played."""
    not_lost = allowed & ~moves.is_lost
    has_hope = not_lost.any(axis=1, keepdims=True)
    return np.where(has_hope, not_lost, allowed)


def _finalists(moves: _RootMoves, candidates: Bools) -> Bools:
    """The candidates whose Q-values are known well enough for the move to be played.

    A finalist is solved, or has at least half the visits of the most visited unsolved candidate,
    as the moves of the last phase of sequential halving do.
    """
    unsolved = candidates & ~moves.is_solved
    most_visits = np.where(unsolved, moves.visits, 0).max(axis=1, keepdims=True)
    is_well_visited = moves.visits >= most_visits / 2
    return np.asarray(candidates & (moves.is_solved | is_well_visited))


def _softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


@kernel
def _read_roots(forest: Forest, children: Ints, slopes: Floats) -> None:
    for tree in range(len(children)):
        root = tree * forest.capacity
        max_visits = 0
        child_index = forest.nodes[root].child
        while child_index != NO_NODE:
            child = forest.nodes[child_index]
            children[tree, child.action] = child_index
            max_visits = max(max_visits, child.visits)
            child_index = child.sibling
        slopes[tree] = sigma_slope(forest, root, max_visits)


@kernel
def _read_line(forest: Forest, index: int, position: Bytes, returns: Floats, line: Ints) -> int:
    """Fill `line` for `principal_variation`, and return its length.

    Forced moves have no nodes, so the line is played again on `position`. A game may choose among
    its forced moves at random, and the line ends where that leads away from the tree.
    """
    copy_position(position, forest.positions[forest.nodes[index].parent])
    action = int64(forest.nodes[index].action)
    for ply in range(len(line)):
        line[ply] = action
        play_choice(forest, position, action, 1.0, returns)
        action = forced_move(forest, index // forest.capacity, position)
        if action != NO_MOVE:
            continue
        node = forest.nodes[index]
        has_moves = node.seat != CHANCE_SEAT and node.child != NO_NODE
        if not has_moves or _differ(position, forest.positions[index]):
            return ply + 1
        index = node.best_solved if node.solved else _most_visited_child(forest, index)
        action = int64(forest.nodes[index].action)
    return len(line)


@inline
def _differ(position: Bytes, other: Bytes) -> bool:
    differ = False
    for byte in range(len(position)):
        differ |= position[byte] != other[byte]
    return differ


@inline
def _most_visited_child(forest: Forest, index: int) -> int:
    child_index = forest.nodes[index].child
    best = child_index
    while child_index != NO_NODE:
        if forest.nodes[child_index].visits >= forest.nodes[best].visits:
            best = child_index
        child_index = forest.nodes[child_index].sibling
    return int(best)

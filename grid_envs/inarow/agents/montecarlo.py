"""Search for three or more players: Monte Carlo tree search, each seat playing for itself.

If every rival were taken to be flawless, it would settle for a draw in most games. So in the tree
a rival plays its best move only some of the time, and otherwise the greedy one.
"""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, int64, kernel
from grid_envs.core.game import NO_MOVE
from grid_envs.core.position import NOBODY
from grid_envs.core.streams import below, draw, pick
from grid_envs.inarow import threats
from grid_envs.inarow.agents.heuristic import greedy_move
from grid_envs.inarow.game import InARow
from grid_envs.inarow.moves import COUNTS, STONES
from grid_envs.inarow.rules import EMPTY, Lines, Rules, next_seat, wins
from grid_envs.support.arrays import Array, Bytes, Ints, Struct, Words

_MAX_NODES = 1 << 18
_SLICE = 2000  # Positions between returns to Python, which looks at the clock and for Ctrl-C.
_EXPLORATION = 0.8
_RANDOM_ONE_IN = 10  # How often a move beyond the tree strays from the greedy one.
_GREEDY_PERCENT = 75  # The share of rivals' moves in the tree that are greedy.

_ROOT, _NO_NODE = 0, -1
_NODE = np.dtype(
    [
        ("cell", "i4"),  # The move that leads here.
        ("first_child", "i4"),
        ("next_sibling", "i4"),
        ("children", "i4"),
        ("visits", "i4"),
        ("total", "f4"),  # The sum of the payoffs of the seat that made the move.
    ]
)


class Tree(NamedTuple):
    nodes: Array  # (_MAX_NODES,) of _NODE
    size: Ints  # One entry: how many nodes are in use.


class Scratch(NamedTuple):
    """The tree, and the game that is being played out."""

    tree: Tree
    path: Ints  # The nodes that the game has passed through, after the root.
    board: Bytes
    threats: Bytes
    legal: Bytes
    untried: Bytes  # The legal moves for which a node has no child yet.


def best_move(
    game: InARow, board: Bytes, seat: int, stream: Words, nodes: int, deadline: float | None
) -> int:
    """The most visited move, once the budget is spent. `board` must hold threat counts."""
    tree = Tree(np.empty(_MAX_NODES, _NODE), np.ones(1, np.int64))
    tree.nodes[_ROOT] = (NO_MOVE, _NO_NODE, _NO_NODE, 0, 0, 0)
    root, masks = (board[STONES], board[COUNTS:]), np.empty((2, game.cells), np.int8)
    scratch = Scratch(tree, np.empty(game.cells, np.int64), *map(np.empty_like, root), *masks)
    while nodes > 0:
        nodes -= _grow(game.rules, game.lines, scratch, *root, seat, stream, min(nodes, _SLICE))
        if deadline is not None and time.perf_counter() > deadline:
            break
    best = max(_root_children(tree), key=lambda child: (child["visits"], child["total"]))
    return int(best["cell"])


def _root_children(tree: Tree) -> Iterator[Struct]:
    child = tree.nodes[_ROOT]["first_child"]
    while child != _NO_NODE:
        yield tree.nodes[child]
        child = tree.nodes[child]["next_sibling"]


@kernel
def _grow(
    rules: Rules,
    lines: Lines,
    scratch: Scratch,
    board: Bytes,
    counts: Bytes,
    seat: int,
    stream: Words,
    budget: int,
) -> int:
    """Play games out from the root until they have visited `budget` positions. Return how many."""
    visited = 0
    while visited < budget:
        for cell in range(len(board)):
            scratch.board[cell] = board[cell]
        for entry in range(counts.size):
            scratch.threats.flat[entry] = counts.flat[entry]
        visited += _play_out(rules, lines, scratch, seat, stream)
    return visited


@inline
def _play_out(rules: Rules, lines: Lines, scratch: Scratch, searcher: int, stream: Words) -> int:
    """Play a game to its end, in the tree and then beyond it, and record it. Return its length."""
    nodes, empty_cells = scratch.tree.nodes, 0
    for cell in range(len(lines)):
        scratch.legal[cell] = scratch.board[cell] == EMPTY
        empty_cells += scratch.legal[cell]

    node, seat, winner = _ROOT, searcher, NOBODY
    moves = moves_in_tree = 0
    while moves < empty_cells and winner == NOBODY:
        word = draw(stream, 0)
        if node != _NO_NODE:
            if seat != searcher and below(draw(stream, 0), 100) < _GREEDY_PERCENT:
                node = _greedy_child(rules, lines, scratch, node, seat, word)
            else:
                node = _descend(rules, lines, scratch, node, seat, word)

        if node != _NO_NODE:
            cell = int64(nodes[node].cell)
            scratch.path[moves_in_tree] = node
            moves_in_tree += 1
            if nodes[node].visits == 0:  # The tree grows by one node a game.
                node = _NO_NODE
        elif below(draw(stream, 0), _RANDOM_ONE_IN) == 0:
            cell = pick(scratch.legal, word)
        else:
            cell = _greedy_among(rules, lines, scratch, scratch.legal, seat, word)

        if wins(rules, lines, scratch.board, cell, seat + 1):
            winner = seat
        threats.put(rules, lines, scratch.board, scratch.threats, cell, seat + 1)
        scratch.legal[cell] = 0
        seat = next_seat(rules, seat)
        moves += 1

    nodes[_ROOT].visits += 1
    for move in range(moves_in_tree):
        visited, mover = nodes[scratch.path[move]], (searcher + move) % rules.players
        visited.visits += 1
        if winner != NOBODY:
            visited.total += 1.0 if winner == mover else -1.0 / (rules.players - 1)
    return moves


@inline
def _descend(
    rules: Rules, lines: Lines, scratch: Scratch, node: int, seat: int, word: np.uint64
) -> int:
    """The child to visit: one that wins, a new one as visits grow, or else the best by UCB."""
    tree, parent = scratch.tree, scratch.tree.nodes[node]
    legal_moves = 0
    for cell in range(len(lines)):
        scratch.untried[cell] = scratch.legal[cell]
        legal_moves += scratch.legal[cell]

    best, best_bound = _NO_NODE, -math.inf
    index: int = parent.first_child
    while index != _NO_NODE:
        child = tree.nodes[index]
        scratch.untried[child.cell] = 0
        if wins(rules, lines, scratch.board, child.cell, seat + 1):
            return index
        spread = _EXPLORATION * math.sqrt(math.log(parent.visits) / child.visits)
        bound = child.total / child.visits + spread
        if bound > best_bound:
            best, best_bound = index, bound
        index = child.next_sibling

    if parent.children == legal_moves or parent.children**2 > parent.visits:
        return best
    cell = _greedy_among(rules, lines, scratch, scratch.untried, seat, word)
    added = _add_child(tree, node, cell)
    return best if added == _NO_NODE else added


@inline
def _greedy_child(
    rules: Rules, lines: Lines, scratch: Scratch, node: int, seat: int, word: np.uint64
) -> int:
    """The child for the greedy move, which is added if it is new."""
    nodes = scratch.tree.nodes
    cell = _greedy_among(rules, lines, scratch, scratch.legal, seat, word)
    index: int = nodes[node].first_child
    while index != _NO_NODE:
        if nodes[index].cell == cell:
            return index
        index = nodes[index].next_sibling
    return _add_child(scratch.tree, node, cell)


@inline
def _add_child(tree: Tree, node: int, cell: int) -> int:
    """Give a node a child for a move, and return it. A full tree gives `_NO_NODE`."""
    index: int = tree.size[0]
    if index == len(tree.nodes):
        return _NO_NODE
    parent, child = tree.nodes[node], tree.nodes[index]
    child.cell, child.first_child, child.next_sibling = cell, _NO_NODE, parent.first_child
    child.children, child.visits, child.total = 0, 0, 0
    parent.first_child = index
    parent.children += 1
    tree.size[0] += 1
    return index


@inline
def _greedy_among(
    rules: Rules, lines: Lines, scratch: Scratch, allowed: Bytes, seat: int, word: np.uint64
) -> int:
    board, counts = scratch.board, scratch.threats
    return greedy_move(rules, lines, board, counts, allowed, seat, word)

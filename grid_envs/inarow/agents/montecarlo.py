"""Search for three or more players: Monte Carlo tree search, each seat playing for itself.

If every rival were taken to be flawless, it would settle for a draw in most games. So in the tree
a rival plays its best move only some of the time, and otherwise the greedy one.
"""

import math
import time
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.streams import below, draw, pick
from grid_envs.core.turns import NOBODY
from grid_envs.inarow import threats
from grid_envs.inarow.agents.heuristic import greedy_move
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.rewards import payoff
from grid_envs.inarow.rules import EMPTY, Lines, next_seat, wins
from grid_envs.support.arrays import Array, Bytes, Ints, Struct, Words

_MAX_TREE = 1 << 18
_SLICE = 2000  # Positions between looks at the clock.
_EXPLORATION = 0.8
_RANDOM_ONE_IN = 10  # How often a playout strays from the greedy move.
_HABIT = 75  # The percentage of rivals' moves in the tree that are greedy.
_NONE = 0  # The root is no one's child or sibling.

# `total` sums the payoffs of the seat that moved into the node.
_NODE = np.dtype(
    [(name, "i4") for name in ("cell", "child", "sibling", "children", "visits")]
    + [("total", "f4")]
)


class Work(NamedTuple):
    tree: Array  # Of _NODE. The root's `cell` holds how many nodes are in use.
    path: Ints
    board: Bytes
    threats: Bytes
    legal: Bytes
    untried: Bytes
    scores: Array


class TreeSearch:
    def __init__(self, engine: InARowEngine) -> None:
        self.engine = engine
        batch = engine.batch
        arrays = (batch.boards, batch.threats, batch.legal, batch.legal, batch.scores)
        path = np.empty(engine.options.cells, np.int64)
        self.work = Work(np.empty(_MAX_TREE, _NODE), path, *(each[0].copy() for each in arrays))

    def best_move(self, game: int, stream: Words, nodes: int, deadline: float | None) -> int:
        engine, batch, tree = self.engine, self.engine.batch, self.work.tree
        tree[0] = (1, _NONE, _NONE, 0, 0, 0)
        root = (batch.boards[game], batch.threats[game], int(batch.turns[game]))
        while True:
            nodes -= _grow(engine.rules, engine.table, self.work, *root, stream, min(nodes, _SLICE))
            if nodes <= 0 or (deadline is not None and time.perf_counter() > deadline):
                break
        children = [tree[tree[0]["child"]]]
        while children[-1]["sibling"] != _NONE:
            children.append(tree[children[-1]["sibling"]])
        return int(max(children, key=lambda child: (child["visits"], child["total"]))["cell"])


@inline
def _child(tree: Array, node: int, cell: int) -> int:
    """The node's child for a move. It is added if it is new, and _NONE if the tree is full."""
    parent = tree[node]
    index: int = parent.child
    while index != _NONE and tree[index].cell != cell:
        index = tree[index].sibling
    if index == _NONE and tree[0].cell < len(tree):
        index, new = tree[0].cell, tree[tree[0].cell]
        new.cell, new.child, new.sibling = cell, _NONE, parent.child
        new.children, new.visits, new.total = 0, 0, 0
        parent.child = index
        parent.children += 1
        tree[0].cell += 1
    return index


@inline
def _descend(rules: Struct, lines: Lines, work: Work, node: int, seat: int, word: np.uint64) -> int:
    """The child to visit: a new one, in greedy's order, as visits grow, else the best by UCB."""
    tree, parent = work.tree, work.tree[node]
    untried = 0
    for cell in range(len(lines)):
        work.untried[cell] = work.legal[cell]
        untried += work.legal[cell]
    best, best_bound, child = _NONE, -math.inf, parent.child
    while child != _NONE:
        each = tree[child]
        work.untried[each.cell] = 0
        if wins(rules, lines, work.board, each.cell, seat + 1):
            return int(child)
        spread = _EXPLORATION * math.sqrt(math.log(parent.visits) / each.visits)
        if each.total / each.visits + spread > best_bound:
            best, best_bound = child, each.total / each.visits + spread
        child = each.sibling
    widen = parent.children < untried and parent.children**2 <= parent.visits
    if not widen or tree[0].cell == len(tree):
        return best
    cell = greedy_move(
        rules, lines, work.board, work.threats, work.untried, seat, word, work.scores
    )
    return _child(tree, node, cell)


@inline
def _playout(rules: Struct, lines: Lines, work: Work, first: int, stream: Words) -> int:
    """Play one game to its end, in the tree and then greedily, and record it. Return its length."""
    empty = 0
    for cell in range(len(lines)):
        work.legal[cell] = work.board[cell] == EMPTY
        empty += work.legal[cell]
    node, depth, seat, winner, length, in_tree = 0, 0, first, NOBODY, 0, True
    while length < empty and winner == NOBODY:
        word = draw(stream, 0)
        if in_tree and seat != first and below(draw(stream, 0), 100) < _HABIT:
            cell = greedy_move(
                rules, lines, work.board, work.threats, work.legal, seat, word, work.scores
            )
            node = _child(work.tree, node, cell)
        elif in_tree:
            node = _descend(rules, lines, work, node, seat, word)
        in_tree = node != _NONE and in_tree
        if in_tree:
            cell, work.path[depth] = np.int64(work.tree[node].cell), node  # type: ignore[assignment]
            depth += 1
            in_tree = work.tree[node].visits > 0
        elif below(draw(stream, 0), _RANDOM_ONE_IN) == 0:
            cell = pick(work.legal, word)
        else:
            cell = greedy_move(
                rules, lines, work.board, work.threats, work.legal, seat, word, work.scores
            )
        winner = seat if wins(rules, lines, work.board, cell, seat + 1) else NOBODY
        threats.update(rules, lines, work.board, work.threats, cell, seat + 1, np.int64(1))  # type: ignore[arg-type]
        work.board[cell], work.legal[cell] = seat + 1, 0
        seat = next_seat(rules, seat)
        length += 1
    work.tree[0].visits += 1
    for step in range(depth):
        visited = work.tree[work.path[step]]
        visited.visits += 1
        visited.total += payoff(rules.players, winner, (first + step) % rules.players)
    return length


@kernel
def _grow(
    rules: Struct,
    lines: Lines,
    work: Work,
    board: Bytes,
    counts: Bytes,
    seat: int,
    stream: Words,
    nodes: int,
) -> int:
    """Run playouts from the root until they have visited `nodes` positions. Return how many."""
    visited = 0
    while visited < nodes:
        for cell in range(len(board)):
            work.board[cell] = board[cell]
        for entry in range(counts.size):
            work.threats.flat[entry] = counts.flat[entry]
        visited += _playout(rules, lines, work, seat, stream)
    return visited

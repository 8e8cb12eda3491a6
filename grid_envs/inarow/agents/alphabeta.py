"""Two-player search: iterative-deepening alpha-beta that follows forcing sequences to the end.

In Gomoku's terms: replies to fours cost no depth, nor do replies to open threes until a line is
twice the nominal depth. Past the depth limit a player who is not under threat may only make
fours, each in line with the last. So it sees wins by long runs of threats.
"""

import time
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.jit import inline, kernel
from grid_envs.core.streams import below, draw
from grid_envs.inarow import threats
from grid_envs.inarow.agents.heuristic import score_cells
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.renju import forbidden
from grid_envs.inarow.rules import EMPTY, Lines
from grid_envs.inarow.threats import completes, plane
from grid_envs.support.arrays import Array, Bytes, Ints, Struct, Words

_WIN = 1 << 40
_DECIDED = _WIN - 1000
# How many moves a node tries, best first. A board of at most `_ROOT_WIDTH` cells gets them all.
_ROOT_WIDTH, _FORCED_WIDTH, _WIDTH = 24, 10, 6
_MAX_PLY = 60
_THREAT_DEPTH = 12
_SLOTS = 1 << 16
_TIMED_NODES = 2000  # The first slice of a timed search, which measures its speed.
_EXACT, _LOWER, _UPPER = range(3)
_ANY, _DEFENCES, _FOURS = range(3)  # Which moves a node tries. Defences include its own fours.
_NODES, _DEPTH, _BEST = range(3)  # Entries of `Work.tally`.

_ENTRY = np.dtype(
    [("key", "u8"), ("value", "i8"), ("move", "i2"), ("depth", "i2"), ("bound", "i1")], align=True
)


class Work(NamedTuple):
    board: Bytes
    threats: Bytes
    shapes: Ints | None
    keys: Words  # (2, cells): a position's key is the XOR of its stones' keys.
    table: Array  # (_SLOTS,) of _ENTRY
    moves: Ints  # (_MAX_PLY, _ROOT_WIDTH)
    path: Ints  # (_MAX_PLY,): the line being searched
    scores: Array  # (cells,) float32
    noise: Array  # (cells,) float32, near 1: orders equal cells differently for each seed.
    tally: Ints  # Nodes left, the nominal depth and the best root move.


class AlphaBeta:
    def __init__(self, engine: InARowEngine) -> None:
        self.engine = engine
        cells = engine.options.cells
        self.work = Work(
            engine.batch.boards[0].copy(),
            engine.batch.threats[0].copy(),
            engine.batch.shapes,
            np.empty((2, cells), np.uint64),
            np.empty(_SLOTS, _ENTRY),
            np.empty((_MAX_PLY, _ROOT_WIDTH), np.int64),
            np.empty(_MAX_PLY, np.int64),
            np.empty(cells, np.float32),
            np.empty(cells, np.float32),
            np.zeros(3, np.int64),
        )

    def best_move(self, game: int, stream: Words, nodes: int, deadline: float | None) -> int:
        engine, work, batch = self.engine, self.work, self.engine.batch
        work.board[:], work.threats[:] = batch.boards[game], batch.threats[game]
        work.table["key"] = 0
        _shuffle(work, stream)
        seat, empty = int(batch.turns[game]), engine.options.cells - int(batch.counts[game])
        started, spent, key = time.perf_counter(), 0, np.uint64(1)
        for depth in range(1, min(empty, _MAX_PLY // 2) + 1):
            budget = nodes - spent
            if deadline is not None:
                now = time.perf_counter()
                affordable = spent * (deadline - now) / (now - started) if spent else _TIMED_NODES
                budget = min(budget, int(affordable))
            if depth > 1 and budget <= 0:
                break
            work.tally[_NODES], work.tally[_DEPTH] = budget, depth
            value = _search(engine.rules, engine.table, work, key, seat, depth, 0, -_WIN, _WIN)
            spent += max(budget - int(work.tally[_NODES]), 1)
            if work.tally[_NODES] <= 0 or abs(value) > _DECIDED:
                break
        return int(work.tally[_BEST])


@kernel
def _shuffle(work: Work, stream: Words) -> None:
    for cell in range(len(work.noise)):
        work.keys[0, cell], work.keys[1, cell] = draw(stream, 0), draw(stream, 0)
        work.noise[cell] = 1 + below(draw(stream, 0), 1000) * 1e-5


@inline
def _put(rules: Struct, lines: Lines, work: Work, cell: int, seat: int) -> None:
    threats.update(rules, lines, work.board, work.threats, cell, seat + 1, np.int64(1))  # type: ignore[arg-type]
    work.board[cell] = seat + 1


@inline
def _take(rules: Struct, lines: Lines, work: Work, cell: int, seat: int) -> None:
    work.board[cell] = EMPTY
    threats.update(rules, lines, work.board, work.threats, cell, seat + 1, np.int64(-1))  # type: ignore[arg-type]


@inline
def _playable(lines: Lines, work: Work, cell: int, seat: int) -> bool:
    if work.board[cell] != EMPTY:
        return False
    return not (seat == 0 and forbidden(lines, work.shapes, work.board, work.threats, cell))


@inline
def _windows(rules: Struct, work: Work, seat: int, stones: int) -> int:
    """k times the number of a seat's open windows with this many stones."""
    counts, total = work.threats[plane(rules, seat, stones)], np.int32(0)
    for cell in range(len(counts)):
        total = np.int32(total + counts[cell])
    return int(total)


@inline
def _winning_cell(rules: Struct, lines: Lines, work: Work, seat: int) -> int:
    if _windows(rules, work, seat, rules.k - 1):
        for cell in range(len(lines)):
            if completes(rules, lines, work.board, work.threats, cell, seat):
                return cell
    return -1


@inline
def _threatens(rules: Struct, lines: Lines, work: Work, seat: int) -> bool:
    """Whether one stone would give `seat` two cells to win on, as with an open three."""
    near, most = work.threats[plane(rules, seat, rules.k - 2)], np.int8(0)
    for cell in range(len(lines)):
        most = max(most, near[cell] if work.board[cell] == EMPTY else np.int8(0))
    for cell in range(len(lines) if most >= 2 else 0):
        if near[cell] >= 2 and _playable(lines, work, cell, seat):
            _put(rules, lines, work, cell, seat)
            wins = 0
            for other in lines[cell].flat:
                if other < len(lines):
                    wins += completes(
                        rules, lines, work.board, work.threats, int(np.int64(other)), seat
                    )
            _take(rules, lines, work, cell, seat)
            if wins >= 2:
                return True
    return False


@inline
def _in_line(rules: Struct, cell: int, other: int) -> bool:
    """Whether a window could hold both cells."""
    down = abs(cell // rules.cols - other // rules.cols)
    across = abs(cell % rules.cols - other % rules.cols)
    return bool(max(down, across) < rules.k and (down == across or down * across == 0))


@inline
def _evaluate(rules: Struct, work: Work, seat: int, ply: int) -> int:
    """Open windows, weighted by how full they are.

    The mover's count half as much again, and so do those of the searcher's opponent: a side that
    lets an attack build up is lost before the search can see it.
    """
    value, weight = 0, 1
    ours, theirs = (9, 4) if ply % 2 else (6, 6)
    for stones in range(max(1, rules.k - 8), rules.k):
        own, other = _windows(rules, work, seat, stones), _windows(rules, work, 1 - seat, stones)
        value += weight * (ours * own - theirs * other)
        weight *= 4
    return value


@kernel
def _candidates(
    rules: Struct, lines: Lines, work: Work, seat: int, ply: int, kinds: int, first: int
) -> int:
    """List the most promising moves in `work.moves[ply]`, `first` first. Return how many."""
    scores, moves = work.scores, work.moves[ply]
    own, other = (
        work.threats[plane(rules, seat, rules.k - 2)],
        work.threats[plane(rules, 1 - seat, rules.k - 2)],
    )
    score_cells(rules, work.threats, seat, scores)
    for cell in range(len(lines)):
        wanted = (work.board[cell] == EMPTY) & (
            (kinds == _ANY) | (own[cell] > 0) | ((kinds == _DEFENCES) & (other[cell] > 0))
        )
        scores[cell] = (scores[cell] + 1) * work.noise[cell] if wanted else 0
    if first >= 0 and scores[first] > 0:
        scores[first] = np.inf
    width = _WIDTH if kinds == _ANY else _FORCED_WIDTH
    if ply == 0 or len(lines) <= _ROOT_WIDTH:
        width = _ROOT_WIDTH
    floor, count = np.float32(0), 0
    for cell in range(len(lines)):
        if scores[cell] > floor and _playable(lines, work, cell, seat):
            count = min(count + 1, width)
            place = count - 1
            while place > 0 and scores[moves[place - 1]] < scores[cell]:
                moves[place] = moves[place - 1]
                place -= 1
            moves[place] = cell
            floor = scores[moves[count - 1]] if count == width else floor
    return count


@kernel
def _search(
    rules: Struct,
    lines: Lines,
    work: Work,
    key: np.uint64,
    seat: int,
    depth: int,
    ply: int,
    alpha: int,
    beta: int,
) -> int:
    """The position's value for `seat`, who is to move. It means nothing once nodes run out."""
    work.tally[_NODES] -= 1
    cell = _winning_cell(rules, lines, work, seat)
    if cell >= 0:
        if ply == 0:
            work.tally[_BEST] = cell
        return _WIN - ply
    if ply == _MAX_PLY:
        return _evaluate(rules, work, seat, ply)
    entry, hint = work.table[key % np.uint64(_SLOTS)], -1
    if entry.key == key:
        hint = entry.move
        too_good = entry.bound != _UPPER and entry.value >= beta
        too_bad = entry.bound != _LOWER and entry.value <= alpha
        if ply > 0 and entry.depth >= depth and (entry.bound == _EXACT or too_good or too_bad):
            return int(entry.value)
    if ply == 0 and depth > 1:
        hint = work.tally[_BEST]

    best, cost, kinds, count = -_WIN, 1, _ANY, -1
    block = _winning_cell(rules, lines, work, 1 - seat)
    if block >= 0 and _playable(lines, work, block, seat):
        work.moves[ply, 0], count, cost = block, 1, 0
    elif block >= 0 and ply > 0:
        return ply + 1 - _WIN
    elif depth < 0:  # Within a run of fours.
        kinds = _FOURS
    elif len(lines) > _ROOT_WIDTH and _threatens(rules, lines, work, 1 - seat):
        kinds, cost = _DEFENCES, int(ply >= 2 * work.tally[_DEPTH])
    elif depth == 0:
        kinds = _FOURS
    if kinds == _FOURS:
        best = _evaluate(rules, work, seat, ply)
        if best >= beta or depth <= -_THREAT_DEPTH or not _windows(rules, work, seat, rules.k - 2):
            count = 0
    if count < 0:
        count = _candidates(rules, lines, work, seat, ply, kinds, hint)
    if count == 0 and kinds == _DEFENCES and ply == 0:  # Lost, but a legal move is still due.
        kinds = _ANY
        count = _candidates(rules, lines, work, seat, ply, kinds, hint)
    if count == 0 and kinds != _FOURS:
        best = 0 if kinds == _ANY else ply + 3 - _WIN  # With no legal move, it is a draw.

    chosen, floor = -1, alpha
    for index in range(count):
        cell, alpha = work.moves[ply, index], max(alpha, best)
        # Past the depth limit a threat only counts if it wins, which a narrow window tests fast.
        low, high = (_DECIDED, _WIN) if kinds == _FOURS else (alpha, beta)
        if kinds == _FOURS and depth < 0 and not _in_line(rules, cell, work.path[ply - 2]):
            continue
        if ply == 0 and best < -_DECIDED:  # If nodes run out, an untried move beats a lost one.
            work.tally[_BEST] = cell
        work.path[ply] = cell
        _put(rules, lines, work, cell, seat)
        after = key ^ work.keys[seat, cell]
        value = -_search(rules, lines, work, after, 1 - seat, depth - cost, ply + 1, -high, -low)
        _take(rules, lines, work, cell, seat)
        if work.tally[_NODES] <= 0:
            return 0
        if value > best and (value > low or low == alpha):
            best, chosen = value, cell
        if ply == 0 and chosen >= 0:
            work.tally[_BEST] = chosen
        if best >= beta:
            break
    entry.key, entry.value, entry.move, entry.depth = key, best, chosen, depth
    entry.bound = _LOWER if best >= beta else _UPPER if best <= floor else _EXACT
    return best

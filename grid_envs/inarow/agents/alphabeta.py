"""Two-player search: iterative-deepening alpha-beta that follows forcing sequences to the end.

It is a fail-soft negamax with a Zobrist-keyed transposition table, whose move is tried first. A
node tries only its most promising moves (forward pruning). `tactics` defines the words below.

- Extensions: a reply to a four costs no depth. Nor does a reply to an open three, until the line
  is twice as long as the nominal depth.
- Quiescence: past the depth limit, a player who has no four to block may stand pat or make a four,
  each in line with the last. So the search finds a victory by continuous fours (VCF).
"""

import time
from typing import NamedTuple

import numpy as np

from grid_envs.compiled.interrupts import allow_interrupt
from grid_envs.compiled.jit import inline, kernel, section
from grid_envs.core.players.agent import MoveStats
from grid_envs.core.rules.game import NO_MOVE
from grid_envs.core.rules.prng import below, random_bits
from grid_envs.inarow.agents import tactics
from grid_envs.inarow.agents.tactics import ANY_MOVE, BLOCK, DEFENCES, FOURS, Position
from grid_envs.inarow.game import InARow
from grid_envs.inarow.kernels.moves import COUNTS, STONES
from grid_envs.inarow.kernels.rules import EMPTY, Lines, Rules
from grid_envs.support.arrays import Array, Bytes, Ints, Struct, Words

_WIN = 1 << 40  # Less the ply at which it comes, so that a sooner win is a better one.
_DECIDED = _WIN - 1000  # Every value above this is a win.
_DRAW = 0

# How many moves a node tries. A board of at most `_ROOT_WIDTH` cells gets them all.
_ROOT_WIDTH = 24
_FORCED_WIDTH = 10  # For fours, and for defences against an open three.
_WIDTH = 6

_MAX_PLY = 60
_MAX_FOURS = 12  # How far past the depth limit a run of fours is followed.
_TIMED_NODES = 2000  # The first slice of a timed search, which measures its speed.
_NODES_PER_INTERRUPT = 4096

_SLOTS = 1 << 16
_ROOT_KEY = np.uint64(1)  # An unused slot of the table has key 0.
# What an entry's value is of the true value.
_EXACT = 0
_LOWER_BOUND = 1
_UPPER_BOUND = 2
_ENTRY = np.dtype(
    [("key", "u8"), ("value", "i8"), ("move", "i2"), ("depth", "i2"), ("bound", "i1")], align=True
)
_PROGRESS = np.dtype([("nodes_left", "i8"), ("nominal_depth", "i8"), ("best_move", "i8")])


class Scratch(NamedTuple):
    position: Position
    stone_keys: Words  # (2, cells): each move XORs its stone's key into the position's.
    table: Array  # (_SLOTS,) of _ENTRY: the transposition table.
    moves: Ints  # (_MAX_PLY, _ROOT_WIDTH): the moves to try at each ply.
    path: Ints  # (_MAX_PLY,): the line being searched.
    progress: Struct  # Of _PROGRESS.


def best_line(
    game: InARow, board: Bytes, seat: int, rng_state: Words, nodes: int, deadline: float | None
) -> MoveStats:
    """Search one ply deeper each time, until the game is decided or the budget is spent.

    The search makes its moves on `board`, which must hold threat counts. It tries only the
    promising moves, so a win or loss that it finds is not marked as proven.
    """
    scratch = _new_scratch(game, board, rng_state)
    progress = scratch.progress
    empty_cells = int(np.count_nonzero(game.shown(board) == EMPTY))
    started = time.perf_counter()
    spent = 0
    for depth in range(1, min(empty_cells, _MAX_PLY // 2) + 1):
        budget = nodes - spent
        if deadline is not None:
            budget = min(budget, _nodes_until(deadline, started, spent))
        if depth > 1 and budget <= 0:
            break
        progress["nodes_left"] = budget
        progress["nominal_depth"] = depth
        value = _search(game.rules, game.lines, scratch, _ROOT_KEY, seat, depth, 0, -_WIN, _WIN)
        spent += max(budget - int(progress["nodes_left"]), 1)
        if progress["nodes_left"] <= 0 or abs(value) > _DECIDED:
            break
    is_decided = progress["nodes_left"] > 0 and abs(value) > _DECIDED
    line = _principal_variation(scratch, seat)
    return MoveStats(line[0], value=float(np.sign(value)) if is_decided else np.nan, line=line)


def _new_scratch(game: InARow, board: Bytes, rng_state: Words) -> Scratch:
    scores = np.empty(game.cells, np.float32)
    noise = np.empty(game.cells, np.float32)
    stone_keys = np.empty((2, game.cells), np.uint64)
    _sample_keys_and_noise(rng_state, stone_keys, noise)
    return Scratch(
        position=Position(board[STONES], board[COUNTS:], game.shapes, scores, noise),
        stone_keys=stone_keys,
        table=np.zeros(_SLOTS, _ENTRY),
        moves=np.empty((_MAX_PLY, _ROOT_WIDTH), np.int64),
        path=np.empty(_MAX_PLY, np.int64),
        progress=np.zeros(1, _PROGRESS)[0],
    )


def _principal_variation(scratch: Scratch, seat: int) -> list[int]:
    """The best move, and the moves after it as far as the transposition table holds them."""
    line = [int(scratch.progress["best_move"])]
    key = _ROOT_KEY
    while True:
        key ^= scratch.stone_keys[seat, line[-1]]
        seat = 1 - seat
        entry = scratch.table[key % np.uint64(_SLOTS)]
        if entry["key"] != key or entry["move"] == NO_MOVE:
            return line
        line.append(int(entry["move"]))


def _nodes_until(deadline: float, started: float, spent: int) -> int:
    """How many more nodes there is time for, at the speed so far."""
    if not spent:
        return _TIMED_NODES
    now = time.perf_counter()
    return int(spent * (deadline - now) / (now - started))


@kernel
def _sample_keys_and_noise(rng_state: Words, stone_keys: Words, noise: Array) -> None:
    for cell in range(len(noise)):
        stone_keys[0, cell] = random_bits(rng_state, 0)
        stone_keys[1, cell] = random_bits(rng_state, 0)
        noise[cell] = 1 + below(random_bits(rng_state, 0), 1000) * 1e-5


@kernel
def _search(
    rules: Rules,
    lines: Lines,
    scratch: Scratch,
    key: np.uint64,
    seat: int,
    depth: int,
    ply: int,
    alpha: int,
    beta: int,
) -> int:
    """The position's value for `seat`, who is to move. It means nothing once nodes run out.

    `depth` is how many moves are left to the depth limit, and is negative past it. `ply` is how
    many have been made since the root, where `progress.best_move` is kept up to date.
    """
    position = scratch.position
    progress = scratch.progress
    at_root = ply == 0
    progress.nodes_left -= 1
    if progress.nodes_left % _NODES_PER_INTERRUPT == 0:
        allow_interrupt()
    win = tactics.winning_cell(rules, lines, position, seat)
    if win != NO_MOVE:
        if at_root:
            progress.best_move = win
        return _WIN - ply
    if ply == _MAX_PLY:
        return tactics.static_value(rules, position, seat, ply % 2 == 0)

    entry = scratch.table[key % np.uint64(_SLOTS)]
    hint = NO_MOVE  # The move to try first.
    if entry.key == key:
        if not at_root and _gives_cutoff(entry, depth, alpha, beta):
            return int(entry.value)
        hint = entry.move
    if at_root and depth > 1:
        hint = progress.best_move

    block = tactics.winning_cell(rules, lines, position, 1 - seat)
    if block != NO_MOVE and tactics.playable(lines, position, block, seat):
        kind = BLOCK
    elif block != NO_MOVE and not at_root:  # Renju forbids the only defence.
        return _loss_at(ply + 1)
    else:
        kind = _kind_of_move(rules, lines, position, seat, depth)
    depth_after = depth if _costs_no_depth(kind, ply, progress.nominal_depth) else depth - 1
    if kind == BLOCK:
        scratch.moves[ply, 0] = block
        count = 1
        best = -_WIN
    elif kind == FOURS:
        count, best = _list_fours(rules, lines, scratch, seat, depth, ply, beta, hint)
    else:
        count, best = _list_moves(rules, lines, scratch, seat, kind, ply, hint)

    best_move = NO_MOVE
    in_run_of_fours = kind == FOURS and depth < 0
    for cell in scratch.moves[ply, :count]:
        if in_run_of_fours and not tactics.share_a_window(rules, cell, scratch.path[ply - 2]):
            continue
        if at_root and best < -_DECIDED:  # If nodes run out, an untried move beats a lost one.
            progress.best_move = cell
        assured = max(alpha, best)
        low = assured
        high = beta
        if kind == FOURS:
            # Past the depth limit a four only counts if it wins, which a narrow window tests fast.
            low = _DECIDED
            high = _WIN

        scratch.path[ply] = cell
        tactics.make_move(rules, lines, position, cell, seat)
        child = key ^ scratch.stone_keys[seat, cell]
        value = -_search(rules, lines, scratch, child, 1 - seat, depth_after, ply + 1, -high, -low)
        tactics.unmake_move(rules, lines, position, cell, seat)
        if progress.nodes_left <= 0:
            return _DRAW

        missed_narrow_window = low != assured and value <= low
        if value > best and not missed_narrow_window:
            best = value
            best_move = cell
        if at_root and best_move != NO_MOVE:
            progress.best_move = best_move
        if best >= beta:
            break

    entry.key = key
    entry.value = best
    entry.move = best_move
    entry.depth = depth
    entry.bound = _bound(best, alpha, beta)
    return best


@inline
def _loss_at(ply: int) -> int:
    return ply - _WIN


@inline
def _bound(value: int, alpha: int, beta: int) -> int:
    if value >= beta:
        return _LOWER_BOUND
    return _UPPER_BOUND if value <= alpha else _EXACT


@inline
def _gives_cutoff(entry: Struct, depth: int, alpha: int, beta: int) -> bool:
    """Whether a position's entry in the table makes searching it needless."""
    too_good = entry.bound == _LOWER_BOUND and entry.value >= beta
    too_bad = entry.bound == _UPPER_BOUND and entry.value <= alpha
    return bool(entry.depth >= depth and (entry.bound == _EXACT or too_good or too_bad))


@section
def _kind_of_move(rules: Rules, lines: Lines, position: Position, seat: int, depth: int) -> int:
    """Which moves a seat with no four to block should try."""
    if depth < 0:
        return FOURS
    if len(lines) > _ROOT_WIDTH and tactics.has_open_three(rules, lines, position, 1 - seat):
        return DEFENCES
    return FOURS if depth == 0 else ANY_MOVE


@inline
def _costs_no_depth(kind: int, ply: int, nominal_depth: int) -> bool:
    return kind == BLOCK or (kind == DEFENCES and ply < 2 * nominal_depth)


@section
def _list_fours(
    rules: Rules,
    lines: Lines,
    scratch: Scratch,
    seat: int,
    depth: int,
    ply: int,
    beta: int,
    hint: int,
) -> tuple[int, int]:
    """List the fours to try. Return their number, and the stand-pat value of making none."""
    value = tactics.static_value(rules, scratch.position, seat, ply % 2 == 0)
    if value >= beta or depth <= -_MAX_FOURS:
        return 0, value
    if not tactics.can_make_a_four(rules, scratch.position, seat):
        return 0, value
    return _list_best(rules, lines, scratch, seat, FOURS, ply, hint), value


@section
def _list_moves(
    rules: Rules, lines: Lines, scratch: Scratch, seat: int, kind: int, ply: int, hint: int
) -> tuple[int, int]:
    """List the moves of a `kind` to try. Return their number, and the value they must beat."""
    count = _list_best(rules, lines, scratch, seat, kind, ply, hint)
    if count == 0 and kind == DEFENCES:
        if ply > 0:  # The open three becomes a straight four, and then a five.
            return 0, _loss_at(ply + 3)
        count = _list_best(rules, lines, scratch, seat, ANY_MOVE, ply, hint)  # The root must move.
    if count == 0:
        return 0, _DRAW
    return count, -_WIN


@inline
def _list_best(
    rules: Rules, lines: Lines, scratch: Scratch, seat: int, kind: int, ply: int, hint: int
) -> int:
    width = _WIDTH if kind == ANY_MOVE else _FORCED_WIDTH
    if ply == 0 or len(lines) <= _ROOT_WIDTH:
        width = _ROOT_WIDTH
    moves = scratch.moves[ply, :width]
    return tactics.best_moves(rules, lines, scratch.position, seat, kind, hint, moves)

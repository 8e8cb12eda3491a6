"""2048's rules in plain Python, on tile values. It shares nothing with the package."""

import math
from itertools import groupby, pairwise

WALL = -1


def _packed(line):
    return [t for t in line if t] + [0] * line.count(0)


def _pair_up(tiles):
    out, score = [], 0
    for tile, run in groupby(tiles):
        count = len(list(run))
        pairs = count // 2 if tile > 0 else 0
        out += [2 * tile] * pairs + [tile] * (count - 2 * pairs)
        score += 2 * tile * pairs
    return out, score


def _cascade(line):
    line, score = list(line), 0
    while True:
        before = list(line)
        while any(a > 0 and a == b for a, b in pairwise(line)):
            for j in range(len(line) - 1):
                if line[j] > 0 and line[j] == line[j + 1]:
                    line[j : j + 2] = 2 * line[j], 0
                    score += line[j]
        line = _packed(line)
        if line == before:
            return line, score


def move_line(line, merge="classic", blocker_mode="sliding"):
    if blocker_mode == "fixed" and WALL in line:
        wall = line.index(WALL)
        left, a = move_line(line[:wall], merge, blocker_mode)
        right, b = move_line(line[wall + 1 :], merge, blocker_mode)
        return [*left, WALL, *right], a + b
    if merge == "cascade":
        return _cascade(line)
    order = -1 if merge == "far_first" else 1
    tiles, score = _pair_up([t for t in line if t][::order])
    return tiles[::order] + [0] * (len(line) - len(tiles)), score


def move(board, action, merge="classic", blocker_mode="sliding"):
    vertical, order = action in (0, 2), -1 if action in (1, 2) else 1
    lines = [list(line) for line in (zip(*board, strict=True) if vertical else board)]
    moved = [move_line(line[::order], merge, blocker_mode) for line in lines]
    lines = [line[::order] for line, _ in moved]
    rows = [list(row) for row in zip(*lines, strict=True)] if vertical else lines
    return rows, sum(score for _, score in moved)


def legal(board, options):
    full = all(all(row) for row in board)
    if (full and options.end_when_full) or max(map(max, board)) >= (options.target or 2**99):
        return [False] * 4
    return [
        (options.spawn_on_noop and not full)
        or move(board, action, options.merge, options.blocker_mode)[0] != board
        for action in range(4)
    ]


def _cells(board):
    return [tile for row in board for tile in row]


def _lines(board):
    """Every row and column as exponents, and whether it is on the edge."""
    exponents = [[tile.bit_length() - 1 if tile > 0 else tile for tile in row] for row in board]
    for lines in (exponents, list(zip(*exponents, strict=True))):
        for number, line in enumerate(lines):
            yield list(line), number in (0, len(lines) - 1)


def _rises_and_falls(line, power=1):
    steps = [max(b, 0) ** power - max(a, 0) ** power for a, b in pairwise(line)]
    return sum(s for s in steps if s > 0), -sum(s for s in steps if s < 0)


def _roughness(line):
    return sum(abs(a - b) for a, b in pairwise(line) if a > 0 and b > 0)


def reward_terms(before, action, after, options):
    """Each named term's reward for a legal move that led to `after`, spawn included."""
    slid, score = move(before, action, options.merge, options.blocker_mode)
    goal, old_top, top = options.target or 2048, max(_cells(before)), max(_cells(after))
    return {
        "score": score,
        "log_score": math.log2(1 + score),
        "survival": 1,
        "win": old_top < goal <= top,
        "new_max_tile": top > old_top,
        "loss": not any(legal(after, options)) and top < goal,
        "merges": _cells(slid).count(0) - _cells(before).count(0),
    }


def potentials(board):
    cells = _cells(board)
    return {
        "empty": cells.count(0) / len(cells),
        "monotonic": -sum(min(_rises_and_falls(line)) for line, _ in _lines(board)) / len(cells),
        "corner": max(cells) in (board[0][0], board[0][-1], board[-1][0], board[-1][-1]),
        "smooth": -sum(_roughness(line) for line, _ in _lines(board)) / len(cells),
    }


def _pairs(line):
    """The exponent of each pair that a move along the line would merge."""
    runs = groupby(e for e in line if e)
    return [e for e, run in runs if e > 0 for _ in range(len(list(run)) // 2)]


def _openings(line):
    return sum(sorted(pair) == [0, 1] for pair in pairwise(line))


def _descent(line):
    count = 0
    while count < len(line) and 0 < line[count] <= line[max(count - 1, 0)]:
        count += 1
    return count * line[0]


def _promise(line, on_edge):
    squares = _rises_and_falls(line, 2)
    return (
        -370 * sum(e * e for e in line if e > 0)
        + sum(320 * e * e - 1850 * on_edge for e in _pairs(line))
        + 740 * _openings(line)
        + 93 * max(_descent(line), _descent(line[::-1]))
        - 330 * _roughness(line)
        - 66 * sum(squares)
        - 90 * min(squares)
    )


def features(board, allowed, options):
    cells, measures, promises = len(_cells(board)), [[0] * 8 for _ in range(4)], {}
    for action in filter(allowed.__getitem__, range(4)):
        after, score = move(board, action, options.merge, options.blocker_mode)
        lines, shape = list(_lines(after)), potentials(after)
        pairs = sum(len(_pairs(line)) for line, _ in lines)
        danger = (_cells(after).count(0) + pairs + any(_openings(line) for line, _ in lines)) ** -2
        promises[action] = sum(_promise(*line) for line in lines) - 85_000 * danger
        shares = [shape["empty"], pairs / cells, -shape["monotonic"], -shape["smooth"]]
        measures[action][:7] = [1, score / (score + 64), *shares, danger]
    for action, promise in promises.items():
        measures[action][7] = 1 / (1 + (max(promises.values()) - promise) / 2500)
    exponents = [math.log2(tile) if tile > 0 else tile for tile in _cells(board)]
    return [e / 10 for e in exponents] + [m for four in zip(*measures, strict=True) for m in four]

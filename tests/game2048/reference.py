"""2048's rules in plain Python, on tile values. It shares nothing with the package."""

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

"""K in a row in plain Python. It shares nothing with the package."""

from itertools import groupby, product

STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))


def lines(rows, cols):
    """Every full line of the board, as lists of (row, col)."""
    inside = set(product(range(rows), range(cols)))
    for (row, col), (down, across) in product(sorted(inside), STEPS):
        if (row - down, col - across) not in inside:
            walk = ((row + j * down, col + j * across) for j in range(max(rows, cols)))
            yield [point for point in walk if point in inside]


def windows(rows, cols, k):
    return [line[j : j + k] for line in lines(rows, cols) for j in range(len(line) - k + 1)]


def winner(board, k, rule, all_lines):
    for line in all_lines:
        for mark, run in groupby(board[row][col] for row, col in line):
            length, exact = len(list(run)), rule == "exact" or (rule == "renju" and mark == 1)
            if mark and (length == k if exact else length >= k):
                return mark - 1
    return -1


def threats(board, k, players, viewer):
    rows, cols = len(board), len(board[0])
    planes = [[[0] * cols for _ in range(rows)] for _ in range(1 + players * (k - 1))]
    for window in windows(rows, cols, k):
        stones = [board[row][col] for row, col in window if board[row][col]]
        if len(set(stones)) <= 1 and len(stones) < k:
            plane = (stones[0] - 1 - viewer) % players * (k - 1) + len(stones) if stones else 0
            for row, col in window:
                planes[plane][row][col] += 1
    return planes

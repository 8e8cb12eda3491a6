"""K in a row in plain Python. It shares nothing with the package."""

from functools import cache
from itertools import groupby, product

STEPS = ((0, 1), (1, 0), (1, 1), (1, -1))


def lines(rows, cols):
    """Every full line of the board, as lists of (row, col)."""
    inside = set(product(range(rows), range(cols)))
    for (row, col), (down, across) in product(sorted(inside), STEPS):
        if (row - down, col - across) not in inside:
            walk = ((row + j * down, col + j * across) for j in range(max(rows, cols)))
            yield [point for point in walk if point in inside]


@cache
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


def potential(board, k, players, seat, weights):
    """A seat's total less the mean of the others', by the named shaping terms."""
    rows, cols = len(board), len(board[0])
    totals = [0.0] * players
    for window in windows(rows, cols, k):
        stones = [board[row][col] for row, col in window if board[row][col]]
        if len(set(stones)) == 1 and len(stones) < k:
            totals[stones[0] - 1] += weights.get("threats", 0) / 4 ** (k - len(stones))
    for row, col in product(range(rows), range(cols)):
        if board[row][col]:
            distance = abs(2 * row / (rows - 1) - 1) + abs(2 * col / (cols - 1) - 1)
            totals[board[row][col] - 1] += weights.get("center", 0) * (1 - distance / 2)
    return totals[seat] - (sum(totals) - totals[seat]) / (players - 1)


def reward(weights, players, seat, ended, winner):
    """The named rewards for a legal move and the replies to it."""
    won, lost = winner == seat, winner not in (seat, -1)
    terms = {
        "outcome": won - lost / (players - 1),
        "win": won,
        "loss": lost,
        "draw": ended and winner == -1,
        "survival": 1,
    }
    return sum(weight * terms[name] for name, weight in weights.items())

"""The parts of the Gomocup protocol that a manager and a brain share."""

import re

from grid_envs.support.checks import brief

MAX_LINE = 4096  # Longer lines are cut, as the protocol allows.
# The third number of a BOARD line says whose stone it is.
OWN = 1
OTHER = 2
RULE_BITS = {"freestyle": 0, "exact": 1, "renju": 4}
_CONTINUOUS = 2  # A rule bit that only changes what the manager does after a win.


def rule_of_bits(bits: int) -> str | None:
    """The rule that the number in `INFO rule` stands for, or None if it is unsupported."""
    bits &= ~_CONTINUOUS
    if bits == RULE_BITS["renju"] | RULE_BITS["exact"]:
        return "renju"
    return next((rule for rule, bit in RULE_BITS.items() if bit == bits), None)


def numbers(text: str, count: int) -> list[int]:
    """Read `count` numbers separated by commas."""
    parts = [part.strip() for part in text.split(",")]
    if len(parts) != count or not all(re.fullmatch(r"[0-9]{1,9}", part) for part in parts):
        raise ValueError(f"expected {count} numbers separated by commas, not {brief(text)}")
    return [int(part) for part in parts]


def cell_at(x: int, y: int, size: tuple[int, int]) -> int:
    """The cell in column `x` and row `y`, both from 0."""
    rows, cols = size
    if x >= cols or y >= rows:
        raise ValueError(f"{x},{y} is off the board")
    return y * cols + x


def coordinates(cell: int, size: tuple[int, int]) -> str:
    """A cell as the protocol writes it: `x,y`."""
    y, x = divmod(cell, size[1])
    return f"{x},{y}"

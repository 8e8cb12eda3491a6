"""How seats and cells are written."""

import string


def marks(players: int) -> str:
    """Each seat's letter."""
    return "XO" if players == 2 else string.ascii_lowercase[:players]


def cell_name(cell: int, cols: int) -> str:
    """A cell as printed: its column's letter, then its row's number, from 1 at the top."""
    row, col = divmod(cell, cols)
    return f"{string.ascii_uppercase[col]}{row + 1}"

"""Plain tables on standard output."""

from collections.abc import Iterable, Sequence
from typing import Literal

from rich.console import Console

from grid_envs.support.tables import terminal_table


def print_table(
    headers: Sequence[str],
    rows: Iterable[Sequence[str]],
    justify: Literal["left", "right"] = "left",
) -> None:
    Console().print(terminal_table([list(headers), *map(list, rows)], justify))

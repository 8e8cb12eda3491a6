"""Plain tables on standard output."""

from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table


def print_table(headers: Any, rows: Any, justify: Any = "left") -> None:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, header in enumerate(headers):
        grid.add_column(header, justify=justify if place else "left", no_wrap=not place)
    for row in rows:
        grid.add_row(*row)
    Console().print(grid)

"""Tables for the terminal."""

import io
from typing import Literal

from rich.box import Box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from grid_envs.support.console import printable

Rows = list[list[str]]
"""A table's cells, headers first."""

# In ASCII, since a pipe on Windows takes no box-drawing characters.
_RULE_UNDER_HEADERS = Box("    \n" * 2 + " -- \n" + "    \n" * 5, ascii=True)


def terminal_table(rows: Rows, justify: Literal["left", "right"] = "right") -> Table:
    """A Rich table of plain text, with no markup. `justify` is for all columns but the first."""
    headers, *body = ([Text(printable(cell)) for cell in row] for row in rows)
    table = Table(box=_RULE_UNDER_HEADERS, show_edge=False, pad_edge=False)
    table.add_column(headers[0], overflow="fold")
    for header in headers[1:]:
        table.add_column(header, justify=justify, overflow="fold")
    for row in body:
        table.add_row(*row)
    return table


def table_text(rows: Rows) -> str:
    """The table as plain text, for any output."""
    output = io.StringIO()
    console = Console(file=output, width=100, force_jupyter=False, color_system=None)
    console.print(terminal_table(rows))
    return "\n".join(line.rstrip() for line in output.getvalue().strip("\n").splitlines())


def print_table(rows: Rows, justify: Literal["left", "right"] = "right") -> None:
    """Print the table to standard output."""
    Console().print(terminal_table(rows, justify))

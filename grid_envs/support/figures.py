"""Figures that print as a table, in a terminal and in a notebook, and keep their games."""

import csv
import html
import io
import re
from collections.abc import Mapping
from typing import Any, Protocol, Self

from rich.table import Table

from grid_envs.support.arrays import Array
from grid_envs.support.console import printable
from grid_envs.support.tables import Rows, table_text, terminal_table

_FORMULA_STARTS = ("=", "@", "+", "-")
_SIGNED_FIGURE = re.compile(r".[\d,.]+( ± [\d,.]+| \([-\d,. to]+\))?")  # Such as `-0.5 ± 0.1`.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!@:]")


class _Printer(Protocol):
    """The part of IPython's pretty printer that a table needs."""

    def text(self, text: str) -> None: ...


class Tabulated(dict[str, Any]):
    """A dict of figures, ready for JSON. Printing it gives a table.

    A subclass defines `table_rows`.
    """

    _results: dict[str, Array] | None = None

    @classmethod
    def with_games(cls, figures: Mapping[str, object], results: dict[str, Array]) -> Self:
        """Figures that also know how each game went. The dict and its JSON leave `results` out."""
        tabulated = cls(figures)
        tabulated._results = results
        return tabulated

    def game_results(self) -> dict[str, Array]:
        """How each game went, as arrays with an entry for each game."""
        if self._results is None:
            raise AttributeError("figures that were stored or copied don't list their games")
        return self._results

    def table_rows(self) -> Rows:
        """The cells of the table, headers first."""
        raise NotImplementedError

    def csv_rows(self) -> Rows:
        """The cells of the table, with any further columns that a page has no room for."""
        return self.table_rows()

    def csv(self) -> str:
        """The table as CSV."""
        return as_csv(self.csv_rows())

    def markdown(self) -> str:
        """The table as Markdown."""
        return as_markdown(self.table_rows())

    def __str__(self) -> str:
        return table_text(self.table_rows())

    def __rich__(self) -> Table:
        return terminal_table(self.table_rows())

    def _repr_pretty_(self, printer: _Printer, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        headers, *rows = self.table_rows()
        head = _html_row("th", headers)
        body = "".join(_html_row("td", row) for row in rows)
        # The classes keep notebooks from reading the text between two dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead>{head}</thead><tbody>{body}</tbody></table>"
        )


def as_csv(rows: Rows) -> str:
    """The table as CSV. A cell that a spreadsheet would run as a formula gets an apostrophe."""
    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    for row in rows:
        writer.writerow(map(_csv_cell, row))
    return output.getvalue()


def as_markdown(rows: Rows) -> str:
    """The table as Markdown, with all columns but the first aligned to the right."""
    headers, *body = ([_markdown_cell(cell) for cell in row] for row in rows)
    alignments = ["---"] + ["---:"] * (len(headers) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in (headers, alignments, *body))


def _csv_cell(cell: str) -> str:
    text = printable(cell)
    is_formula = text.startswith(_FORMULA_STARTS) and not _SIGNED_FIGURE.fullmatch(text)
    return f"'{text}" if is_formula else text


def _markdown_cell(cell: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", printable(cell))


def _html_row(tag: str, cells: list[str]) -> str:
    inner = "".join(f"<{tag}>{html.escape(printable(cell))}</{tag}>" for cell in cells)
    return f"<tr>{inner}</tr>"

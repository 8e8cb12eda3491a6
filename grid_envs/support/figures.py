"""Figures that print as a table, in a terminal and in a notebook, and keep their games."""

import csv
import html
import io
import re
from collections.abc import Mapping
from typing import Any, Self

from rich.table import Table

from grid_envs.support.arrays import Array
from grid_envs.support.console import printable
from grid_envs.support.tables import Rows, table_text, terminal_table

_FORMULA = re.compile(r"[=@+-](?![\d,.]+( ± [\d,.]+| \([-\d,. to]+\))?$)")  # But no figure.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$!@:]")


class Tabulated(dict[str, Any]):
    """A dict of figures, ready for JSON. Printing it gives a table."""

    _results: dict[str, Array] | None = (
        None  # How each game went. The dict and its JSON leave this out.
    )

    @classmethod
    def _of(cls, figures: Mapping[str, Any], results: dict[str, Array]) -> Self:
        result = cls(figures)
        result._results = results
        return result

    def _kept_results(self) -> dict[str, Array]:
        if self._results is None:
            raise AttributeError("figures that were stored or copied don't list their games")
        return self._results

    def _rows(self) -> Rows:
        raise NotImplementedError

    def _all_rows(self) -> Rows:
        """The table, with any columns that a page has no room for."""
        return self._rows()

    def csv(self) -> str:
        """The table as CSV."""
        return as_csv(self._all_rows())

    def markdown(self) -> str:
        """The table as Markdown."""
        return as_markdown(self._rows())

    def __str__(self) -> str:
        return table_text(self._rows())

    def __rich__(self) -> Table:
        return terminal_table(self._rows())

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            return "".join(f"<{tag}>{html.escape(printable(cell))}</{tag}>" for cell in cells)

        headers, *rows = self._rows()
        body = "".join(f"<tr>{line('td', row)}</tr>" for row in rows)
        # The classes keep notebooks from reading the text between two dollar signs as mathematics.
        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            f"<thead><tr>{line('th', headers)}</tr></thead><tbody>{body}</tbody></table>"
        )


def as_csv(rows: Rows) -> str:
    """A cell that a spreadsheet would take for a formula gets an apostrophe before it."""
    output = io.StringIO()
    cells = ([printable(cell) for cell in row] for row in rows)
    guarded = (["'" * bool(_FORMULA.match(cell)) + cell for cell in row] for row in cells)
    csv.writer(output, lineterminator="\n").writerows(guarded)
    return output.getvalue()


def as_markdown(rows: Rows) -> str:
    headers, *body = ([_MARKUP.sub(r"\\\g<0>", printable(cell)) for cell in row] for row in rows)
    rule = ["---"] + ["---:"] * (len(headers) - 1)
    return "".join(f"| {' | '.join(row)} |\n" for row in (headers, rule, *body))

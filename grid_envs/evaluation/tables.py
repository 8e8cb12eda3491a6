"""Figures that print as a table, in a terminal and in a notebook, and keep their games."""

import html
from typing import Any, Self

from grid_envs.core.judge import Columns, Figures
from grid_envs.support.console import printable
from grid_envs.support.tables import Rows, table_text


class Tabulated(dict[str, Any]):
    """A dict of figures, ready for JSON. Printing it gives a table."""

    _results: Columns | None = None  # How each game went. The dict and its JSON leave this out.

    @classmethod
    def _of(cls, figures: Figures, results: Columns) -> Self:
        result = cls(figures)
        result._results = results
        return result

    def _kept_results(self) -> Columns:
        if self._results is None:
            raise AttributeError("figures that were stored or copied don't list their games")
        return self._results

    def _rows(self) -> Rows:
        raise NotImplementedError

    def __str__(self) -> str:
        return table_text(self._rows())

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

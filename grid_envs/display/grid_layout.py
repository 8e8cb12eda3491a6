"""Where the cells of a grid lie in its picture."""

import dataclasses
import functools

from grid_envs.display.grid_style import Page


@dataclasses.dataclass(frozen=True)
class Layout:
    """A board on a page. A cell is its index in the flattened board, and a point is `(x, y)`."""

    rows: int
    cols: int
    page: Page

    @functools.cached_property
    def pitch(self) -> int:
        """The pixels from one cell to the next.

        The pitch is even, so that a cell has a middle and video encoders take the picture.
        """
        filling = self.page.board_side // 2 // max(self.rows, self.cols) * 2
        return min(max(filling, self.page.min_pitch), self.page.max_pitch)

    @functools.cached_property
    def size(self) -> tuple[int, int]:
        """The picture's width and height."""
        width = max(self.cols * self.pitch + 2 * self.page.margin, self.page.min_width)
        height = self.page.margin + self.rows * self.pitch + self.page.footer
        return width, height

    def corner(self, cell: int) -> tuple[int, int]:
        """A cell's top left corner."""
        row, col = divmod(cell, self.cols)
        left = (self.size[0] - self.cols * self.pitch) // 2
        return left + col * self.pitch, self.page.margin + row * self.pitch

    def centre(self, cell: int) -> tuple[int, int]:
        x, y = self.corner(cell)
        return x + self.pitch // 2, y + self.pitch // 2

    def cell_at(self, x: int, y: int) -> int | None:
        """The cell that a pixel is in, if it is on the board."""
        left, top = self.corner(0)
        row = (y - top) // self.pitch
        col = (x - left) // self.pitch
        if 0 <= row < self.rows and 0 <= col < self.cols:
            return row * self.cols + col
        return None

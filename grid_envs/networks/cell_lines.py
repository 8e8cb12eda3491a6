"""A first layer for small boards, which embeds each cell by the four lines through it.

A line's *pattern* is its centre and the `reach` cells to each side. There are few patterns, so a
perceptron reads them all once for each batch, and every line then only looks its embedding up. For
less work than a convolution, the layer above so sees where a move would make a line or close one.
"""

import itertools

import torch
from torch import Tensor, nn

from grid_envs.networks.lookups import sum_of_rows
from grid_envs.pickling import PickledByKind

# For each axis: the steps down and across, and its kind. The two diagonals share their embeddings.
_AXES = ((0, 1, 0), (1, 0, 1), (1, 1, 2), (1, -1, 2))
_AXIS_KINDS = 3
_PIECES = 3  # A cell is empty (0), the mover's (1) or the other seat's (2).
_WALL = _PIECES
_HIDDEN = 64


class CellEmbedding(PickledByKind, nn.Module):
    """From planes `(n, 3, rows, cols)` to embeddings `(n, rows, cols, size)`.

    The planes are the mover's pieces, the other seat's and the empty cells.

    A *ray* is the up to `reach` cells from a cell to one side. Rays are numbered by their length,
    and then by their pieces as digits. A line's row in the table of embeddings is the index
    `[ray behind, ray ahead, centre, axis kind]`, flattened. That is linear in the board's pieces,
    so one product of matrices gives the rows of all lines: `pieces @ strides + offsets`.
    """

    patterns: Tensor
    strides: Tensor
    offsets: Tensor

    def __init__(self, rows: int, cols: int, size: int, reach: int) -> None:
        super().__init__()
        self.size = size
        rays = _one_hot_rays(reach)
        behind, ahead = torch.cartesian_prod(*[torch.arange(len(rays))] * 2).unbind(1)
        strides, offsets = _row_numbering(rows, cols, reach, len(rays))
        self.register_buffer("patterns", torch.cat([rays[behind], rays[ahead]], 1), False)
        self.register_buffer("strides", strides.flatten(1), persistent=False)
        self.register_buffer("offsets", offsets.flatten(), persistent=False)
        self.read = nn.Sequential(
            nn.Linear(self.patterns.shape[1], _HIDDEN),
            nn.ReLU(),
            nn.Linear(_HIDDEN, _PIECES * _AXIS_KINDS * size),
        )

    def forward(self, planes: Tensor) -> Tensor:
        pieces = (planes[:, 0] + 2 * planes[:, 1]).flatten(1)
        with torch.autocast("cpu", enabled=False):  # bfloat16 would round the row numbers.
            table_rows = torch.addmm(self.offsets, pieces, self.strides).long()
        table = self.read(self.patterns).view(-1, self.size)
        return sum_of_rows(table, table_rows.view(-1, *planes.shape[2:], len(_AXES))).relu()


def _one_hot_rays(reach: int) -> Tensor:
    """Every ray in the order of their numbers, filled up with walls."""
    rays = [
        [*reversed(digits), *[_WALL] * (reach - length)]
        for length in range(reach + 1)
        for digits in itertools.product(range(_PIECES), repeat=length)
    ]
    return nn.functional.one_hot(torch.tensor(rays), _WALL + 1).flatten(1).float()


def _row_numbering(rows: int, cols: int, reach: int, ray_count: int) -> tuple[Tensor, Tensor]:
    """`strides[piece's cell, line's centre, axis]` and `offsets[line's centre, axis]`."""
    cells = torch.arange(rows * cols)
    strides = torch.zeros(len(cells), len(cells), len(_AXES))
    offsets = torch.zeros(len(cells), len(_AXES))
    ahead_stride = _PIECES * _AXIS_KINDS
    ray_strides = {1: ahead_stride, -1: ahead_stride * ray_count}
    for axis, (down, across, kind) in enumerate(_AXES):
        offsets[:, axis] = kind
        strides[cells, cells, axis] = _AXIS_KINDS
        for way, distance in itertools.product(ray_strides, range(1, reach + 1)):
            row = cells // cols + way * distance * down
            col = cells % cols + way * distance * across
            is_inside = (row >= 0) & (row < rows) & (col >= 0) & (col < cols)
            stride = ray_strides[way] * _PIECES ** (distance - 1)
            strides[(row * cols + col)[is_inside], cells[is_inside], axis] = stride
            offsets[is_inside, axis] += stride  # This skips the rays that are one cell shorter.
    return strides, offsets

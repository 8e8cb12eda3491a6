"""Looking rows up in a learnt table, by the operations that PyTorch does soonest on a CPU."""

import torch
from torch import Tensor, nn

from grid_envs.support.torch_modules import is_exporting


def look_up(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows]`. The gradient is several times slower unless `rows` is int64."""
    return table.index_select(0, rows.flatten()).view(*rows.shape, *table.shape[1:])


def sum_of_rows(table: Tensor, rows: Tensor) -> Tensor:
    """`table[rows].sum(-2)`, for a table of two axes and a short last axis of `rows`."""
    if not (torch.is_grad_enabled() or is_exporting()):
        # This is four times faster than what follows. But its gradient is three times slower, and
        # ONNX has only a loop for it.
        sums = nn.functional.embedding_bag(rows.flatten(0, -2), table, mode="sum")
        return sums.view(*rows.shape[:-1], table.shape[1])
    first, *others = rows.unbind(-1)
    sums = look_up(table, first)
    for other in others:
        sums = sums + look_up(table, other)
    return sums

"""An n-tuple table that PyTorch can differentiate through, with sparse updates.

A dense optimizer would visit all 67 million entries of the 4×4 network at every step. This one
visits only those that the minibatch looked up.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from grid_envs.compiled.jit import kernel
from grid_envs.compiled.workers import Workers
from grid_envs.core.episode import span
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.ntuples import Features, Tuples
from grid_envs.support.arrays import Array, Bytes

# Columns of the table. An entry's step is scaled by |DRIFT| / TRAVEL, the net over the total of
# its past gradients (temporal coherence). SLOT is its row among the pending updates, plus one.
WEIGHT, DRIFT, TRAVEL, SLOT = range(4)
_AHEAD = 4  # How many boards ahead entries are prefetched.
_MIN_SHARE = 0.02  # An afterstate less likely than this is not updated.
_PARALLEL_FROM = 1024  # Boards. Below this, waking a thread costs more than it saves.


class NTupleTable:
    def __init__(self, size: tuple[int, int], tuples: Tuples, threads: int) -> None:
        self.features = ntuples.make_features(*size, tuples)
        self.table = np.zeros((ntuples.entry_count(tuples), 4), np.float32)
        self._tuples, self._threads = len(tuples), threads
        self._pending: list[tuple[Array, Array, Array]] = []
        self._workers: dict[int, Workers] = {}

    def look_up(self, boards: Bytes) -> tuple[Array, Array]:
        """The values `(n,)` of flat boards `(n, cells)`, and the entries that they summed."""
        values = np.empty(len(boards), np.float32)
        entries = np.empty((len(boards), len(self.features.offsets)), np.int32)
        parts = self._threads if len(boards) >= _PARALLEL_FROM else 1
        self._split(parts, _look_up, self.features, self.table, boards, entries, values, parts)
        return values, entries

    def track(self, values: Tensor, entries: Array, shares: Tensor) -> Tensor:
        """Make looked-up `values` differentiable. `shares` is each one's weight in its sample."""

        def remember(gradient: Tensor) -> None:
            per_sample = gradient.cpu().numpy().ravel() * np.float32(len(gradient))
            self._pending.append((entries, per_sample, shares.cpu().numpy().ravel()))

        values.requires_grad_().register_hook(remember)  # type: ignore[no-untyped-call]
        return values

    def step(self, rate: float) -> None:
        """Move each entry against the mean of the gradients that reached it since `forget`."""
        for entries, gradients, shares in self._pending:
            used = np.flatnonzero(shares >= _MIN_SHARE)
            # Tuples have separate tables, so threads that split them never meet.
            room = len(used) * entries.shape[1] // self._tuples
            sums = np.empty((self._tuples, room, 2), np.float32)
            touched = np.empty((self._tuples, room), np.int32)
            arrays = (self.table, entries, used, gradients, shares, sums, touched)
            self._split(self._tuples, _update, *arrays, rate / entries.shape[1])
        self.forget()

    def forget(self) -> None:
        self._pending.clear()

    def state(self) -> dict[str, Tensor]:
        """The entries that training has reached."""
        reached = np.flatnonzero(self.table[:, TRAVEL])
        rows = self.table[reached, :SLOT]
        return {"entries": torch.tensor(reached, dtype=torch.int32), "rows": torch.tensor(rows)}

    def load(self, state: dict[str, Any]) -> None:
        self.table = np.zeros(self.table.shape, np.float32)
        self.table[state["entries"].cpu().numpy(), :SLOT] = state["rows"].cpu().numpy()

    def _split(self, parts: int, function: Any, *arguments: Any) -> None:
        if min(parts, self._threads) == 1:
            function(*arguments, 0, parts)
        else:
            if parts not in self._workers:
                self._workers[parts] = Workers(parts, self._threads)
            self._workers[parts].run(function, *arguments)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_workers": {}, "_pending": []}


@kernel
def _look_up(
    features: Features,
    table: Array,
    boards: Bytes,
    entries: Array,
    values: Array,
    parts: int,
    first_part: int,
    last_part: int,
) -> int:
    first, last = len(boards) * first_part // parts, len(boards) * last_part // parts
    for i in range(first, last + _AHEAD):
        if i < last:
            ntuples.find_entries(features, boards[i], entries[i])
            ntuples.prefetch(table, entries[i])
        if i - _AHEAD >= first:
            values[i - _AHEAD] = ntuples.total(table, entries[i - _AHEAD])
    return 0


@kernel
def _update(
    table: Array,
    entries: Array,
    used: Array,
    gradients: Array,
    shares: Array,
    sums: Array,
    touched: Array,
    rate: float,
    first_tuple: int,
    last_tuple: int,
) -> int:
    views = entries.shape[1] // len(sums)
    for t in range(first_tuple, last_tuple):
        count = 0
        for j in range(len(used)):
            ahead = used[min(j + 2 * _AHEAD, len(used) - 1)]
            ntuples.prefetch(table, entries[ahead, t * views : (t + 1) * views])
            for f in span(t * views, (t + 1) * views):
                entry = np.uint32(entries[used[j], f])
                # The next free slot is always prepared, and kept only if the entry is new.
                new = table[entry, SLOT] == 0
                sums[t, count, 0], sums[t, count, 1], touched[t, count] = 0, 0, entry
                slot = np.uint32(count if new else np.int64(table[entry, SLOT]) - 1)
                count += new
                table[entry, SLOT] = slot + 1
                sums[t, slot, 0] += gradients[used[j]]
                sums[t, slot, 1] += shares[used[j]]
        for j in range(count):
            row = table[np.uint32(touched[t, j])]
            mean = sums[t, j, 0] / max(sums[t, j, 1], np.float32(1))
            coherence = abs(row[DRIFT]) / row[TRAVEL] if row[TRAVEL] > 0 else np.float32(1)
            row[WEIGHT] -= np.float32(rate) * coherence * mean
            row[DRIFT] += mean
            row[TRAVEL] += abs(mean)
            row[SLOT] = 0
    return 0

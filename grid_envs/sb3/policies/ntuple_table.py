"""An n-tuple table that PyTorch can differentiate through, with sparse updates.

A dense optimizer would visit all 67 million entries of the 4×4 network at every step. This one
visits only those that the minibatch looked up.

The kernels take one feature at a time across many boards. That computes entries with SIMD, keeps
many loads from memory in flight, and leaves only one tuple's weights competing for the cache.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from grid_envs.compiled.jit import inline, kernel, span, unsigned, vectorised
from grid_envs.compiled.memory import prefetch_item
from grid_envs.compiled.threads import run_in_slices
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.ntuples import MAX_CELLS, TOP_DIGIT, Features, Tuples
from grid_envs.support.arrays import Array, Bytes

# Columns of an entry's history. Its step is scaled by |DRIFT| / TRAVEL, the net over the total of
# its past gradients (temporal coherence). SLOT is its row among the pending updates, plus one.
DRIFT, TRAVEL, SLOT = range(3)
_GRADIENT, _SHARE = range(2)  # Columns of the pending updates.
_AHEAD = 32  # How many entries ahead memory is prefetched.
_MIN_SHARE = 0.02  # An afterstate less likely than this is not updated.
_PARALLEL_FROM = 1024  # Boards. Below this, waking a thread costs more than it saves.


class _Reading(NamedTuple):
    """A board's entry for feature f is `offsets[f] + sum(digit[cells[f]] * scales[f])`."""

    cells: Array  # (features, MAX_CELLS) int64
    scales: Array  # (features, MAX_CELLS) int32. Short tuples end in zeros.
    offsets: Array  # (features,) int32


class _Minibatch(NamedTuple):
    """The afterstates that a backward pass reached."""

    digits: Array  # (cells, n) uint8
    gradients: Array  # (n,) float32
    shares: Array  # (n,) float32: each one's weight in its sample


class _Scratch(NamedTuple):
    """For updating one tuple."""

    entries: Array  # (n,) int32: those of one feature
    touched: Array  # (views * n,) int32: the distinct entries of all the tuple's features
    sums: Array  # (views * n, 2) float32: what has reached each of those


class NTupleTable:
    def __init__(self, size: tuple[int, int], tuples: Tuples, threads: int) -> None:
        self._reading = _reading_of(ntuples.make_features(*size, tuples))
        self._tuples, self._threads = len(tuples), threads
        self._pending: list[_Minibatch] = []
        self._clear(ntuples.entry_count(tuples))

    def look_up(self, boards: Bytes) -> Array:
        """The values `(n,)` of flat boards `(n, cells)`."""
        values = np.empty(len(boards), np.float32)

        def look_up_slice(first: int, last: int) -> None:
            entries, sums = (
                np.empty(last - first, np.int32),
                np.zeros((2, last - first), np.float32),
            )
            _look_up(self._reading, self.weights, _digits(boards[first:last]), entries, sums)
            values[first:last] = sums[0] + sums[1]

        run_in_slices(look_up_slice, len(boards), self._threads_for(len(boards)))
        return values

    def look_up_for_export(self, boards: Tensor) -> Tensor:
        """`look_up` in tensor operations alone, for boards `(..., cells)`. It has no gradient."""
        cells, scales, offsets = (torch.from_numpy(each).long() for each in self._reading)
        exponents = boards.long().cpu()
        digits = exponents.clamp(max=TOP_DIGIT).masked_fill(exponents < 0, TOP_DIGIT)
        entries = offsets + (digits[..., cells] * scales).sum(-1)
        return torch.from_numpy(self.weights)[entries].sum(-1).to(boards.device)

    def track(self, values: Tensor, boards: Bytes, shares: Tensor) -> Tensor:
        """Make the `values` of `boards` differentiable. `shares` are their weights in a sample."""
        flat_shares = shares.cpu().numpy().ravel()
        used = np.flatnonzero(flat_shares >= _MIN_SHARE)
        digits = _digits(boards.take(used, 0))

        def remember(gradient: Tensor) -> None:
            per_sample = gradient.cpu().numpy().ravel()[used] * np.float32(len(gradient))
            self._pending.append(_Minibatch(digits, per_sample, flat_shares[used]))

        values.requires_grad_().register_hook(remember)  # type: ignore[no-untyped-call]
        return values

    def step(self, rate: float) -> None:
        """Move each entry against the mean of the gradients that reached it since `forget`."""
        for minibatch in self._pending:
            self._learn(minibatch, rate)
        self.forget()

    def forget(self) -> None:
        self._pending.clear()

    def state(self) -> dict[str, Tensor]:
        """The `entries` that training has reached, and `rows` of their weight, drift and travel."""
        # `np.flatnonzero` would copy the whole column first.
        reached = self._history[:, TRAVEL].nonzero()[0].astype(np.int32)
        rows = np.column_stack([self.weights[reached], self._history[reached, :SLOT]])
        return {"entries": torch.from_numpy(reached), "rows": torch.from_numpy(rows)}

    def load(self, state: Mapping[str, Tensor]) -> None:
        entries, rows = state["entries"].cpu().numpy(), state["rows"].cpu().numpy()
        self._clear(len(self.weights))
        self.weights[entries], self._history[entries, :SLOT] = rows[:, 0], rows[:, 1:]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_pending": []}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "table" in state:  # The first release kept weights and history in one array.
            table = state.pop("table")
            state["weights"], state["_history"] = table[:, 0].copy(), table[:, 1:].copy()
            state["_reading"] = _reading_of(state.pop("features"))
        vars(self).update(state)

    def _clear(self, entries: int) -> None:
        # Playing reads only the weights, so they lie close together, apart from their history.
        self.weights = np.zeros(entries, np.float32)
        self._history = np.zeros((entries, SLOT + 1), np.float32)

    def _learn(self, minibatch: _Minibatch, rate: float) -> None:
        count, features = len(minibatch.shares), len(self._reading.offsets)
        views = features // self._tuples
        threads = min(self._threads_for(count), self._tuples)

        def update_tuples(thread: int, _: int) -> None:
            scratch = _Scratch(
                np.empty(count, np.int32),
                np.empty(views * count, np.int32),
                np.empty((views * count, 2), np.float32),
            )
            # Tuples have separate entries, so threads that take them in turn never meet.
            for first in range(thread * views, features, threads * views):
                touched = _collect(self._reading, self._history, minibatch, scratch, first, views)
                _update(self.weights, self._history, scratch, touched, rate / features)

        run_in_slices(update_tuples, threads, threads)

    def _threads_for(self, boards: int) -> int:
        return self._threads if boards >= _PARALLEL_FROM else 1


def _reading_of(features: Features) -> _Reading:
    """The same features, with each one's few cells listed."""
    scales = np.pad(features.scales.T, [(0, 0), (0, MAX_CELLS)])  # A board may have fewer cells.
    cells = np.argsort(-scales, 1, kind="stable")[:, :MAX_CELLS]
    listed = np.take_along_axis(scales, cells, 1)
    return _Reading(
        np.ascontiguousarray(np.where(listed > 0, cells, 0), np.int64),
        np.ascontiguousarray(listed, np.int32),
        features.offsets,
    )


def _digits(boards: Bytes) -> Array:
    """Flat boards `(n, cells)` as the digits that tuples read, `(cells, n)`."""
    return np.minimum(boards.view(np.uint8).T, np.uint8(TOP_DIGIT), order="C")


@inline
def _find_entries(reading: _Reading, feature: int, digits: Array, entries: Array) -> None:
    """Fill in every board's entry for one feature."""
    cells, scales = reading.cells[feature], reading.scales[feature]
    for i in span(0, len(entries)):
        entry = reading.offsets[feature]
        for place in range(MAX_CELLS):
            entry += digits[unsigned(cells[place]), i] * scales[place]
        entries[i] = entry


@vectorised
def _look_up(reading: _Reading, weights: Array, digits: Array, entries: Array, sums: Array) -> None:
    """Add even features' weights to `sums[0]` and odd ones' to `sums[1]`, like `ntuples.total`."""
    for feature in range(len(reading.offsets)):
        _find_entries(reading, feature, digits, entries)
        half = sums[feature % 2]
        for i in span(0, len(entries)):
            half[i] += weights[np.uint32(entries[i])]


@vectorised
def _collect(
    reading: _Reading,
    history: Array,
    minibatch: _Minibatch,
    scratch: _Scratch,
    first_feature: int,
    views: int,
) -> int:
    """Sum what reaches each entry of one tuple, and return how many entries were touched."""
    entries, touched, sums = scratch
    count = 0
    for feature in range(first_feature, first_feature + views):
        _find_entries(reading, feature, minibatch.digits, entries)
        for i in range(len(entries)):
            prefetch_item(history, entries[min(i + _AHEAD, len(entries) - 1)] * (SLOT + 1) + SLOT)
            entry = np.uint32(entries[i])
            # The next free slot is always prepared, and kept only if the entry is new: no branch.
            new = history[entry, SLOT] == 0
            touched[count], sums[count, _GRADIENT], sums[count, _SHARE] = entry, 0, 0
            slot = np.uint32(count if new else np.int64(history[entry, SLOT]) - 1)
            count += new
            history[entry, SLOT] = slot + 1
            sums[slot, _GRADIENT] += minibatch.gradients[i]
            sums[slot, _SHARE] += minibatch.shares[i]
    return count


@kernel
def _update(weights: Array, history: Array, scratch: _Scratch, count: int, rate: float) -> None:
    """Step the first `count` touched entries."""
    _, touched, sums = scratch
    for slot in range(count):
        ahead = touched[min(slot + _AHEAD, count - 1)]
        prefetch_item(weights, ahead)
        prefetch_item(history, ahead * (SLOT + 1))
        entry = np.uint32(touched[slot])
        row = history[entry]
        mean = sums[slot, _GRADIENT] / max(sums[slot, _SHARE], np.float32(1))
        coherence = abs(row[DRIFT]) / row[TRAVEL] if row[TRAVEL] > 0 else np.float32(1)
        weights[entry] -= np.float32(rate) * coherence * mean
        row[DRIFT] += mean
        row[TRAVEL] += abs(mean)
        row[SLOT] = 0

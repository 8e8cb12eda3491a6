"""An n-tuple table that PyTorch can differentiate through, with sparse updates.

A dense optimizer would visit all 67 million entries of the 4×4 network at every step. This one
visits only those that the minibatch looked up.

A feature is one tuple under one of the board's symmetries. Each entry has its own step size, by
temporal coherence learning: |sum of its past gradients| / sum of their absolute values.

The kernels take one feature at a time across many boards. That computes entries with SIMD, keeps
many loads from memory in flight, and leaves only one tuple's weights competing for the cache.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor

from grid_envs.compiled.jit import inline, kernel, span, unsigned, vectorised
from grid_envs.compiled.memory import prefetch_item
from grid_envs.compiled.threads import run_in_slices
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.ntuples import MAX_CELLS, TOP_DIGIT, Features, Tuples
from grid_envs.pickling import Stored
from grid_envs.support.arrays import Array, Bytes

# The columns of an entry's history.
_NET_GRADIENT = 0  # The sum of its past gradients.
_TOTAL_GRADIENT = 1  # The sum of their absolute values.
_SLOT = 2  # Its row in `_Scratch.sums`, counted from 1. A new array of zeros thus has no slots.
_HISTORY_COLUMNS = 3
_NO_SLOT = 0
# The columns of `_Scratch.sums`.
_GRADIENT = 0
_PROBABILITY = 1

_AHEAD = 32  # How many entries ahead memory is prefetched.
_MIN_PROBABILITY = 0.02  # An afterstate less likely than this is not updated.
_PARALLEL_FROM = 1024  # Boards. Below this, waking a thread costs more than it saves.


class _Layout(NamedTuple):
    """A board's entry for feature f is `offsets[f] + sum(digit[cells[f]] * scales[f])`."""

    cells: Array  # (features, MAX_CELLS) int64
    scales: Array  # (features, MAX_CELLS) int32. Short tuples end in zeros.
    offsets: Array  # (features,) int32


class _Minibatch(NamedTuple):
    """The afterstates that a backward pass reached."""

    digits: Array  # (cells, n) uint8
    gradients: Array  # (n,) float32
    probabilities: Array  # (n,) float32: of the move that leads to each afterstate


class _Scratch(NamedTuple):
    """Working arrays for updating the entries of one tuple."""

    entries: Array  # (n,) int32: each afterstate's entry for one feature
    touched: Array  # (symmetries * n,) int32: the distinct entries of all the tuple's features
    sums: Array  # (symmetries * n, 2) float32: the totals for each touched entry


class NTupleTable(Stored):
    """The weights of an n-tuple network, with an optimizer's `step` and `zero_grad`."""

    STORED: ClassVar = {
        "weights": "weights",
        "history": "_history",
        "tuple_count": "_tuple_count",
        "threads": "_threads",
    }
    NOT_STORED = ("_layout", "_pending")

    def __init__(self, size: tuple[int, int], tuples: Tuples, threads: int) -> None:
        self._layout = layout_of(ntuples.make_features(*size, tuples))
        self._tuple_count = len(tuples)
        self._threads = threads
        self._pending: list[_Minibatch] = []
        self._clear(ntuples.entry_count(tuples))

    def look_up(self, boards: Bytes) -> Array:
        """The values `(n,)` of flat boards `(n, cells)`."""
        values = np.empty(len(boards), np.float32)

        def look_up_slice(first: int, last: int) -> None:
            entries = np.empty(last - first, np.int32)
            sums = np.zeros((2, last - first), np.float32)
            _look_up(self._layout, self.weights, _digits(boards[first:last]), entries, sums)
            values[first:last] = sums[0] + sums[1]

        run_in_slices(look_up_slice, len(boards), self._threads_for(len(boards)))
        return values

    def look_up_for_export(self, boards: Tensor) -> Tensor:
        """`look_up` in tensor operations alone, for boards `(..., cells)`. It has no gradient."""
        cells, scales, offsets = (torch.from_numpy(array).long() for array in self._layout)
        exponents = boards.long().cpu()
        digits = exponents.clamp(max=TOP_DIGIT).masked_fill(exponents < 0, TOP_DIGIT)
        entries = offsets + (digits[..., cells] * scales).sum(-1)
        return torch.from_numpy(self.weights)[entries].sum(-1).to(boards.device)

    def track(self, values: Tensor, boards: Bytes, probabilities: Tensor) -> Tensor:
        """Make the looked-up `values` of `boards` differentiable, so that `step` can learn.

        :param probabilities: The policy's probability of the move that leads to each board.
        """
        flat_probabilities = probabilities.cpu().numpy().ravel()
        used = np.flatnonzero(flat_probabilities >= _MIN_PROBABILITY)
        digits = _digits(boards.take(used, 0))

        def remember(gradient: Tensor) -> None:
            # The loss is a mean over the minibatch, which this undoes.
            per_sample = gradient.cpu().numpy().ravel()[used] * np.float32(len(gradient))
            self._pending.append(_Minibatch(digits, per_sample, flat_probabilities[used]))

        values.requires_grad_().register_hook(remember)  # type: ignore[no-untyped-call]
        return values

    def step(self, rate: float) -> None:
        """Move each entry against the mean of the gradients that reached it since `zero_grad`."""
        for minibatch in self._pending:
            self._learn(minibatch, rate)
        self.zero_grad()

    def zero_grad(self) -> None:
        """Drop the gradients that no step has used."""
        self._pending.clear()

    def state(self) -> dict[str, Tensor]:
        """The `entries` that training has reached, and `rows` of their weights and history."""
        # `np.flatnonzero` would copy the whole column first.
        reached = self._history[:, _TOTAL_GRADIENT].nonzero()[0].astype(np.int32)
        rows = np.column_stack([self.weights[reached], self._history[reached, :_SLOT]])
        return {"entries": torch.from_numpy(reached), "rows": torch.from_numpy(rows)}

    def load(self, state: Mapping[str, Tensor]) -> None:
        """Replace all entries with those that `state` returned."""
        entries = state["entries"].cpu().numpy()
        rows = state["rows"].cpu().numpy()
        self._clear(len(self.weights))
        self.weights[entries] = rows[:, 0]
        self._history[entries, :_SLOT] = rows[:, 1:]

    def to_stored(self) -> dict[str, object]:
        return super().to_stored() | self._layout._asdict()

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._layout = _Layout(fields["cells"], fields["scales"], fields["offsets"])
        self._pending = []

    def _clear(self, entries: int) -> None:
        # Playing reads only the weights, so they lie close together, apart from their history.
        self.weights = np.zeros(entries, np.float32)
        self._history = np.zeros((entries, _HISTORY_COLUMNS), np.float32)

    def _learn(self, minibatch: _Minibatch, rate: float) -> None:
        count = len(minibatch.probabilities)
        features = len(self._layout.offsets)
        symmetries = features // self._tuple_count
        threads = min(self._threads_for(count), self._tuple_count)

        def update_tuples(thread: int, _: int) -> None:
            scratch = _Scratch(
                np.empty(count, np.int32),
                np.empty(symmetries * count, np.int32),
                np.empty((symmetries * count, 2), np.float32),
            )
            # Tuples have separate entries, so threads that take them in turn never meet.
            for index in range(thread, self._tuple_count, threads):
                first_feature = index * symmetries
                touched = _collect(
                    self._layout, self._history, minibatch, scratch, first_feature, symmetries
                )
                _update(self.weights, self._history, scratch, touched, rate / features)

        run_in_slices(update_tuples, threads, threads)

    def _threads_for(self, boards: int) -> int:
        return self._threads if boards >= _PARALLEL_FROM else 1


def layout_of(features: Features) -> _Layout:
    """The same features, each as a list of its own cells in place of a scale for every cell."""
    scales = np.pad(features.scales.T, [(0, 0), (0, MAX_CELLS)])  # A board may have fewer cells.
    cells = np.argsort(-scales, 1, kind="stable")[:, :MAX_CELLS]
    cell_scales = np.take_along_axis(scales, cells, 1)
    return _Layout(
        np.ascontiguousarray(np.where(cell_scales > 0, cells, 0), np.int64),
        np.ascontiguousarray(cell_scales, np.int32),
        features.offsets,
    )


def _digits(boards: Bytes) -> Array:
    """Flat boards `(n, cells)` as the digits that tuples read, `(cells, n)`."""
    return np.minimum(boards.view(np.uint8).T, np.uint8(TOP_DIGIT), order="C")


@inline
def _find_entries(layout: _Layout, feature: int, digits: Array, entries: Array) -> None:
    """Fill in every board's entry for one feature."""
    cells = layout.cells[feature]
    scales = layout.scales[feature]
    for i in span(0, len(entries)):
        entry = layout.offsets[feature]
        for place in range(MAX_CELLS):
            entry += digits[unsigned(cells[place]), i] * scales[place]
        entries[i] = entry


@vectorised
def _look_up(layout: _Layout, weights: Array, digits: Array, entries: Array, sums: Array) -> None:
    """Add even features' weights to `sums[0]` and odd ones' to `sums[1]`, like `ntuples.total`."""
    for feature in range(len(layout.offsets)):
        _find_entries(layout, feature, digits, entries)
        half = sums[feature % 2]
        for i in span(0, len(entries)):
            half[i] += weights[np.uint32(entries[i])]


@vectorised
def _collect(
    layout: _Layout,
    history: Array,
    minibatch: _Minibatch,
    scratch: _Scratch,
    first_feature: int,
    symmetries: int,
) -> int:
    """Sum the gradients for each entry of one tuple, and return how many entries they reach."""
    entries, touched, sums = scratch
    count = 0
    for feature in range(first_feature, first_feature + symmetries):
        _find_entries(layout, feature, minibatch.digits, entries)
        for i in range(len(entries)):
            ahead = entries[min(i + _AHEAD, len(entries) - 1)]
            prefetch_item(history, ahead * _HISTORY_COLUMNS + _SLOT)
            entry = np.uint32(entries[i])
            # A branch here would be mispredicted. So the next free slot is always prepared, and
            # adding the boolean `is_new` to the count keeps that slot only for a new entry.
            is_new = history[entry, _SLOT] == _NO_SLOT
            touched[count] = entry
            sums[count, _GRADIENT] = 0
            sums[count, _PROBABILITY] = 0
            slot = np.uint32(count if is_new else np.int64(history[entry, _SLOT]) - 1)
            count += is_new
            history[entry, _SLOT] = slot + 1
            sums[slot, _GRADIENT] += minibatch.gradients[i]
            sums[slot, _PROBABILITY] += minibatch.probabilities[i]
    return count


@kernel
def _update(weights: Array, history: Array, scratch: _Scratch, count: int, rate: float) -> None:
    """Take a gradient step for each of the first `count` touched entries."""
    _, touched, sums = scratch
    for slot in range(count):
        ahead = touched[min(slot + _AHEAD, count - 1)]
        prefetch_item(weights, ahead)
        prefetch_item(history, ahead * _HISTORY_COLUMNS)
        entry = np.uint32(touched[slot])
        row = history[entry]
        mean = sums[slot, _GRADIENT] / max(sums[slot, _PROBABILITY], np.float32(1))
        total = row[_TOTAL_GRADIENT]
        coherence = abs(row[_NET_GRADIENT]) / total if total > 0 else np.float32(1)
        weights[entry] -= np.float32(rate) * coherence * mean
        row[_NET_GRADIENT] += mean
        row[_TOTAL_GRADIENT] += abs(mean)
        row[_SLOT] = _NO_SLOT

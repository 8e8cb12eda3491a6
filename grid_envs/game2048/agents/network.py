"""Learned n-tuple weights, and the file that holds them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import ClassVar, Self

import numpy as np

from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.core.rules.options import Options
from grid_envs.errors import needs_memory
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.ntuples import MAX_CELLS
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels.rules import MAX_SIDE
from grid_envs.pickling import Stored
from grid_envs.support import checks, files
from grid_envs.support.arrays import Array
from grid_envs.support.files import WEIGHTS_FILE

WEIGHTS_FORMAT = 1
_PADDING = -1  # Fills up the shorter tuples in a file.

# The columns of `Network.coherence`. Each sums a weight's past TD errors.
ERROR_SUM = 0
ABSOLUTE_ERROR_SUM = 1


class Network(Stored):
    """An n-tuple network, which estimates the score still to come from a 2048 afterstate.

    :param size: The board's side, or its rows and columns.
    :param tuples: Lists of row-major cells. The default depends on the board's size.
    :param optimism: The estimate before any learning. A high one makes the learner explore, which
        is known as optimistic initialisation.
    :ivar provenance: The game that the network has learnt from, if that is known.
    """

    STORED: ClassVar = {
        name: name for name in ("size", "tuples", "optimism", "weights", "coherence", "provenance")
    }
    NOT_STORED = ("features",)

    def __init__(
        self, size: int | tuple[int, int], tuples: object = None, optimism: float = 0.0
    ) -> None:
        self.size = checks.board_size(size, 2, MAX_SIDE)
        rows, cols = self.size
        if tuples is None:
            tuples = ntuples.default_tuples(rows, cols)
        self.tuples = ntuples.checked_tuples(tuples, rows * cols)
        self.optimism = checks.number("optimism", optimism, -1e30, 1e30)
        self.features = ntuples.make_features(rows, cols, self.tuples)
        entries = ntuples.entry_count(self.tuples)
        with needs_memory("the number or length of the tuples"):
            self.weights = np.full((entries, 1), self._initial_weight, np.float32)
        self.coherence: Array | None = None  # Only temporal coherence learning needs it.
        self.provenance: Provenance | None = None

    @property
    def _initial_weight(self) -> np.float32:
        return np.float32(self.optimism / len(self.features.offsets))

    def from_stored(self, fields: Mapping[str, object]) -> None:
        super().from_stored(fields)
        self.features = ntuples.make_features(*self.size, self.tuples)

    def check(self, options: Options[Game2048]) -> None:
        """Refuse another size, and rules that the network didn't learn unless those are allowed."""
        if self.size != options.game.size:
            raise ValueError(f"the weights are for size {self.size}, not {options.game.size}")
        if self.provenance is not None:
            self.provenance.check(options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the entries that learning has changed to an `.npz` file."""
        entries = np.flatnonzero(self.weights[:, 0] != self._initial_weight).astype(np.int32)
        if not np.isfinite(self.weights[entries]).all():
            raise ValueError("the weights are not finite: the learning diverged, so lower its rate")
        padded = [[*cells, *[_PADDING] * (MAX_CELLS - len(cells))] for cells in self.tuples]
        optional: dict[str, Array | str] = {}
        if self.coherence is not None:
            optional["coherence"] = self.coherence[entries]
        if self.provenance is not None:
            optional["origin"] = self.provenance.text()
        files.write_arrays(
            path,
            format=WEIGHTS_FORMAT,
            size=self.size,
            tuples=padded,
            optimism=self.optimism,
            entries=entries,
            weights=self.weights[entries, 0],
            **optional,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str], for_learning: bool = False) -> Self:
        """Read a weights file, or the one in a run folder.

        :param for_learning: Also read the coherence, which only a `Learner` needs.
        """
        file = Path(path) / WEIGHTS_FILE if Path(path).is_dir() else Path(path)
        stored = files.read_arrays(file, "weights file", WEIGHTS_FORMAT)
        try:
            tuples = [
                [cell for cell in cells if cell != _PADDING] for cells in stored["tuples"].tolist()
            ]
            network = cls(stored["size"].tolist(), tuples, stored["optimism"].tolist())
            entries = stored["entries"]
            weights = stored["weights"]
            if weights.shape != entries.shape or not np.isfinite(weights).all():
                raise ValueError("it must hold one finite weight for each entry")
            network.weights[entries, 0] = weights
            if "origin" in stored:
                network.provenance = Provenance.parse(stored["origin"].tolist())
            if for_learning and "coherence" in stored:
                network.coherence = np.zeros((len(network.weights), 2), np.float32)
                network.coherence[entries] = stored["coherence"]
        except KeyError as error:
            raise ValueError(f"{file} is no weights file: it lacks {error}") from None
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"{file} is damaged: {error}") from None
        return network

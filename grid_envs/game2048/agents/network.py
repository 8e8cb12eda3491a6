"""Learned n-tuple weights, and the file that holds them."""

import os
from pathlib import Path
from typing import Self

import numpy as np

from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.core.rules.options import Options
from grid_envs.errors import needs_memory
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.ntuples import MAX_CELLS
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels.rules import MAX_SIDE
from grid_envs.support import checks, files
from grid_envs.support.arrays import Array
from grid_envs.support.files import WEIGHTS_FILE

WEIGHTS_FORMAT = 1
NET, TOTAL = range(2)  # Columns of `Network.coherence`: of an entry's past errors.
_PADDING = -1  # Fills up the shorter tuples in a file.


class Network:
    """Estimates the score still to come from a 2048 afterstate.

    :param size: The board's side, or its rows and columns.
    :param tuples: Lists of row-major cells. The default depends on the board's size.
    :param optimism: The estimate before any learning. A high one makes the learner explore.
    :ivar origin: The game that it has learnt from, if that is known.
    """

    provenance: Provenance | None = None

    def __init__(
        self, size: int | tuple[int, int], tuples: object = None, optimism: float = 0.0
    ) -> None:
        self.size = rows, cols = checks.board_size(size, 2, MAX_SIDE)
        tuples = ntuples.default_tuples(rows, cols) if tuples is None else tuples
        self.tuples = ntuples.checked_tuples(tuples, rows * cols)
        self.optimism = checks.number("optimism", optimism, -1e30, 1e30)
        self.features = ntuples.make_features(rows, cols, self.tuples)
        self._initial = np.float32(self.optimism / len(self.features.offsets))
        with needs_memory("the number or length of the tuples"):
            self.weights = np.full((ntuples.entry_count(self.tuples), 1), self._initial, np.float32)
        # Each entry's net and total past error, once temporal-coherence learning has begun.
        self.coherence: Array | None = None

    def check(self, options: Options[Game2048]) -> None:
        """Refuse another size, and other rules than it learnt unless the caller named them."""
        if self.size != options.game.size:
            raise ValueError(f"the weights are for size {self.size}, not {options.game.size}")
        if self.provenance is not None:
            self.provenance.check(options)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the entries that learning has changed to an `.npz` file."""
        entries = np.flatnonzero(self.weights[:, 0] != self._initial).astype(np.int32)
        if not np.isfinite(self.weights[entries]).all():
            raise ValueError("the weights are not finite: the learning diverged, so lower its rate")
        padded = [[*cells, *[_PADDING] * (MAX_CELLS - len(cells))] for cells in self.tuples]
        learning = {} if self.coherence is None else {"coherence": self.coherence[entries]}
        known = {} if self.provenance is None else {"origin": self.provenance.text()}
        files.write_arrays(
            path,
            format=WEIGHTS_FORMAT,
            size=self.size,
            tuples=padded,
            optimism=self.optimism,
            entries=entries,
            weights=self.weights[entries, 0],
            **learning,
            **known,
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
            entries, weights = stored["entries"], stored["weights"]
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

"""N-tuple weights as an evaluator."""

from pathlib import Path
from typing import Any

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.network import Network
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.kernels import lines, moves
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Struct

_LOGITS_PER_VALUE = 300.0  # A move that gives up 1% of the score to come loses 3 logits.


class WeightsEvaluator(Evaluator):
    """Its values are the score to come. It plays the rules that `observation` last saw."""

    gamma, is_bare = 1.0, False

    def __init__(self, path: Path) -> None:
        self._path = path
        self.provenance = Provenance(None, None, [{"reward": "score", "shaping": None}])

    def observation(self, engine: Engine[Any], named: str | None = None) -> str:
        if not isinstance(engine, Engine2048):
            raise ValueError(f"{self._path} is no model file, and only 2048 has weights files")
        self._network, self._rules = Network.load(self._path), engine.game.rules
        self._network.check(engine.options)
        return "exponents"

    def __call__(self, observations: Bytes, masks: Bools) -> tuple[Floats, Floats]:
        network, boards = self._network, observations.reshape(len(observations), -1)
        scratch = boards[:1].copy(), np.empty(len(network.features.offsets), np.int32)
        worths = np.zeros(masks.shape)
        game = self._rules, lines.table_for(self._rules)
        _weigh(*game, network.features, network.weights, boards, masks, *scratch, worths)
        values = np.where(masks, worths, -np.inf).max(1)
        return _LOGITS_PER_VALUE * worths / (1 + np.abs(values[:, None])), values


@kernel
def _weigh(
    rules: Struct,
    table: Table,
    features: ntuples.Features,
    weights: Array,
    boards: Bytes,
    masks: Bools,
    after: Bytes,
    entries: Array,
    worths: Floats,
) -> None:
    """A legal direction is worth its score and the weights of its afterstate."""
    for i in range(len(boards)):
        for direction in range(DIRECTIONS):
            if masks[i, direction]:
                gain, _ = moves.afterstate(rules, table, boards, i, direction, after, 0)
                ntuples.find_entries(features, after[0], entries)
                worths[i, direction] = gain + ntuples.total(weights, entries)

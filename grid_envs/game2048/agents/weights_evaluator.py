"""An n-tuple network's weights file as an evaluator, for `mcts`, `search` and `analyse`."""

import copy
from pathlib import Path
from typing import ClassVar

import numpy as np

from grid_envs.compiled.jit import kernel
from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.provenance.training_setup import Discount, Provenance
from grid_envs.core.rules.game import Game
from grid_envs.game2048.agents import ntuples
from grid_envs.game2048.agents.heuristic import TERMINAL_VALUE
from grid_envs.game2048.agents.network import Network
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.kernels import lines, moves
from grid_envs.game2048.kernels.moves import Table
from grid_envs.game2048.kernels.rules import DIRECTIONS
from grid_envs.support.arrays import Array, Bools, Bytes, Floats, Struct

_INVERSE_TEMPERATURE = 300.0  # A move that gives up 1% of the score to come loses 3 logits.
_UNDO_LOGIT = -1e30  # It is finite, as the logit of a legal action must be.


class WeightsEvaluator(Evaluator):
    """A move's Q-value is its reward plus the network's value of its afterstate.

    A position's value is its highest Q-value, and the logits are the Q-values relative to that
    value. The moves depend on a game's rules, so only the result of `for_game` can be called.
    """

    STORED: ClassVar = {"path": "_path", "network": "_network"}
    NOT_STORED = ("_rules",)

    provenance = Provenance(None, None, [{"reward": "score", "shaping": None}])
    discount = Discount(1.0, per="move")
    is_user_supplied = False
    _rules: Struct

    def __init__(self, path: Path) -> None:
        self._path = path
        self._network = Network.load(path)

    def for_game(self, engine: Engine[Game]) -> Evaluator:
        evaluator = copy.copy(self)  # The copy shares the network.
        evaluator._rules = self._require_2048(engine).game.rules
        return evaluator

    def check_fit(self, engine: Engine[Game], observation: str | None = None) -> str:
        options = self._require_2048(engine).options
        with permitting(
            may_differ=engine.permissions.may_differ,
            passed_options=engine.permissions.passed_options,
        ):
            self._network.check(options)
        return "exponents"

    def __call__(self, observations: Array, masks: Bools) -> tuple[Floats, Floats]:
        return self._evaluate(observations, masks, prefer_target=False)

    def logits(self, observations: Array, masks: Bools, players: int) -> Array:
        """The logits for play without a search, which takes any move that reaches the target."""
        logits, _ = self._evaluate(observations, masks, prefer_target=True)
        return logits

    def _require_2048(self, engine: Engine[Game]) -> Engine2048:
        if not isinstance(engine, Engine2048):
            raise ValueError(f"{self._path} is no model file, and only 2048 has weights files")
        return engine

    def _evaluate(
        self, observations: Bytes, masks: Bools, prefer_target: bool
    ) -> tuple[Floats, Floats]:
        network = self._network
        boards = observations.reshape(len(observations), -1)
        q_values = np.zeros((len(boards), DIRECTIONS))
        _fill_q_values(
            self._rules,
            lines.table_for(self._rules),
            network.features,
            network.weights,
            prefer_target,
            boards,
            masks,
            np.empty_like(boards[:1]),
            np.empty(len(network.features.offsets), np.int32),
            q_values,
        )
        values = np.where(masks[:, :DIRECTIONS], q_values, -np.inf).max(axis=1)
        logits = np.full(masks.shape, _UNDO_LOGIT)
        logits[:, :DIRECTIONS] = _INVERSE_TEMPERATURE * q_values / (1 + np.abs(values[:, None]))
        return logits, values


@kernel
def _fill_q_values(
    rules: Struct,
    table: Table,
    features: ntuples.Features,
    weights: Array,
    prefer_target: bool,
    boards: Bytes,
    masks: Bools,
    scratch_board: Bytes,
    scratch_entries: Array,
    q_values: Floats,
) -> None:
    for i in range(len(boards)):
        for direction in range(DIRECTIONS):
            if not masks[i, direction]:
                continue
            reward, _ = moves.afterstate(rules, table, boards, i, direction, scratch_board, 0)
            if prefer_target and moves.has_won(rules, scratch_board, 0):
                value = TERMINAL_VALUE
            else:
                ntuples.find_entries(features, scratch_board[0], scratch_entries)
                value = ntuples.total(weights, scratch_entries)
            q_values[i, direction] = reward + value

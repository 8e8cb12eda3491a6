"""The agent that plays any model by its logits, with no search."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, MoveStats
from grid_envs.core.players.evaluator import Evaluator, legal_logits
from grid_envs.core.players.seat_memory import SeatMemory
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.planning.tree_search.search import Settings
from grid_envs.planning.tree_search.search_setup import setup_for
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Floats, Ints, Words

# Two logits this close, relative to the largest, are a near tie. Rounding is a tenth of this.
_NEAR_TIE = 2e-5


class _CheckedModel(NamedTuple):
    """An evaluator that fits a game, and the kind of observation that it takes there."""

    evaluator: Evaluator
    observation: str


class EvaluatorAgent(Agent):
    """Plays the legal action with a model's highest logit, or samples from the model's policy.

    The model gets the kind of observation that it was trained on, whatever the env shows. A
    recurrent model has a hidden state for each game and seat, which is zero when a game begins.

    :param deterministic: False samples from the policy.
    :param observation: The kind of observation for a model that doesn't say which it takes. The
        default is the env's.
    """

    STORED: ClassVar = {
        "evaluator": "evaluator",
        "deterministic": "deterministic",
        "observation": "_observation",
    }
    NOT_STORED = ("_checked_models", "_hidden_states")

    def __init__(
        self, evaluator: Evaluator, deterministic: bool = True, observation: str | None = None
    ) -> None:
        super().__init__()
        self.evaluator = evaluator
        self.deterministic = checks.flag("deterministic", deterministic)
        self._observation = observation
        self._forget_games()

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._forget_games()

    def check(self, engine: Engine[Game]) -> None:
        self._model_for(engine)

    def choose(self, engine: Engine[Game], games: Ints, seeds: Words) -> Ints:
        logits = self._legal_logits(engine, games)
        if self.deterministic:
            return np.asarray(logits.argmax(1), np.int64)
        return _sample(logits, seeds)

    def assess(
        self, engine: Engine[Game], seeds: Words, also: int | None = None
    ) -> list[MoveStats]:
        """Rank the moves by their logits, each with the model's value of where the move leads."""
        logits = self._legal_logits(engine, engine.every_game)[0]
        weights = np.exp(logits - logits.max())
        priors = weights / weights.sum()
        ranked = np.argsort(-logits, kind="stable")
        is_legal = engine.masks(engine.every_game)[0, ranked] == 1
        moves = ranked[is_legal & (ranked != engine.undo_action)]
        findings = [MoveStats(int(move), float(priors[move])) for move in moves]
        with suppress(ValueError):  # The model may have no values, or none in a known unit.
            q_values, proven = self._look_one_move_ahead(engine, moves, seeds)
            findings = [
                finding._replace(value=float(q_value), proven=bool(is_proven))
                for finding, q_value, is_proven in zip(findings, q_values, proven, strict=True)
            ]
        return findings

    def memory(self, engine: Engine[Game]) -> object:
        return None if self._hidden_states is None else self._hidden_states.stored(engine)

    def set_memory(self, engine: Engine[Game], memory: object) -> None:
        if self._hidden_states is not None:
            self._hidden_states.restore(engine, memory)

    def _forget_games(self) -> None:
        self._checked_models: WeakKeyDictionary[Options[Game], _CheckedModel] = WeakKeyDictionary()
        shape = self.evaluator.memory_shape
        self._hidden_states = None if shape is None else SeatMemory(shape)

    def _model_for(self, engine: Engine[Game]) -> _CheckedModel:
        """Check that the model fits the game. The answer is cached, since every move needs it."""
        if engine.options not in self._checked_models:
            with permitting(may_differ=self.may_differ):
                evaluator = self.evaluator.for_game(engine)
                observation = evaluator.check_fit(engine, self._observation)
            self._checked_models[engine.options] = _CheckedModel(evaluator, observation)
        return self._checked_models[engine.options]

    def _legal_logits(self, engine: Engine[Game], games: Ints) -> Array:
        """Return the logits, with minus infinity for illegal actions."""
        evaluator, observation = self._model_for(engine)
        boards, masks = engine.observe(games, observation)
        if self._hidden_states is None:

            def run(rows: slice) -> Array:
                return _feedforward_logits(evaluator, engine, boards[rows], masks[rows])

            logits = run(slice(None))
        else:
            hidden = self._hidden_states.recall(engine, games, 0.0)

            def run(rows: slice) -> Array:
                return evaluator.recurrent_logits(boards[rows], masks[rows], hidden[rows])[0]

            logits, next_hidden = evaluator.recurrent_logits(boards, masks, hidden)
            self._hidden_states.store(engine, games, next_hidden)

        logits = legal_logits(logits, masks)
        if self.deterministic and len(games) > 1:
            # Rounding depends on the batch, and a move must not. So a near tie is run by itself.
            for row in np.flatnonzero(_has_near_tie(logits, evaluator.is_batch_invariant)):
                alone = slice(row, row + 1)
                logits[alone] = legal_logits(run(alone), masks[alone])
        return logits

    def _look_one_move_ahead(
        self, engine: Engine[Game], moves: Ints, seeds: Words
    ) -> tuple[Floats, Bools]:
        """Return each move's Q-value in an engine's only game, and whether the value is proven."""
        given = {"observation": self._observation} if self._observation else {}
        with permitting(may_differ=self.may_differ):
            setup = setup_for(engine, self._model_for(engine).evaluator, given)
        rulebook = setup.dynamics.rulebook
        # Each move gets a tree of its own, with one simulation for each outcome of chance.
        search = setup.search(Settings(max(rulebook.outcomes, 1)), exact=True)
        roots = engine.positions(np.zeros_like(moves), rulebook)
        result = search.run(roots, seeds.repeat(len(moves)), moves)
        trees = np.arange(len(moves))
        return result.action_values[trees, moves], result.proven[trees, moves]


def _feedforward_logits(
    evaluator: Evaluator, engine: Engine[Game], boards: Array, masks: Array
) -> Array:
    observations = boards
    if evaluator.takes_dict and engine.options.mask_in_observation:
        # This is a dict, which only a user's function gets. Every other evaluator takes an array.
        observations = cast(Array, engine.observations(boards.reshape(len(boards), -1), masks))
    return evaluator.logits(observations, masks == 1, engine.options.players)


def _has_near_tie(logits: Array, is_batch_invariant: bool) -> Bools:
    """Return for each row whether rounding could change which logit is the highest."""
    best = logits.max(1, keepdims=True)
    magnitudes = np.abs(logits, where=np.isfinite(logits), out=np.zeros_like(logits))
    tolerance = _NEAR_TIE * (1 + magnitudes.max(1, keepdims=True))
    is_near_best = logits >= best - tolerance
    if is_batch_invariant:  # An exact tie is then broken the same way in every batch.
        return np.asarray((is_near_best & (logits < best)).any(1))
    return np.asarray(is_near_best.sum(1) > 1)


def _sample(logits: Array, seeds: Words) -> Ints:
    """Sample an action from each row's softmax, by inverting its cumulative distribution."""
    cumulative = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1)
    # The threshold is above 0, so that an action with no probability is never chosen.
    thresholds = (1 - fractions(seeds)) * cumulative[:, -1]
    return np.asarray((cumulative < thresholds[:, None]).sum(1), np.int64)


def fractions(random_bits: Words) -> Floats:
    """Turn 64 random bits each into uniform numbers from 0 up to, but not including, 1."""
    return np.asarray((random_bits >> np.uint64(11)) / 2**53, np.float64)

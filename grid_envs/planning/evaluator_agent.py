"""Any evaluator as an agent, with no search."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, Finding
from grid_envs.core.players.evaluator import Evaluator, legal_logits
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.planning.tree_search.search import Settings
from grid_envs.planning.tree_search.search_setup import plan_for
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Floats, Ints, Words

_CLOSE_CALL = 2e-5  # Relative to the logits' size. Rounding moves them by a tenth of this.


class EvaluatorAgent(Agent):
    """Plays a model's best legal logit, or samples by them.

    :param observation: The kind to give a model that doesn't say, if it is not the env's.
    """

    _given: dict[str, Any] = {}  # noqa: RUF012 (for one that an earlier release pickled)

    def __init__(
        self, evaluator: Evaluator, deterministic: bool = True, observation: str | None = None
    ) -> None:
        super().__init__()
        self.evaluator, self.deterministic = evaluator, checks.flag("deterministic", deterministic)
        self._given = {"observation": observation} if observation else {}
        self._kinds: WeakKeyDictionary[Options[Game], str] = WeakKeyDictionary()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_kinds"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._kinds = WeakKeyDictionary()

    def check(self, engine: Engine[Any]) -> None:
        self._kind(engine)

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        logits = self._logits(engine, games)
        return (
            np.asarray(logits.argmax(1), np.int64) if self.deterministic else _sample(logits, seeds)
        )

    def assess(self, engine: Engine[Any], seeds: Words, also: int | None = None) -> list[Finding]:
        """Moves rank by their logits. A value is the model's own, of where the move leads."""
        logits = self._logits(engine, engine.every_game)[0]
        odds, ranked = np.exp(logits - logits.max()), np.argsort(-logits, kind="stable")
        legal = ranked[
            (engine.masks(engine.every_game)[0, ranked] == 1) & (ranked != engine.undo_action)
        ]
        findings = [Finding(int(action), float(odds[action] / odds.sum())) for action in legal]
        # It may have no values, or none in a known unit.
        with suppress(ValueError), permitting(named=self.may_differ | engine.allowed.named):
            plan = plan_for(engine, self.evaluator, self._given)
            search = plan.search(Settings(max(plan.dynamics.rulebook.outcomes, 1)), exact=True)
            roots = engine.positions(0 * legal, plan.dynamics.rulebook)
            found = search.run(roots, seeds.repeat(len(legal)), legal)
            values, proven = found.action_values[:, legal], found.proven[:, legal]
            findings = [
                each._replace(value=float(values[j, j]), proven=bool(proven[j, j]))
                for j, each in enumerate(findings)
            ]
        return findings

    def _logits(self, engine: Engine[Any], games: Ints) -> Array:
        def run(boards: Array, masks: Array) -> Array:
            seen = boards
            if self.evaluator.takes_dict and engine.options.mask_in_observation:
                seen = engine.observations(boards.reshape(len(boards), -1), masks)
            return self.evaluator.logits(seen, masks == 1, engine.options.players)

        inputs = engine.observe(games, self._kind(engine))
        return self._settled(run(*inputs), run, *inputs)

    def _settled(self, logits: Array, run: Callable[..., Array], *inputs: Array) -> Array:
        """The legal logits. Rounding depends on the batch, so a close call is `run` by itself."""
        logits = legal_logits(logits, inputs[1])
        if self.deterministic and len(logits) > 1:
            best = logits.max(1, keepdims=True)
            size = np.abs(logits, where=np.isfinite(logits), out=np.zeros_like(logits)).max(1)
            near = logits >= best - _CLOSE_CALL * (1 + size[:, None])
            close = (
                (near & (logits < best)).any(1) if self.evaluator.ties_exactly else near.sum(1) > 1
            )
            for row in np.flatnonzero(close):
                alone = [array[row : row + 1] for array in inputs]
                logits[row] = legal_logits(run(*alone), alone[1])
        return logits

    def _kind(self, engine: Engine[Any]) -> str:
        """Which of the game's observations fits the model."""
        if engine.options not in self._kinds:
            with permitting(named=self.may_differ | engine.allowed.named):
                kind = self.evaluator.observation(engine, self._given.get("observation"))
            self._kinds[engine.options] = kind
        return self._kinds[engine.options]


def _sample(logits: Array, seeds: Words) -> Ints:
    """The first action of each row whose running sum of odds reaches a draw from (0, total]."""
    running = np.exp(logits - logits.max(1, keepdims=True)).cumsum(1)
    drawn = (1 - fractions(seeds)) * running[:, -1]
    return np.asarray((running < drawn[:, None]).sum(1), np.int64)


def fractions(words: Words) -> Floats:
    """Turn random words into numbers from 0 up to 1."""
    return np.asarray((words >> np.uint64(11)) / 2**53, np.float64)

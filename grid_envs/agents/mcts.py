"""The agent that searches a tree, by random playouts or under a trained model's guidance."""

import os
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from grid_envs.core import consent
from grid_envs.core.agent import Agent
from grid_envs.core.engine import Engine
from grid_envs.core.options import Options, reward_names
from grid_envs.core.origin import Origin
from grid_envs.core.terms import Reward, Shaping, Terms
from grid_envs.planning.searching import Search
from grid_envs.planning.states import rules_of
from grid_envs.planning.steps import Steps
from grid_envs.runs.stored import is_weights, stored_file
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Ints, Words

_PAY = ("reward", "shaping", "gamma")  # The options that give a model's values their meaning.
_HASTE = 0.999  # A discount, so that playouts among rivals win soon and lose late.


class Evaluator(Protocol):
    """A model as a search calls it, with what it was trained on."""

    @property
    def observation(self) -> str: ...

    @property
    def gamma(self) -> float | None: ...

    def __call__(self, observations: Array, masks: Bools) -> tuple[Array, Array]: ...


class MctsAgent(Agent):
    """Tree search, with a model's policy to propose moves and its values to judge them.

    With no model, random playouts judge the moves. It then plays to win, or alone for the score.

    The search must pay what the model learnt to expect. It takes the reward and shaping from the
    model's training, and refuses a model for which they are in doubt.

    :param model: A run folder, SB3 model file or weights file, an SB3 model or policy, or None.
    :param simulations: Walks down the tree for each move.
    :param reward: The env's `reward` option in training, if it can't be found that way.
    :param shaping: The same for `shaping`.
    :param discount: The `gamma` of the training, if the model doesn't hold it.
    :param statistics: The `VecNormalize` of the training, or its file, if the model lacks it.
    """

    RUNS_CODE = True
    _statistics, _consent = None, consent.Consent()  # For one that an earlier release pickled.

    def __init__(
        self,
        seed: int | None = None,
        model: object = None,
        simulations: int = 200,
        reward: Reward = None,
        shaping: Shaping = None,
        discount: float | None = None,
        statistics: Any = None,
    ) -> None:
        super().__init__(seed)
        if model is None and statistics is not None:
            raise ValueError("mcts has no use for statistics without a model")
        self.simulations = checks.integer("simulations", simulations, 1)
        self._discount = None if discount is None else checks.number("discount", discount, -1, 1)
        given = {"reward": reward, "shaping": shaping}
        self._given = {name: value for name, value in given.items() if value is not None}
        named = isinstance(model, str | os.PathLike) or checks.is_integer(model)
        self._model = stored_file(Path(str(model)).expanduser()) if named else model
        self._statistics, self._consent = statistics, consent.current()
        self._plans: dict[str, Search] = {}

    def check(self, engine: Engine[Any]) -> None:
        self._plan(engine)

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        search = self._plan(engine)
        return search.choose(engine.positions(games, search.steps.book), seeds)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": {}}

    def _plan(self, engine: Engine[Any]) -> Search:
        key = repr((engine.options.family, rules_of(engine.options)))
        if key not in self._plans:
            with consent.consenting(*self._consent):
                plan = self._by_playouts if self._model is None else self._by_model
                self._plans[key] = plan(engine)
        return self._plans[key]

    def _by_playouts(self, engine: Engine[Any]) -> Search:
        game = engine.options
        default = game.game.DEFAULTS.get("reward", "score")
        reward = "outcome" if "outcome" in reward_names(game.game) else default
        paid = game.changed(**{"reward": reward, "shaping": None} | self._given)
        haste = _HASTE if game.players > 1 else 1.0
        discount = haste if self._discount is None else abs(self._discount)
        return Search(_steps(paid), None, self.simulations, discount=discount)

    def _by_model(self, engine: Engine[Any]) -> Search:
        game = engine.options
        evaluator: Evaluator
        if isinstance(self._model, Path) and is_weights(self._model):
            from grid_envs.game2048.agents.weights_evaluator import WeightsEvaluator

            evaluator = WeightsEvaluator(self._model, engine)
            plain = game.parse(game.family, game.rules())  # Weights learn the plain score.
            origin: Origin | None = Origin.of(None, [plain])
        else:
            from grid_envs.sb3.evaluator import ModelEvaluator  # PyTorch is optional, and slow.

            evaluator = model = ModelEvaluator(self._model, engine, self._statistics)
            origin = model.origin
        trained = game.changed(**_learnt_pay(origin, game, self._given))

        gamma = next(
            g for g in (self._discount, evaluator.gamma, trained.discount) if g is not None
        )
        # A negative gamma marks a model that took every seat's turn. Another took one turn a round.
        turns = 1 if gamma < 0 else game.players
        steps = _steps(
            trained,
            observation=evaluator.observation,
            mask_in_observation=False,
            gamma=trained.discount ** (1 / turns),
        )
        spare = engine.action_count - steps.book.actions  # Undo, which a search never plays.

        def evaluate(observations: Array, masks: Bools) -> tuple[Array, Array]:
            undo = np.zeros((len(masks), spare), np.bool_)
            logits, values = evaluator(observations, np.hstack([masks, undo]))
            return logits[:, : masks.shape[1]], values

        return Search(steps, evaluate, self.simulations, discount=abs(gamma) ** (1 / turns))


def _steps(paid: Options[Any], **changes: object) -> Steps[Any]:
    steps: type[Steps[Any]] = paid.family.load("steps")
    return steps(paid.changed(**changes, **steps.for_playing(paid)))


def _learnt_pay(origin: Origin | None, game: Options[Any], given: dict[str, Any]) -> dict[str, Any]:
    """The options that say what a model was paid, each of them known or given by the caller."""
    learnt = origin.variants[0] if origin else {}
    for name in sorted(({"reward", "shaping"} & game.as_dict().keys()) - given.keys()):
        if doubt := _doubt(name, origin, game, named_reward="reward" in given):
            raise ValueError(
                f"mcts must pay the {name} that its model learnt from, and {doubt}: "
                f"name it with the setting {name}=..."
            )
    return {name: learnt[name] for name in _PAY if name in learnt} | given


def _doubt(name: str, origin: Origin | None, game: Options[Any], named_reward: bool) -> str | None:
    """Why the model's `reward` or `shaping` can't be taken from its origin, if it can't."""
    if origin is None or not origin.values(name):
        return None if named_reward else "the model doesn't say which that was"
    value = origin.variants[0][name]
    if name in origin.mixed():
        return "the games that it learnt from differed in that"
    if any(term.startswith("<") for term in Terms.of(value).named):
        return f"no file holds the function in {value!r}"
    if named_reward:
        return None
    if origin.reward_wrappers:
        return f"the wrapper {checks.listing(origin.reward_wrappers)} may have changed it"
    if not origin.complete and origin.differs(name, getattr(game, name)):
        return f"its file says only that its env, before any wrapper, had {name}={value!r}"
    return None

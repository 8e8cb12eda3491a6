"""The agent that searches a tree under a trained model's guidance."""

import os
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from grid_envs.core.agent import Agent
from grid_envs.core.engine import Engine
from grid_envs.core.making import make_options
from grid_envs.core.options import Options
from grid_envs.core.terms import Reward, Shaping
from grid_envs.core.vector import GridVectorEnv
from grid_envs.planning.searching import Search
from grid_envs.planning.simulator import Simulator, dynamics_class
from grid_envs.runs.folder import MODEL_FILE, RUN_FILE, WEIGHTS_FILE, read_run
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Bools, Ints, Words

_PAY = ("reward", "shaping", "gamma")  # The options that give a model's values their meaning.
_SIMULATIONS_AT_ONCE = 250_000  # More games than this allows are searched in turn, to save memory.


class Evaluator(Protocol):
    """A model as a search calls it, with the observation and discount that it was trained on."""

    @property
    def observation(self) -> str: ...

    @property
    def gamma(self) -> float | None: ...

    def __call__(self, observations: Array, masks: Bools) -> tuple[Array, Array]: ...


class _Plan(NamedTuple):
    sim: Simulator
    search: Search


class MctsAgent(Agent):
    """Tree search, with a model's policy to propose moves and its values to judge them.

    The search must pay what the model learnt to expect. It takes the reward and shaping from the
    model's run folder or training env, or else from the env that it plays in.

    :param model: A run folder, SB3 model file or weights file, or an SB3 model or policy.
    :param simulations: Walks down the tree for each move.
    :param reward: The env's `reward` option in training, if it can't be found that way.
    :param shaping: The same for `shaping`.
    :param discount: The `gamma` of the training, if the model doesn't hold it.
    """

    RUNS_CODE = True

    def __init__(
        self,
        seed: int | None = None,
        model: object = None,
        simulations: int = 200,
        reward: Reward = None,
        shaping: Shaping = None,
        discount: float | None = None,
    ) -> None:
        super().__init__(seed)
        if model is None:
            raise ValueError("mcts needs a trained model, as in mcts:model=runs/gomoku")
        self.simulations = checks.integer("simulations", simulations, 1)
        self._discount = None if discount is None else checks.number("discount", discount, -1, 1)
        given = {"reward": reward, "shaping": shaping}
        self._given = {name: value for name, value in given.items() if value is not None}
        named = isinstance(model, str | os.PathLike) or checks.is_integer(model)
        self._model = _stored_file(Path(str(model)).expanduser()) if named else model
        self._plans: dict[str, _Plan] = {}

    def check(self, engine: Engine[Any]) -> None:
        self._plan(engine)

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        sim, search = self._plan(engine)
        roots = sim._dynamics.from_engine(engine).take(games, axis=0)
        actions = np.empty(len(games), np.int64)
        at_once = max(1, _SIMULATIONS_AT_ONCE // self.simulations)
        for first in range(0, len(games), at_once):
            part = slice(first, first + at_once)
            actions[part] = search.run(roots[part], seeds[part]).actions
        return actions

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_plans": {}}

    def _plan(self, engine: Engine[Any]) -> _Plan:
        key = repr((engine.options.FAMILY, engine.options.game()))
        if key not in self._plans:
            self._plans[key] = self._new_plan(engine)
        return self._plans[key]

    def _new_plan(self, engine: Engine[Any]) -> _Plan:
        game, dynamics = engine.options, dynamics_class(engine.options)
        evaluator = _evaluator(self._model, engine)
        trained = _training_options(self._model, game)
        options = game.as_dict() | {name: getattr(trained, name) for name in _PAY} | self._given
        trained = game.parse(options)

        gamma = next(g for g in (self._discount, evaluator.gamma, trained.gamma) if g is not None)
        # A negative gamma marks a model that took every seat's turn. Another took one turn a round.
        turns = 1 if gamma < 0 else game.players
        options |= {
            "observation": evaluator.observation,
            "mask_in_observation": False,
            "gamma": trained.gamma ** (1 / turns),
            **dynamics.for_playing(trained),
        }
        sim = Simulator._of(game.parse(options))
        spare = engine.action_count - sim.action_count  # Undo, which a search never plays.

        def evaluate(observations: Array, masks: Bools) -> tuple[Array, Array]:
            if not spare:
                return evaluator(observations, masks)
            logits, values = evaluator(observations, np.pad(masks, ((0, 0), (0, spare))))
            return logits[:, :-spare], values

        return _Plan(sim, Search(sim, evaluate, self.simulations, False, abs(gamma) ** (1 / turns)))


def _stored_file(path: Path) -> Path:
    """The model or weights file that a path stands for."""
    if not path.exists():
        raise FileNotFoundError(f"mcts can't find its model: {path} is missing")
    if not path.is_dir():
        return path
    read_run(path)
    return path / WEIGHTS_FILE if (path / WEIGHTS_FILE).exists() else path / MODEL_FILE


def _is_weights(model: object) -> bool:
    return isinstance(model, Path) and model.suffix.lower() != ".zip"


def _evaluator(model: object, engine: Engine[Any]) -> Evaluator:
    if isinstance(model, Path) and _is_weights(model):
        from grid_envs.game2048.agents.weights_evaluator import WeightsEvaluator

        return WeightsEvaluator(model, engine)
    from grid_envs.sb3.evaluator import ModelEvaluator  # PyTorch is optional, and slow to import.

    return ModelEvaluator(model, engine)


def _training_options(model: object, game: Options) -> Options:
    """The options that say what a model was paid in training. Its own game's are the last guess."""
    if _is_weights(model):  # They estimate the plain score, whatever the env paid.
        return game.parse(game.game())
    if isinstance(model, Path):
        if model.name != MODEL_FILE or not model.with_name(RUN_FILE).exists():
            return game
        run = read_run(model.parent)
        return make_options(run.env_id, **run.env_options)
    # SB3's wrappers pass on what they lack to our vector env inside them.
    games = getattr(getattr(model, "env", None), "games", None)
    return games.engine.options if isinstance(games, GridVectorEnv) else game

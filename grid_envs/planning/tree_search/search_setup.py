"""Setting a search up for a model, with the observations and rewards of the model's training."""

import functools
from collections.abc import Mapping
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from grid_envs.core.batch.engine import Engine, Observation
from grid_envs.core.players.evaluator import Evaluate, Evaluator
from grid_envs.core.provenance.training_setup import Discount, Provenance
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options, reward_names
from grid_envs.core.rules.reward_terms import Reward, Terms
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search.search import Search, Settings
from grid_envs.support import checks
from grid_envs.support.arrays import Bools

_REWARD_OPTIONS = ("reward", "shaping", "gamma")  # They give a model's values their meaning.
_NO_DISCOUNT = Discount(1.0, per="move")
_SLIGHT_DISCOUNT = Discount(0.999, per="move")  # It makes a search win soon and lose late.


class SearchSetup(NamedTuple):
    """All that a search needs but its settings."""

    dynamics: Dynamics[Game]
    evaluate: Evaluate | None
    discount: float  # For each move, whichever seat makes it.

    def search(self, settings: Settings, exact: bool = False) -> Search:
        """With `exact`, a win counts the same whenever it comes, as it does to a solver."""
        discount = 1.0 if exact and self.dynamics.is_decisive else self.discount
        return Search(self.dynamics, self.evaluate, discount, settings)


def setup_for(
    engine: Engine[Game],
    evaluator: Evaluator | None,
    given: Mapping[str, object],
    discount: Discount | None = None,
) -> SearchSetup:
    """Set up a search of an engine's game, by playouts if there is no evaluator.

    :param given: The `reward`, `shaping` and `observation` of the training, if the user named them.
    :param discount: The discount of the training, if the user named it.
    """
    if evaluator is not None:
        evaluator = evaluator.for_game(engine)
    options = engine.options.changed(**_reward_options(engine.options, evaluator, given))
    dynamics_class: type[Dynamics[Game]] = options.family.load("dynamics")
    options = options.changed(**dynamics_class.goals_switched_off(options))
    if discount is None:
        discount = _default_discount(options, evaluator)
    if evaluator is None:
        # Playouts learnt from no rounds, so their discount always counts for each move.
        return SearchSetup(dynamics_class(options), None, discount.factor)

    evaluator.require_values()
    observation = cast("str | None", given.get("observation"))
    # The search discounts and shapes each move. If one step of the training was a round of all
    # seats' moves, both gammas are spread over the moves of that round.
    moves_per_step = discount.moves(options.players)
    options = options.changed(
        observation=evaluator.check_fit(engine, observation),
        mask_in_observation=options.mask_in_observation and evaluator.takes_dict,
        gamma=options.discount ** (1 / moves_per_step),
    )
    evaluate: Evaluate = evaluator
    if engine.undo_action is not None:
        evaluate = functools.partial(_evaluate_without_undo, evaluator)
    return SearchSetup(dynamics_class(options), evaluate, discount.per_move(options.players))


def reward_to_learn(options: Options[Game]) -> Reward:
    """The env's reward if the user chose it, and otherwise the reward of a search by playouts."""
    if options.reward == _default_reward(options):
        return _playout_reward(options)
    return options.reward


def _default_reward(options: Options[Game]) -> Reward:
    return cast("Reward", options.game.DEFAULTS.get("reward", "score"))


def _playout_reward(options: Options[Game]) -> Reward:
    """The outcome in a game for several players, and the game's default reward in a solo game."""
    return "outcome" if "outcome" in reward_names(options.game) else _default_reward(options)


def _reward_options(
    options: Options[Game], evaluator: Evaluator | None, given: Mapping[str, object]
) -> dict[str, object]:
    """The options to change, so that the search's rewards suit the evaluator's values."""
    if evaluator is None:
        return {"reward": _playout_reward(options), "shaping": None, **given}
    if evaluator.is_user_supplied:
        return {"reward": reward_to_learn(options), "shaping": None, **given}
    return {**_trained_reward_options(evaluator.provenance, options, given), **given}


def _default_discount(options: Options[Game], evaluator: Evaluator | None) -> Discount:
    if evaluator is None or evaluator.is_user_supplied:
        return _SLIGHT_DISCOUNT if options.players > 1 else _NO_DISCOUNT
    if evaluator.discount is not None:
        return evaluator.discount
    return Discount(options.discount, per="round")  # The gamma of the training's shaping.


def _evaluate_without_undo(
    evaluate: Evaluate, observations: Observation, masks: Bools
) -> tuple[ArrayLike, ArrayLike]:
    """Call a model whose last action is undo, which the search doesn't have."""
    logits, values = evaluate(observations, np.pad(masks, [(0, 0), (0, 1)]))
    return np.asarray(logits)[:, :-1], values


def _trained_reward_options(
    provenance: Provenance | None, options: Options[Game], given: Mapping[str, object]
) -> dict[str, object]:
    """The reward options of a model's training. One that is in doubt must be among `given`."""
    for name in ("reward", "shaping"):
        if name in given or name not in options.as_dict():
            continue
        doubt = _doubt(name, provenance, options, reward_is_given="reward" in given)
        if doubt is not None:
            raise ValueError(
                f"mcts must use the {name} that its model learnt from, and {doubt}: "
                f"name it with the setting {name}=..."
            )
    trained = provenance.variants[0] if provenance else {}
    return {name: trained[name] for name in _REWARD_OPTIONS if name in trained}


def _doubt(
    name: str, provenance: Provenance | None, options: Options[Game], reward_is_given: bool
) -> str | None:
    """Why a model's `reward` or `shaping` can't be taken from its provenance, or None if it can."""
    if provenance is None or not provenance.values(name):
        return None if reward_is_given else "the model doesn't say which that was"
    value = provenance.variants[0][name]
    if name in provenance.mixed():
        return "the games that it learnt from differed in that"
    if any(term.startswith("<") for term in Terms.of(value).named):  # A function's stored name.
        return f"no file holds the function in {value!r}"
    if reward_is_given:
        return None
    if provenance.reward_wrappers:
        return f"the wrapper {checks.listing(provenance.reward_wrappers)} may have changed it"
    if not provenance.complete and provenance.differs(name, getattr(options, name)):
        return f"its file says only that its env, before any wrapper, had {name}={value!r}"
    return None

"""Setting a search up for a model, which must see what it learnt from and be paid the same."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.evaluator import Evaluate, Evaluator
from grid_envs.core.provenance.training_setup import Provenance
from grid_envs.core.rules.options import Options, reward_names
from grid_envs.core.rules.reward_terms import Reward, Terms
from grid_envs.planning.dynamics import Dynamics
from grid_envs.planning.tree_search.search import Search, Settings
from grid_envs.support import checks
from grid_envs.support.arrays import Bools

_PAY = ("reward", "shaping", "gamma")  # The options that give a model's values their meaning.
_HASTE = 0.999  # A discount, so that a search among rivals wins soon and loses late.


class Plan(NamedTuple):
    """All that a search needs but its settings."""

    dynamics: Dynamics[Any]
    evaluate: Evaluate | None
    discount: float

    def search(self, settings: Settings, exact: bool = False) -> Search:
        """With `exact`, a win counts the same whenever it comes, as it does to a solver."""
        discount = 1.0 if exact and self.dynamics.is_decisive else self.discount
        return Search(self.dynamics, self.evaluate, discount, settings)


def plan_for(
    engine: Engine[Any],
    evaluator: Evaluator | None,
    given: Mapping[str, Any],
    discount: float | None = None,
) -> Plan:
    """Plan a search of an engine's game, by playouts if there is no evaluator.

    :param given: The `reward`, `shaping` and `observation` of the training, if the user named them.
    :param discount: In the form of `Origin.discount`.
    """
    game = engine.options
    if evaluator is None or evaluator.is_bare:
        reward = _to_win(game) if evaluator is None else reward_to_learn(game)
        paid = game.changed(**{"reward": reward, "shaping": None, **given})
        if discount is None:
            discount = -_HASTE if game.players > 1 else 1.0
    else:
        paid = game.changed(**_learnt_pay(evaluator.provenance, game, given))
        discount = next(g for g in (discount, evaluator.gamma, paid.discount) if g is not None)
    dynamics: type[Dynamics[Any]] = game.family.load("dynamics")
    paid = paid.changed(**dynamics.for_playing(paid))
    if evaluator is None:
        return Plan(dynamics(paid), None, abs(discount))

    evaluator.require_values()
    # A negative discount marks a model that took every seat's turn. Another took one turn a round.
    turns = 1 if discount < 0 else game.players
    seen = paid.changed(
        observation=evaluator.observation(engine, given.get("observation")),
        mask_in_observation=game.mask_in_observation and evaluator.takes_dict,
        gamma=paid.discount ** (1 / turns),
    )
    has_undo = engine.undo_action is not None
    evaluate = functools.partial(_never_undoing, evaluator) if has_undo else evaluator
    return Plan(dynamics(seen), evaluate, abs(discount) ** (1 / turns))


def reward_to_learn(game: Options[Any]) -> Reward:
    """The env's reward if the user chose it. Else rivals play to win, and one player to score."""
    return _to_win(game) if game.reward == _default_reward(game) else game.reward


def _default_reward(game: Options[Any]) -> Any:
    return game.game.DEFAULTS.get("reward", "score")


def _to_win(game: Options[Any]) -> Any:
    return "outcome" if "outcome" in reward_names(game.game) else _default_reward(game)


def _never_undoing(evaluator: Evaluator, observations: Any, masks: Bools) -> tuple[Any, Any]:
    """The model has one more action than the search."""
    logits, values = evaluator(observations, np.pad(masks, [(0, 0), (0, 1)]))
    return np.asarray(logits)[:, :-1], values


def _learnt_pay(
    provenance: Provenance | None, game: Options[Any], given: Mapping[str, Any]
) -> dict[str, Any]:
    """The options that say what a model was paid, each of them known or given by the caller."""
    learnt = provenance.variants[0] if provenance else {}
    for name in sorted(({"reward", "shaping"} & game.as_dict().keys()) - given.keys()):
        if doubt := _doubt(name, provenance, game, named_reward="reward" in given):
            raise ValueError(
                f"mcts must pay the {name} that its model learnt from, and {doubt}: "
                f"name it with the setting {name}=..."
            )
    return {name: learnt[name] for name in _PAY if name in learnt} | dict(given)


def _doubt(
    name: str, provenance: Provenance | None, game: Options[Any], named_reward: bool
) -> str | None:
    """Why the model's `reward` or `shaping` can't be taken from its origin, if it can't."""
    if provenance is None or not provenance.values(name):
        return None if named_reward else "the model doesn't say which that was"
    value = provenance.variants[0][name]
    if name in provenance.mixed():
        return "the games that it learnt from differed in that"
    if any(term.startswith("<") for term in Terms.of(value).named):
        return f"no file holds the function in {value!r}"
    if named_reward:
        return None
    if provenance.reward_wrappers:
        return f"the wrapper {checks.listing(provenance.reward_wrappers)} may have changed it"
    if not provenance.complete and provenance.differs(name, getattr(game, name)):
        return f"its file says only that its env, before any wrapper, had {name}={value!r}"
    return None

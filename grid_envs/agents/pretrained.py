"""The agent `"pretrained"`, which plays each game by the network that comes with its ID."""

import functools
from collections.abc import Collection
from pathlib import Path

from grid_envs import pretrained
from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.factory import make_options
from grid_envs.core.players.evaluator import Evaluator
from grid_envs.core.provenance import permissions
from grid_envs.core.provenance.fingerprint import RULES
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.registry import PRESETS
from grid_envs.support import checks


class PretrainedEvaluator(Evaluator):
    """Stands for the pretrained network of whichever game it meets. A pickle holds no weights."""

    def __init__(self) -> None:
        """There is nothing to open before the game is known."""

    def for_game(self, engine: Engine[Game]) -> Evaluator:
        may_differ = permissions.current().may_differ | engine.permissions.may_differ
        env_id = pretrained_id(engine.options, may_differ)
        return _open_network(env_id, pretrained.network_file(env_id))


class PretrainedAgent(EvaluatorAgent):
    """Plays by the game's pretrained network alone. `mcts:model=pretrained` adds a search.

    :param deterministic: False samples from the policy.
    """

    def __init__(self, deterministic: bool = True) -> None:
        super().__init__(PretrainedEvaluator(), deterministic)


def pretrained_id(options: Options[Game], may_differ: Collection[str] = ()) -> str:
    """Return the ID whose pretrained agent learnt this game's rules, or raise `ValueError`.

    The rules decide, because an env that was made from its class has no ID, and because options
    can turn one ID into another: `Gomoku-v0` with `rule="renju"` gets the agent of `Renju-v0`.

    Passing a rule as an option doesn't excuse a difference here, as it does for a model of the
    user's own: whoever asks for `"pretrained"` has not chosen a model, and expects one that suits
    the game. With `may_differ`, the ID with the fewest differences is taken.
    """
    differences = {
        env_id: _differing_rules(make_options(env_id), options)
        for env_id in pretrained.ids()
        if PRESETS[env_id].family is options.family
    }
    closest_first = sorted(differences, key=lambda env_id: len(differences[env_id]))
    for env_id in closest_first:
        if RULES in may_differ or set(differences[env_id]).issubset(may_differ):
            return env_id

    own_id = _id_with_rules(options)
    if own_id is not None or not closest_first:
        raise pretrained.no_agent_error(own_id or options.family.name)
    closest = closest_first[0]
    names = differences[closest]
    flag_value = RULES if len(names) > 1 else names[0]
    raise ValueError(
        f"no pretrained agent learnt these rules. That of {closest} learnt with "
        f"{_rules_text(make_options(closest), names)}, and this game has "
        f"{_rules_text(options, names)}. Train one with grid-envs train, or allow the "
        f"difference with may_differ={names} or --may-differ {flag_value}"
    )


def _differing_rules(of_id: Options[Game], options: Options[Game]) -> list[str]:
    """A goal, such as 2048's `target`, only ends a game sooner, so any goal suits the agent."""
    goals = of_id.family.load("dynamics").goals_switched_off(of_id)
    return [
        name
        for name, value in of_id.rules().items()
        if value != options.rules()[name] and name not in goals
    ]


def _id_with_rules(options: Options[Game]) -> str | None:
    for env_id, preset in PRESETS.items():
        if preset.family is options.family and make_options(env_id).rules() == options.rules():
            return env_id
    return None


def _rules_text(options: Options[Game], names: list[str]) -> str:
    return ", ".join(f"{name}={checks.brief(options.rules()[name])}" for name in names)


@functools.cache
def _open_network(env_id: str, file: Path) -> Evaluator:
    """Open a network once for all the agents and envs of a process."""
    from grid_envs.agents.onnx_evaluator import OnnxEvaluator  # onnxruntime is optional.

    network = OnnxEvaluator(file.read_bytes(), str(file))
    # `pretrained_id` has compared the rules.
    network.irrelevant_rules = list(make_options(env_id).rules())
    return network

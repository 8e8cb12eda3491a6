"""From a name, a path, a model or a function to an agent."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from weakref import WeakSet

from grid_envs.agents.evaluators import as_evaluator
from grid_envs.agents.mcts import MCTS
from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import engine_of
from grid_envs.core.players.agent import Agent, CallableAgent, RulesAgent, agent_class
from grid_envs.core.provenance.permissions import names_of, permitting
from grid_envs.core.provenance.training_setup import named_in
from grid_envs.core.rules.options import Options, is_model, is_network
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.registry import agent_entry_points
from grid_envs.runs.storage.stored_model import kind_of, run_of, run_provenance, stored_file
from grid_envs.support import checks
from grid_envs.support.files import RUN_FILE, WEIGHTS_FILE
from grid_envs.support.key_values import parse_key_values, split_at_commas

_unfinished: WeakSet[Agent] = WeakSet()


def make(
    name_or_path: object,
    env: object,
    seed: int | None = None,
    *,
    trust: bool = False,
    may_differ: Iterable[str] = (),
    **settings: object,
) -> Agent:
    """Build an agent for `env`'s game.

    `name_or_path` is `"random"`, `"greedy"`, `"perfect"`, `"search"`, `"mcts:model=PATH"`,
    `"gomocup:COMMAND"`, the path of a run folder or of a weights, SB3 or ONNX file, an SB3 model, a
    PyTorch module, or a function from batches of observations and masks to actions, or to logits
    and values. A name's settings may follow it, as in `"search:depth=2"`, or be keyword arguments.

    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    :param may_differ: Names of options and wrappers in which the game may differ from a model's
        training. An option that `env` doesn't have at its default needs no mention. `"rules"`
        allows any rule to differ, and a game's class to have been edited.
    """
    engine: Engine[Any] = engine_of(env)
    allowed = names_of(may_differ) | _named_defaults(env, engine.options)
    with permitting(trust, allowed):
        agent = _build(name_or_path, engine.options, settings)
        with permitting(named=agent.may_differ):
            agent.check(engine)
    agent.may_differ |= allowed
    if seed is not None:
        agent.seed(seed)
    return agent


def is_unfinished(agent: Agent) -> bool:
    """Whether `make` took the agent's model from a run that hasn't spent its budget."""
    return agent in _unfinished


def _named_defaults(env: object, game: Options[Any]) -> set[str]:
    """The rules that an env's maker named, though at their defaults. Only those need naming."""
    spec = getattr(getattr(env, "unwrapped", None), "spec", None)
    named = named_in(spec.kwargs) if spec else []
    return {
        name
        for name, value in game.rules().items()
        if name in named and value == getattr(type(game.game), name, None)
    }


def _build(source: object, game: Options[Any], settings: dict[str, Any]) -> Agent:
    if isinstance(source, Agent):
        agent = _call("an agent", lambda: source, settings)
        return (
            _from_run(agent, agent.file, game) if isinstance(agent, MCTS) and agent.file else agent
        )
    if is_model(source):
        return _model_agent(source, settings)
    if is_network(source):
        return _evaluator_agent(source, settings)
    if callable(source):
        return _call("a function", lambda: CallableAgent(source), settings)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"an agent must be a name, path, model or function: {checks.brief(source)}")
    names = agent_entry_points(game.family)
    if isinstance(source, str) and source.partition(":")[0] in names:
        if source in names and Path(source, RUN_FILE).exists():
            raise ValueError(
                f"{source!r} is both a built-in agent and a run folder here: "
                f"give './{source}' for the folder, or '{source}:' for the agent"
            )
        return _named_agent(source, game, settings)
    path = Path(source).expanduser()
    if not (str(source) and path.exists()):
        raise ValueError(
            f"unknown agent {str(source)!r}: give {checks.listing(names)}, "
            "or the path of a run folder, weights or model file"
        )
    return _from_run(_stored_agent(stored_file(path), game, settings), path, game)


def _named_agent(source: str, game: Options[Any], settings: dict[str, Any]) -> Agent:
    name, _, text = source.partition(":")
    build = agent_class(game, name)
    if build.TEXT_SETTING is not None:
        return _call(name, build, {build.TEXT_SETTING: text} | settings)
    settings = parse_key_values(split_at_commas(text)) | settings
    if build is RulesAgent:
        return _call(name, lambda: RulesAgent(name), settings)
    agent, path = _call(name, build, settings), settings.get("model", settings.get("weights"))
    is_path = isinstance(path, str | os.PathLike) or checks.is_integer(path)
    return _from_run(agent, Path(str(path)).expanduser(), game) if is_path else agent


def _from_run(agent: Agent, path: Path, game: Options[Any]) -> Agent:
    """Take in what the run at `path`, if there is one, says about an agent's file."""
    file = stored_file(path)
    if file.name == WEIGHTS_FILE and (
        provenance := run_provenance(file)
    ):  # Old weights don't hold it.
        provenance.check(game)
    if (run := run_of(file)) and run.left:
        _unfinished.add(agent)
    return agent


def _stored_agent(path: Path, game: Options[Any], settings: dict[str, Any]) -> Agent:
    if (kind := kind_of(path)) != "TD weights":
        return (_evaluator_agent if kind == "ONNX" else _model_agent)(path, settings)
    from_weights = game.family.load("weights", f"playing by {path}")
    return _call("weights", functools.partial(from_weights, path), settings)


def _model_agent(model: object, settings: dict[str, Any]) -> Agent:
    from grid_envs.sb3.models.model_agent import (
        ModelAgent,  # PyTorch is optional, and slow to import.
    )

    return _call("a model", functools.partial(ModelAgent, model), settings)


def _evaluator_agent(model: object, settings: dict[str, Any]) -> Agent:
    return _call("a model", functools.partial(EvaluatorAgent, as_evaluator(model)), settings)


def _call(name: str, build: Callable[..., Agent], settings: dict[str, Any]) -> Agent:
    known = [each for each in inspect.signature(build).parameters if each not in ("seed", "trust")]
    if unknown := settings.keys() - known:
        choices = f"choose from {', '.join(known)}" if known else "it takes none"
        raise TypeError(f"{name} has no setting {min(unknown)!r}: {choices}")
    return build(**settings)

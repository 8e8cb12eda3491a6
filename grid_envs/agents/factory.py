"""From a name, a path, a model or a function to an agent."""

import functools
import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from weakref import WeakSet

from grid_envs.agents.evaluators import as_evaluator
from grid_envs.agents.mcts import MCTS
from grid_envs.core.batch.engine import Engine
from grid_envs.core.envs.env import engine_of, innermost
from grid_envs.core.players.agent import Agent, CallableAgent, RulesAgent, agent_class
from grid_envs.core.provenance import permissions
from grid_envs.core.provenance.permissions import names_of, options_passed, permitting
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from grid_envs.registry import agent_entry_points
from grid_envs.runs.storage.stored_model import (
    is_pretrained,
    kind_of,
    model_source,
    run_of,
    run_provenance,
    stored_file,
)
from grid_envs.support import checks
from grid_envs.support.files import RUN_FILE, WEIGHTS_FILE
from grid_envs.support.key_values import parse_key_values, split_at_commas
from grid_envs.support.model_kinds import is_sb3_or_torch_model

Settings = Mapping[str, object]

_agents_of_unfinished_runs: WeakSet[Agent] = WeakSet()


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

    `name_or_path` is one of these:

    - a name: `"random"`, `"greedy"`, `"perfect"`, `"search"`, `"pretrained"`, `"mcts:model=PATH"`
      or `"gomocup:COMMAND"`;
    - the path of a run folder, or of a weights, SB3 or ONNX file;
    - an SB3 model or a PyTorch module;
    - a function from batches of observations and masks to actions, or to logits and values.

    Settings may follow a name, as in `"search:depth=2"`, or be keyword arguments.

    :param trust: Open a model file that needs more than the allow-list. It can run any code.
    :param may_differ: The rules and wrappers in which the game may differ from a model's training.
        For a model of your own, a rule that you passed to `env` as an option needs no mention,
        unless `env`'s own ID sets the rule to that same value, as `TicTacToe-v0` sets `k=3`.
        `"rules"` allows any rule to differ, and a game's class to have been edited.
    """
    engine = engine_of(env)
    named = names_of(may_differ)
    passed = _defaults_passed(env)
    with permitting(trust, named, passed_options=passed):
        agent = _build(name_or_path, engine.options, settings)
        with permitting(may_differ=agent.may_differ):
            agent.check(engine)
    # What was allowed when an agent was made stays allowed when the agent acts.
    agent.may_differ |= named | passed
    # An agent that was built here also keeps what an enclosing call, such as `evaluate`, allows.
    if agent is not name_or_path:
        agent.may_differ |= permissions.current().may_differ | permissions.current().passed_options
    if seed is not None:
        agent.seed(seed)
    return agent


def is_unfinished(agent: Agent) -> bool:
    """Return whether `make` took the agent's model from a run that hasn't spent its budget."""
    return agent in _agents_of_unfinished_runs


def _defaults_passed(env: object) -> set[str]:
    """Return the rules that the user passed to an env although they have a default value.

    That is the default of the game's class, or the value under another ID than the env's.
    """
    if isinstance(env, Engine):
        return set()
    inner = innermost(env)
    if inner.spec is None:
        return set()
    options = inner.engine.options
    given = inner.spec.kwargs
    passed = options_passed(given, inner.spec.id)
    set_by_no_id = options_passed(given)
    return {
        name
        for name, value in options.rules().items()
        if name in passed
        and (name not in set_by_no_id or value == getattr(type(options.game), name, None))
    }


def _build(source: object, options: Options[Game], settings: Settings) -> Agent:
    if isinstance(source, Agent):
        agent = _call("an agent", lambda: source, settings)
        if isinstance(agent, MCTS) and agent.file:
            _consult_run(agent, agent.file, options)
        return agent
    if is_sb3_or_torch_model(source):
        return _model_agent(source, options, settings)
    if callable(source):
        return _call("a function", lambda: CallableAgent(source), settings)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"an agent must be a name, path, model or function: {checks.brief(source)}")

    names = agent_entry_points(options.family)
    if isinstance(source, str) and source.partition(":")[0] in names:
        _refuse_ambiguous_name(source)
        return _named_agent(source, options, settings)
    path = Path(source).expanduser()
    if source == "" or not path.exists():
        raise ValueError(
            f"unknown agent {str(source)!r}: give {checks.listing(names)}, "
            "or the path of a run folder, weights or model file"
        )
    return _stored_agent(stored_file(path), options, settings)


def _refuse_ambiguous_name(name: str) -> None:
    if is_pretrained(name):  # This makes a check of its own, which `mcts` needs too.
        return
    if ":" not in name and Path(name, RUN_FILE).exists():
        raise ValueError(
            f"{name!r} is both a built-in agent and a run folder here: "
            f"give './{name}' for the folder, or '{name}:' for the agent"
        )


def _named_agent(source: str, options: Options[Game], settings: Settings) -> Agent:
    name, _, text = source.partition(":")
    cls = agent_class(options, name)
    if cls.TEXT_SETTING is not None:
        return _call(name, cls, {cls.TEXT_SETTING: text, **settings})
    settings = {**parse_key_values(split_at_commas(text)), **settings}
    if cls is RulesAgent:
        return _call(name, lambda: RulesAgent(name), settings)
    agent = _call(name, cls, settings)
    model = model_source(settings.get("model", settings.get("weights")))
    if isinstance(model, Path):
        _consult_run(agent, model, options)
    return agent


def _stored_agent(file: Path, options: Options[Game], settings: Settings) -> Agent:
    asks_for_search = "depth" in settings or "seconds" in settings
    if asks_for_search and kind_of(file) == "TD weights":
        search_with_weights = options.family.load("weights_agent", f"playing by {file}")
        agent = _call("weights", functools.partial(search_with_weights, file), settings)
    else:
        agent = _model_agent(file, options, settings)
    _consult_run(agent, file, options)
    return agent


def _model_agent(model: object, options: Options[Game], settings: Settings) -> Agent:
    """Return the agent for a model of any kind. The parameters of `build` are its settings."""

    def build(
        deterministic: bool = True, statistics: object = None, observation: str | None = None
    ) -> Agent:
        evaluator = as_evaluator(model, statistics, options.family)
        return EvaluatorAgent(evaluator, deterministic, observation)

    return _call("a model", build, settings)


def _consult_run(agent: Agent, file: Path, options: Options[Game]) -> None:
    """If an agent's file is in a run folder, check the run's rules and note if it is unfinished."""
    run = run_of(file)
    if run is None:
        return
    # A weights file need not say what it was trained on. Other models are checked by themselves.
    provenance = run_provenance(file) if file.name == WEIGHTS_FILE else None
    if provenance is not None:
        provenance.check(options)
    if run.left:
        _agents_of_unfinished_runs.add(agent)


def _call(name: str, build: Callable[..., Agent], settings: Settings) -> Agent:
    """Call `build` with the settings, or refuse a setting that is none of its parameters."""
    parameters = inspect.signature(build).parameters
    known = [parameter for parameter in parameters if parameter not in ("seed", "trust")]
    unknown = settings.keys() - known
    if unknown:
        choices = f"choose from {', '.join(known)}" if known else "it takes none"
        raise TypeError(f"{name} has no setting {min(unknown)!r}: {choices}")
    return build(**settings)

"""From a name, a path, a model or a function to an agent."""

import inspect
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from grid_envs.agents.expectimax import ExpectimaxAgent
from grid_envs.agents.gomocup import GomocupAgent
from grid_envs.agents.greedy2048 import Greedy2048Agent
from grid_envs.agents.network import Network
from grid_envs.agents.perfect2048 import Perfect2048Agent
from grid_envs.core import checks
from grid_envs.core.agent import Agent, CallableAgent, RandomAgent
from grid_envs.core.engine import Engine
from grid_envs.core.settings import parse_settings
from grid_envs.game2048.engine import Engine2048
from grid_envs.inarow import opponents
from grid_envs.registry import ENGINE_PREFIX
from grid_envs.runs.folder import MODEL_FILE, WEIGHTS_FILE, read_run

_AGENTS_2048: dict[str, type[Agent]] = {
    "random": RandomAgent,
    "greedy": Greedy2048Agent,
    "perfect": Perfect2048Agent,
    "search": ExpectimaxAgent,
}


def make(name_or_path: Any, env: Any, seed: int | None = None, **settings: Any) -> Agent:
    """Build an agent for `env`'s game.

    `name_or_path` is `"random"`, `"greedy"`, `"perfect"`, `"search"`, `"gomocup:COMMAND"`, the
    path of a run folder, weights file or SB3 model file, an SB3 model, or a function from batches
    of observations and masks to actions. A name's settings may follow it: `"search:depth=2"`.
    """
    engine = env if isinstance(env, Engine) else getattr(getattr(env, "unwrapped", 0), "engine", 0)
    if not isinstance(engine, Engine):
        raise TypeError(f"env must be a grid_envs environment, not {checks.brief(env)}")
    agent = _build(name_or_path, engine, settings)
    agent.check(engine)
    if seed is not None:
        agent.seed(seed)
    return agent


def _build(source: Any, engine: Engine[Any], settings: dict[str, Any]) -> Agent:
    if isinstance(source, Agent):
        return _call("an agent", lambda: source, settings)
    if hasattr(source, "predict") and hasattr(source, "observation_space"):
        return _model_agent(source, settings)
    if callable(source):
        return _call("a function", lambda: CallableAgent(source), settings)
    if not isinstance(source, str | os.PathLike):
        raise TypeError(f"an agent must be a name, path, model or function: {checks.brief(source)}")
    named = _AGENTS_2048 if isinstance(engine, Engine2048) else opponents.AGENTS
    if isinstance(source, str):
        name, _, rest = source.partition(":")
        if source.startswith(ENGINE_PREFIX):
            return _call(name, GomocupAgent, {"command": rest} | settings)
        if name in named:
            settings = parse_settings(rest.split(",") if rest else []) | settings
            return _call(name, named[name], settings)
    path = Path(source).expanduser()
    if not (str(source) and path.exists()):
        raise ValueError(
            f"unknown agent {str(source)!r}: give {checks.listing(named)}, "
            f"'{ENGINE_PREFIX}COMMAND', or the path of a run folder, weights or model file"
        )
    return _stored_agent(path, settings)


def _stored_agent(path: Path, settings: dict[str, Any]) -> Agent:
    if path.is_dir():
        read_run(path)
        stored = [path / name for name in (WEIGHTS_FILE, MODEL_FILE) if (path / name).exists()]
        if not stored:
            raise FileNotFoundError(f"{path} holds neither {MODEL_FILE} nor {WEIGHTS_FILE}")
        path = stored[0]
    if path.suffix.lower() == ".zip":
        from grid_envs.sb3.loading import load_policy  # PyTorch is optional, and slow to import.

        return _model_agent(load_policy(path), settings)
    return _call("weights", ExpectimaxAgent, {"depth": 1, "weights": Network.load(path)} | settings)


def _model_agent(model: Any, settings: dict[str, Any]) -> Agent:
    from grid_envs.sb3.model_agent import ModelAgent

    return _call("a model", ModelAgent, {"model": model} | settings)


def _call(name: str, build: Callable[..., Agent], settings: dict[str, Any]) -> Agent:
    known = [each for each in inspect.signature(build).parameters if each != "seed"]
    for unknown in settings.keys() - known:
        choices = f"choose from {', '.join(known)}" if known else "it takes none"
        raise TypeError(f"{name} has no setting {unknown!r}: {choices}")
    return build(**settings)

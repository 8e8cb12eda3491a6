"""Chooses the migrations for an object that a release up to 0.3 pickled as bare attributes."""

import pkgutil
from typing import Any

from grid_envs.core.envs.env import GridEnv
from grid_envs.core.envs.vector import GridVectorEnv
from grid_envs.core.players.agent import Agent
from grid_envs.migrations import agent_pickles, env_pickles
from grid_envs.migrations.old_pickle import OldPickle
from grid_envs.pickling import kind_of

_BY_BASE_CLASS = {
    Agent: agent_pickles.agent,
    GridEnv: env_pickles.single_env,
    GridVectorEnv: env_pickles.vector_env,
}

# These are entry points, so that opening an env doesn't import PyTorch.
_BY_KIND = {
    "state": "env_pickles:state",
    "options": "env_pickles:options",
    "env maker": "env_pickles:env_maker",
    "sub-env": "env_pickles:sub_env",
    "pettingzoo env": "env_pickles:pettingzoo_env",
    "legal sampler": "env_pickles:legal_sampler",
    "rules agent": "agent_pickles:rules_agent",
    "callable agent": "agent_pickles:callable_agent",
}


def upgrade(cls: type, attributes: dict[str, Any]) -> dict[str, Any]:
    """Return today's state for the old attributes of an object. Its bases are migrated first."""
    old = OldPickle(attributes)
    for base in reversed(cls.__mro__):
        kind = kind_of(base)
        if base in _BY_BASE_CLASS:
            _BY_BASE_CLASS[base](old)
        elif kind in _BY_KIND:
            pkgutil.resolve_name(f"{__package__}.{_BY_KIND[kind]}")(old)
    return old.state()

"""Chooses the migrations for an object that a release up to 0.3 pickled as bare attributes."""

import pkgutil
from typing import Any

from grid_envs.core.envs.env import GridEnv
from grid_envs.core.envs.vector import GridVectorEnv
from grid_envs.core.players.agent import Agent
from grid_envs.migrations.old_pickles import agent_pickles, env_pickles
from grid_envs.migrations.old_pickles.old_pickle import OldPickle
from grid_envs.pickling import Stored, kind_of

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
    "states": "env_pickles:simulator_states",
    "rules agent": "agent_pickles:rules_agent",
    "callable agent": "agent_pickles:callable_agent",
    "mcts agent": "agent_pickles:mcts",
    "2048 search agent": "agent_pickles:expectimax",
    "2048 perfect agent": "agent_pickles:perfect_2048",
    "n-tuple network": "agent_pickles:n_tuple_network",
    "td learner": "agent_pickles:td_learner",
    "analysis": "analysis_pickles:analysis",
    "grid scene": "analysis_pickles:grid_scene",
    "in-a-row search agent": "agent_pickles:in_a_row_search",
    "gomocup agent": "agent_pickles:gomocup",
    "provenance": "model_pickles:provenance",
    "function evaluator": "model_pickles:evaluator",
    "onnx evaluator": "model_pickles:onnx_evaluator",
    "evaluator agent": "model_pickles:evaluator_agent",
    "recording wrapper": "record_pickles:wrapper",
    "episode recorder": "record_pickles:recorder",
    "recording": "record_pickles:recording",
    "2048 recording": "record_pickles:recording",
    "in-a-row recording": "record_pickles:recording",
    "sb3 env": "sb3_pickles:vec_env",
    "sb3 monitor": "sb3_pickles:monitor",
    "opponent pool": "sb3_pickles:opponent_pool",
    "self-play callback": "sb3_pickles:self_play",
    "n-tuple table": "sb3_pickles:n_tuple_table",
}


def upgrade(instance: Stored, attributes: dict[str, Any]) -> dict[str, Any]:
    """Return today's state for the old attributes of an object. Its bases are migrated first."""
    old = OldPickle(instance, attributes)
    for base in reversed(type(instance).__mro__):
        kind = kind_of(base)
        if base in _BY_BASE_CLASS:
            _BY_BASE_CLASS[base](old)
        elif kind in _BY_KIND:
            pkgutil.resolve_name(f"{__package__}.{_BY_KIND[kind]}")(old)
    return old.state()

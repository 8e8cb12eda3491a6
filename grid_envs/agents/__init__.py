"""Agents for every game, from random to perfect. `make` builds one; `agent.act(env)` plays."""

from grid_envs import pickling
from grid_envs.agents.factory import make
from grid_envs.agents.mcts import MCTS
from grid_envs.core.players.agent import Agent

__all__ = ["MCTS", "Agent", "make"]

pickling.publish(__name__)

"""Nim's Gymnasium environments."""

from grid_envs.core.env import GridEnv
from grid_envs.core.vector import GridVectorEnv
from tests.nim.engine import NimEngine


class NimEnv(GridEnv):
    ENGINE = NimEngine


class NimVectorEnv(GridVectorEnv):
    ENGINE = NimEngine

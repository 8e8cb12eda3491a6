"""The classes that Gymnasium makes for these games. Its specs name them, so they are plain JSON."""

from grid_envs.core.turn_envs import TurnEnv, TurnVectorEnv
from grid_envs.games.family import CONNECT_FOUR, OTHELLO


class ConnectFourEnv(TurnEnv):
    FAMILY = CONNECT_FOUR


class ConnectFourVectorEnv(TurnVectorEnv):
    FAMILY = CONNECT_FOUR


class OthelloEnv(TurnEnv):
    FAMILY = OTHELLO


class OthelloVectorEnv(TurnVectorEnv):
    FAMILY = OTHELLO

"""The classes that Gymnasium makes for these games. Its specs name them, so they are plain JSON."""

from grid_envs.core.turn_machine.turn_envs import TurnEnv, TurnVectorEnv
from grid_envs.games.family import CONNECT_FOUR, OTHELLO


class ConnectFourEnv(TurnEnv):
    """Connect Four, on a board of `rows` (6) by `cols` (7), where `k` (4) in a line win.

    An action is a column, from the left. `info` adds `seat` and `winner` (a seat, or -1).
    """

    FAMILY = CONNECT_FOUR


class ConnectFourVectorEnv(TurnVectorEnv):
    FAMILY = CONNECT_FOUR


class OthelloEnv(TurnEnv):
    """Othello, on a board whose side is `size` (8). Seat 0 is Black.

    An action is `row * size + col`, and the last one passes. `info` adds `seat` and `winner`.
    """

    FAMILY = OTHELLO


class OthelloVectorEnv(TurnVectorEnv):
    FAMILY = OTHELLO

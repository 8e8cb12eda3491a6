"""The env classes of Connect Four and Othello. A spec names its class, so it is plain JSON."""

from grid_envs.core.turn_machine.turn_envs import TurnEnv, TurnVectorEnv
from grid_envs.games.family import CONNECT_FOUR, OTHELLO


class ConnectFourEnv(TurnEnv):
    """Connect Four, on a board of `rows` (6) by `cols` (7), where `k` (4) in a line win.

    An action is a column, from the left. `info` adds `seat` and `winner` (a seat, or -1).
    """

    FAMILY = CONNECT_FOUR


class ConnectFourVectorEnv(TurnVectorEnv):
    """A batch of Connect Four games, with the options of `ConnectFourEnv`."""

    FAMILY = CONNECT_FOUR


class OthelloEnv(TurnEnv):
    """Othello, on a board whose side is `size` (8). Seat 0 is Black.

    An action is `row * size + col`, and the last one passes. `info` adds `seat` and `winner`.
    """

    FAMILY = OTHELLO


class OthelloVectorEnv(TurnVectorEnv):
    """A batch of Othello games, with the options of `OthelloEnv`."""

    FAMILY = OTHELLO

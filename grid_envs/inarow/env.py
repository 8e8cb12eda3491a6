"""The in-a-row family's Gymnasium environments."""

from grid_envs.core.turn_machine.turn_engine import TurnEngine
from grid_envs.core.turn_machine.turn_envs import TurnEnv, TurnVectorEnv
from grid_envs.inarow.game import InARow
from grid_envs.registry import family_of


class InARowEnv(TurnEnv):
    """One game of k in a row. Make it with `gym.make("grid_envs:Gomoku-v0", **options)`.

    Seats take turns to place a stone, and the first with `k` in a row wins. The caller plays one
    seat, and the opponents move inside `reset` and `step`.

    The actions are `Discrete(rows * cols)`: a cell is `row * cols + col`. `reset(options=...)`
    starts from `"moves"`, a list of cells, or from a `"board"` like the `board` property.
    After a start from a board, `moves` begins with one legal order of that board's stones.

    The observation space is an int8 `Box`, seen from the seat in `info["seat"]`.

    - `"planes"`: `(players + 1, rows, cols)`, 0 or 1 for own stones, each other seat's in turn
      order, and empty cells.
    - `"board"`: `(rows, cols)`, 0 for empty, 1 for own, 2 for the next seat's, and so on.
    - `"threats"`: `(1 + players * (k - 1), rows, cols)`, how many windows of k cells through each
      cell are empty, or hold 1 to k - 1 stones of one seat and none of any other.

    `info` holds `action_mask` (int8, a 1 for each legal action), `seat` (the caller's), `winner`
    (a seat, or -1) and `illegal` (whether the last action was).

    :param size: An integer or `(rows, cols)`, each 3 to 26. The ID sets it, or it is `players + 1`.
    :param k: How many in a row win, from 3 to the longer side. The ID sets it.
    :param players: 2 to 10. The default is 2, and 3 for `MultiTicTacToe-v0`.
    :param rule: `"freestyle"` (k or more wins), `"exact"` (exactly k) or `"renju"`.
    :param opponent: Who plays the other seats: `"random"` (default), anything else that
        `agents.make` takes, a function `(observations, masks) -> actions`, or a list with an entry
        for each other seat. With None, the caller plays every seat.
    :param seat: The caller's seat, from 0. With `"random"` (default), each reset samples a seat.
    :param opening: How many random moves near the centre each reset makes. Default 0.
    :param starts: A list of reset options or a file of openings. Each reset samples one of them.
    :param observation: `"planes"` (default), `"board"` or `"threats"`.
    :param reward: `"outcome"` (default: 1 for a win, and the losers share -1), `"win"`, `"loss"`,
        `"draw"`, `"survival"`, a function `(before, actions, after, info)` of a batch of games, or
        a dict that gives weights to any of these terms.
    :param shaping: A potential: a function of a batch of boards, or a dict that gives weights to
        functions and to `"threats"` and `"center"`. Default None.
    :param gamma: The discount that shaping assumes. Default 0.99.
    :param illegal: What an illegal action does: `"end"` (default), `"ignore"` or `"raise"`.
    :param illegal_reward: The reward for an illegal action. Default -1.
    :param max_stall: This many ignored actions in a row truncate the episode. Default 100.
    :param mask_in_observation: Whether observations are dicts of `observation` and `action_mask`.
    :param render_mode: None (default), `"ansi"`, `"rgb_array"` or `"human"`.
    :param color: Whether `"ansi"` frames are coloured. Default True.
    """

    FAMILY = family_of("Gomoku-v0")
    engine: TurnEngine[InARow]


class InARowVectorEnv(TurnVectorEnv):
    """Many games of k in a row. Make it with `gym.make_vec("Gomoku-v0", num_envs, **options)`.

    It takes every option of `InARowEnv`. Observations, actions and the `info` values
    (`action_mask`, `seat`, `winner` and `illegal`) are as in `InARowEnv`, with a leading axis of
    `num_envs`. `reset(options=...)` takes one start for all games, or one for each: `"moves"` as
    `num_envs` lists, or a `"board"` of shape `(num_envs, rows, cols)`.

    :param num_envs: How many games there are.
    :param autoreset_mode: `"NextStep"` (default), `"SameStep"` or `"Disabled"`.
    :param threads: How many threads share a step. It never changes results. Default 1.
    :param max_episode_steps: This many steps truncate an episode. By default there is no limit.
    :param copy: If False, a step may overwrite the previous step's arrays. Default True.
    """

    FAMILY = family_of("Gomoku-v0")
    engine: TurnEngine[InARow]

"""The 2048 family's Gymnasium environments."""

from grid_envs.core.batch.action_checks import checked_action
from grid_envs.core.envs.env import GridEnv
from grid_envs.core.envs.vector import GridVectorEnv
from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.kernels.rules import DIRECTIONS
from grid_envs.registry import family_of
from grid_envs.support.arrays import Ints


class Grid2048Env(GridEnv[Engine2048]):
    """One game of 2048. Make it with `gym.make("grid_envs:Grid2048-v0", **options)`.

    Each move slides every tile one way, merges equal neighbours, and adds a 2 or a 4. The episode
    terminates when no direction is legal, or when `target` is reached.

    The actions are `Discrete(4)`: 0 up, 1 right, 2 down and 3 left. With `undo=True`, action 4
    takes back the last move. `reset(options={"board": tiles})` starts from a board of tile values,
    with 0 for an empty cell and -1 for a blocker.

    The observation space is a `Box`. An exponent is e for the tile 2**e, 0 for an empty cell and
    -1 for a blocker.

    - `"planes"`: int8 `(cells + 2, rows, cols)`, a 0/1 plane for each exponent. Blockers add one.
    - `"exponents"`: int8 `(rows, cols)`.
    - `"afterstates"`: int8 `(5, rows, cols)`, the exponents now and after each direction's slide.
    - `"features"`: float32 `(cells + 32,)`, the board and eight measures of each direction.

    `info` holds `action_mask` (int8, a 1 for each legal action), `score`, `max_tile`, `won`
    (whether `target` has been reached, or 2048 if there is none) and `illegal` (whether the last
    action was).

    The defaults below are those of `Grid2048-v0`.

    :param size: An integer or `(rows, cols)`, each 2 to 8. Default 4.
    :param start_tiles: Tiles on a new board. Default 2.
    :param four_probability: How often a new tile is a 4. Default 0.1.
    :param merge: `"classic"` (default), `"cascade"` or `"far_first"`.
    :param blockers: Pieces that never merge, placed at random. Default 0. Given a list of
        counts, each reset samples one, and the observation always has room for blockers.
    :param blocker_mode: Blockers are `"sliding"` (default) or `"fixed"`.
    :param spawn_on_noop: Whether a move that shifts nothing is legal while a cell is empty.
    :param end_when_full: Whether a full board ends the game even if a merge is left.
    :param target: A tile, 8 or more, that ends the game as a win. Default None.
    :param starts: A list of reset options, from which each reset samples one. Default None.
    :param undo: Whether there is an undo action.
    :param observation: `"planes"` (default), `"exponents"`, `"afterstates"` or `"features"`.
    :param reward: `"score"` (default), `"log_score"`, `"survival"`, `"win"`, `"new_max_tile"`,
        `"loss"`, `"merges"`, a function `(before, actions, after, info)` of a batch of games, or a
        dict that gives weights to any of these terms.
    :param shaping: A potential: a function of a batch of boards, or a dict that gives weights to
        functions and to `"empty"`, `"monotonic"`, `"corner"` and `"smooth"`. Default None.
    :param gamma: The discount that shaping assumes. Default 0.99.
    :param illegal: What an illegal action does: `"ignore"` (default), `"end"` or `"raise"`.
    :param illegal_reward: The reward for an illegal action. Default 0.
    :param max_stall: This many steps in a row without progress truncate the episode. Default 100.
    :param mask_in_observation: Whether observations are dicts of `observation` and `action_mask`.
    :param render_mode: None (default), `"ansi"`, `"rgb_array"` or `"human"`.
    :param color: Whether `"ansi"` frames are coloured. Default True.
    """

    FAMILY = family_of("Grid2048-v0")

    def afterstate(self, action: int) -> tuple[Ints, int]:
        """The board after a direction's slide, before the spawn, and the score gained."""
        self.require_reset("afterstate")
        return self.engine.afterstate(0, checked_action(action, DIRECTIONS))


class Grid2048VectorEnv(GridVectorEnv[Engine2048]):
    """Many games of 2048. Make it with `gym.make_vec("Grid2048-v0", num_envs, **options)`.

    It takes every option of `Grid2048Env`. Observations, actions and the `info` values
    (`action_mask`, `score`, `max_tile`, `won` and `illegal`) are as in `Grid2048Env`, with a
    leading axis of `num_envs`. `reset(options={"board": tiles})` takes one board for all games, or
    one for each as `(num_envs, rows, cols)`.

    :param num_envs: How many games there are.
    :param autoreset_mode: `"NextStep"` (default), `"SameStep"` or `"Disabled"`.
    :param threads: How many threads share a step. It never changes results. Default 1.
    :param max_episode_steps: This many steps truncate an episode. By default there is no limit.
    :param copy: If False, a step may overwrite the previous step's arrays. Default True.
    """

    FAMILY = family_of("Grid2048-v0")

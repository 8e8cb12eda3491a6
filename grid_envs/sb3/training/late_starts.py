"""A curriculum for 2048: most training games go on from a position that another has reached."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.game import Game2048
from grid_envs.game2048.kernels.rules import BLOCKER
from grid_envs.sb3.envs.queries import wrappers
from grid_envs.sb3.envs.vec_env import GridVecEnv
from grid_envs.support import checks
from grid_envs.support.arrays import Array, Ints


class LateStarts(VecEnvWrapper):
    """Restarts a share of the games that end from the board of a game that is still running.

    A good player spends most of a game on positions that it has long mastered, and seldom sees
    the large tiles that it loses to. Of two running games, the one with the larger sum of tiles is
    copied, and the copies part ways at the next spawn. The last info of such a game has
    `"late_start": True`, and its score counts from the copied board on. That info has no
    `"episode"`, so SB3's statistics and the monitor files hold whole games only.

    :param venv: A 2048 env from `make_vec_env`, with no other wrapper.
    :param share: The share of games that get a late start.
    """

    def __init__(self, venv: VecEnv, share: float = 0.8) -> None:
        if not (isinstance(venv, GridVecEnv) and isinstance(venv.vector_env.engine, Engine2048)):
            raise TypeError(
                "LateStarts needs an unwrapped 2048 env from grid_envs.sb3.make_vec_env"
            )
        super().__init__(venv)
        self._env = venv
        self._share = checks.number("share", share, 0, 1)
        self._rng = np.random.default_rng()
        self._started_late = np.zeros(self.num_envs, np.bool_)
        venv.monitor.started_late = self._started_late

    def reset(self) -> VecEnvObs:
        """Start every game from the beginning. The env's seed also fixes the late starts."""
        seed = self._env.next_seeds[0]
        if seed is not None:
            self._rng = np.random.default_rng(seed)
        self._started_late[:] = False
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        """Step as the env does, and then replace some of the new games' boards."""
        observations, rewards, dones, infos = self.venv.step_wait()
        if not dones.any():
            return observations, rewards, dones, infos
        for game in np.flatnonzero(dones & self._started_late):
            infos[game]["late_start"] = True
        ended = np.flatnonzero(dones)
        self._started_late[ended] = False

        chosen = ended[self._rng.random(len(ended)) < self._share]
        boards = self._env.vector_env.board
        sources = self._fit_to_copy(np.flatnonzero(~dones), boards)
        if len(chosen) and len(sources):
            first, second = boards[self._rng.choice(sources, (2, len(chosen)))]
            is_first_ahead = first.sum((1, 2), keepdims=True) > second.sum((1, 2), keepdims=True)
            boards[chosen] = np.where(is_first_ahead, first, second)
            self._started_late[chosen] = True
            options = {"board": boards, "reset_mask": dones & self._started_late}
            observations, _ = self._env.vector_env.reset(options=options)
        return observations, rewards, dones, infos

    def _fit_to_copy(self, running: Ints, boards: Array) -> Ints:
        """Leave out games from before a change of `blockers`, which must not live on in copies."""
        game = self._env.vector_env.engine.game
        assert isinstance(game, Game2048)
        blockers = (boards[running] == BLOCKER).sum((1, 2))
        return running[np.isin(blockers, game.blocker_counts)]


def refuse_outer_monitor(env: VecEnv) -> None:
    """Refuse a `VecMonitor` around `LateStarts`, which is always the innermost wrapper."""
    has_late_starts = any(isinstance(wrapper, LateStarts) for wrapper in wrappers(env))
    has_monitor = any(isinstance(wrapper, VecMonitor) for wrapper in wrappers(env))
    if has_late_starts and has_monitor:
        raise ValueError(
            "VecMonitor would count LateStarts' part games as episodes: leave it out, since "
            "make_vec_env has a monitor, and takes monitor_dir"
        )

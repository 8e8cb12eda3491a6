"""A curriculum for 2048: most training games go on from a position that another has reached."""

import numpy as np
from stable_baselines3.common.vec_env import VecEnv, VecEnvWrapper, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvObs, VecEnvStepReturn

from grid_envs.game2048.engine import Engine2048
from grid_envs.game2048.kernels.rules import BLOCKER
from grid_envs.sb3.compatibility import calling_model, wrappers
from grid_envs.sb3.envs.vec_env import GridVecEnv
from grid_envs.support import checks


class LateStarts(VecEnvWrapper):
    """Restarts a share of the games that end from the board of a game that is still going.

    A good player spends most of a game on positions that it has long mastered, and seldom sees
    the large tiles that it loses to. Of two running games, the one with more on its board is
    copied, and the copies part ways at the next spawn. The last info of such a game has
    `"late_start": True`, and its score counts from that board on. It has no `"episode"`, so SB3's
    statistics and the monitor files hold whole games only.

    :param venv: A 2048 env from `make_vec_env`, with no other wrapper.
    :param share: The share of games that get a late start.
    """

    def __init__(self, venv: VecEnv, share: float = 0.8) -> None:
        if not (isinstance(venv, GridVecEnv) and isinstance(venv.games.engine, Engine2048)):
            raise TypeError(
                "LateStarts needs an unwrapped 2048 env from grid_envs.sb3.make_vec_env"
            )
        super().__init__(venv)
        self._games = venv.games
        self._share = checks.number("share", share, 0, 1)
        self._late = venv.monitor.part_games = np.zeros(self.num_envs, np.bool_)
        self._rng = np.random.default_rng()

    def reset(self) -> VecEnvObs:
        """Start every game from the beginning. The env's seed also fixes the late starts."""
        model = calling_model("learn")
        if model is not None and any(
            isinstance(outer, VecMonitor) and self in wrappers(outer)
            for outer in wrappers(model.env)
        ):
            raise ValueError(
                "VecMonitor would count LateStarts' part games as episodes: leave it out, since "
                "make_vec_env has a monitor, and takes monitor_dir"
            )
        if (seed := self.venv._seeds[0]) is not None:
            self._rng = np.random.default_rng(seed)
        self._late[:] = False
        return self.venv.reset()

    def step_wait(self) -> VecEnvStepReturn:
        """Step as the env does, and then replace some of the new games' boards."""
        observations, rewards, dones, infos = self.venv.step_wait()
        if not dones.any():
            return observations, rewards, dones, infos
        for game in np.flatnonzero(dones & self._late):
            infos[game]["late_start"] = True
        ended, running = np.flatnonzero(dones), np.flatnonzero(~dones)
        late = ended[self._rng.random(len(ended)) < self._share]
        self._late[ended] = False
        boards = self._games.board
        # A game from before a change of `blockers` must not live on in copies.
        blockers = (boards[running] == BLOCKER).sum((1, 2))
        running = running[np.isin(blockers, self._games.engine.game.blocker_counts)]
        if len(late) and len(running):
            one, other = boards[self._rng.choice(running, (2, len(late)))]
            further = one.sum((1, 2), keepdims=True) > other.sum((1, 2), keepdims=True)
            boards[late] = np.where(further, one, other)
            self._late[late] = True
            options = {"board": boards, "reset_mask": dones & self._late}
            observations, _ = self._games.reset(options=options)
        return observations, rewards, dones, infos

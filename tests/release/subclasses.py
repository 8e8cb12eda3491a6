"""Users' own subclasses, which stored pickles name. They run on release 0.3 and later."""

import gymnasium as gym

from grid_envs.agents import Agent
from grid_envs.inarow.env import InARowEnv


class Cycling(Agent):
    """Plays a legal move that depends on its own attributes and on its RNG."""

    def __init__(self, stride):
        super().__init__(seed=3)
        self.stride = stride
        self._calls = 0

    def choose(self, engine, games, seeds):
        self._calls += 1
        masks = engine.masks(games)
        ranks = (self._calls * self.stride + seeds % 7).astype(int) % masks.sum(1)
        return (masks.cumsum(1) <= ranks[:, None]).sum(1)


class Counting(InARowEnv):
    """Adds its number of steps to each reward."""

    def __init__(self, **options):
        super().__init__(**options)
        self._steps = 0

    def step(self, action):
        self._steps += 1
        observation, reward, *others = super().step(action)
        return observation, reward + self._steps, *others


class Scaling(gym.RewardWrapper):
    def __init__(self, env, scale):
        super().__init__(env)
        self._scale = scale

    def reward(self, reward):
        return self._scale * reward

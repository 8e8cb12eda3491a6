"""Self-play: a pool of frozen snapshots, mixed with other opponents."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from grid_envs.core.agent import Agent, RandomAgent
from grid_envs.core.streams import draw_each
from grid_envs.core.turns import as_opponent
from grid_envs.inarow.engine import InARowEngine
from grid_envs.sb3.model_agent import ModelAgent
from grid_envs.sb3.vec_env import GridVecEnv
from grid_envs.support import checks
from grid_envs.support.arrays import Ints, Words

SELF = "self"


class SelfPlay(BaseCallback):
    """A callback that makes every other seat draw its player from a pool, once per episode.

    :param opponents: Relative weights. `"self"` stands for the learner's frozen snapshots; any
        other key is something that the `opponent` option takes.
    :param blunders: Each player also draws one of these rates, and moves at random that often.
        Weakened opponents let an early policy find wins.
    :param snapshots: How many of the latest snapshots are kept.
    :param every: Steps between snapshots.
    """

    def __init__(
        self,
        opponents: Mapping[Any, float] | None = None,
        blunders: Sequence[float] = (0.0,),
        snapshots: int = 4,
        every: int = 50_000,
    ) -> None:
        super().__init__()
        weights = {SELF: 2, "greedy": 1, "random": 1} if opponents is None else opponents
        self.pool = OpponentPool(weights, blunders, checks.integer("snapshots", snapshots, 1))
        self._every = checks.integer("every", every, 1)
        self._due = 0

    def _on_training_start(self) -> None:
        env = self.training_env.unwrapped
        if not (isinstance(env, GridVecEnv) and isinstance(env.games.engine, InARowEngine)):
            raise TypeError("SelfPlay needs an in-a-row env from grid_envs.sb3.make_vec_env")
        self._freeze()
        env.set_opponent(self.pool)

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._due:
            self._freeze()

    def _on_step(self) -> bool:
        return True

    def _freeze(self) -> None:
        policy = self.model.policy
        with torch.random.fork_rng(devices=[]):
            frozen = type(policy)(
                policy.observation_space,
                policy.action_space,
                lambda _: 0.0,
                **self.model.policy_kwargs,
            )
        frozen.load_state_dict(policy.state_dict())
        self.pool.snapshots.append(ModelAgent(frozen.to(policy.device), deterministic=False))
        self._due = self.model.num_timesteps + self._every


class OpponentPool(Agent):
    """Plays each seat of each game with the member drawn for it. A member moves in one batch."""

    def __init__(self, weights: Mapping[Any, float], blunders: Sequence[float], size: int) -> None:
        super().__init__()
        shares = [checks.number(f"opponents[{who!r}]", w, 0) for who, w in weights.items()]
        if not sum(shares) or not len(blunders):
            raise ValueError("opponents needs a positive weight, and blunders at least one rate")
        self.snapshots: deque[Agent] = deque(maxlen=size)
        self._members: list[Any] = [None if who == SELF else who for who in weights]
        self._bounds = np.cumsum(shares)[:-1] / sum(shares)
        self._blunders = np.array([checks.number("a blunder rate", b, 0, 1) for b in blunders])
        self._random = RandomAgent()
        self._lots = np.empty((0, 0, 3))  # Per game and seat: member, snapshot and blunder rate.
        self._last_turn = np.empty((0, 0), np.int64)

    def check(self, engine: InARowEngine) -> None:
        self._members = [None if who is None else as_opponent(who, engine) for who in self._members]
        self._lots = np.zeros((engine.count, engine.options.players, 3))
        self._last_turn = np.full(self._lots.shape[:2], engine.options.cells)

    def choose(self, engine: InARowEngine, games: Ints, seeds: Words) -> Ints:
        everyone = np.arange(len(games))
        draws = np.stack([draw_each(seeds, everyone) >> np.uint64(11) for _ in range(4)], 1) / 2**53
        seats, turn = engine.batch.turns[games], engine.batch.counts[games]
        new = turn <= self._last_turn[games, seats]
        self._last_turn[games, seats] = turn
        self._lots[games[new], seats[new]] = draws[new, 1:]
        member, snapshot, blunder = self._lots[games, seats].T

        players: list[Any] = [*self._members, *self.snapshots, self._random]
        chosen = np.searchsorted(self._bounds, member, side="right")
        frozen = np.array([each is None for each in self._members])[chosen]
        chosen[frozen] = len(self._members) + (snapshot[frozen] * len(self.snapshots)).astype(int)
        rates = self._blunders[(blunder * len(self._blunders)).astype(int)]
        chosen[draws[:, 0] < rates] = len(players) - 1

        actions = np.empty(len(games), np.int64)
        for index in np.unique(chosen):
            share = chosen == index
            actions[share] = players[index].choose(engine, games[share], seeds[share])
        return actions

    def close(self) -> None:
        for member in filter(None, self._members):
            member.close()

"""Self-play: a pool of frozen snapshots, mixed with other opponents."""

import copy
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, RandomAgent, as_opponent, owned
from grid_envs.core.provenance.permissions import permitting
from grid_envs.core.rules.prng import random_bits_each
from grid_envs.core.validation.hidden import is_hidden
from grid_envs.planning.evaluator_agent import fractions
from grid_envs.sb3.envs.vec_env import GridVecEnv
from grid_envs.sb3.models.heads import ActorCritic
from grid_envs.sb3.models.loading import Trained, new_policy
from grid_envs.sb3.models.model_agent import ModelAgent
from grid_envs.sb3.models.model_provenance import env_provenance
from grid_envs.sb3.models.seat_memory import SeatMemory
from grid_envs.support import checks
from grid_envs.support.arrays import Floats, Ints, Words
from grid_envs.support.torch_modules import named_as_in, uncompiled

SELF = "self"
_POOL = {SELF: 2, "greedy": 1, "random": 1}
_HIDDEN_POOL = {SELF: 2, "random": 2}  # `greedy` looks at the whole board.
_LOTS = 3  # A seat draws its member, its snapshot and its blunder rate once a game.


class SelfPlay(BaseCallback):
    """A callback that makes every other seat draw its player from a pool, once per episode.

    :param opponents: Relative weights. `"self"` stands for the learner's frozen snapshots; any
        other key is something that the `opponent` option takes. The default is 2 for `"self"` and
        1 each for `"greedy"` and `"random"`. In a hidden game `"random"` stands in for `"greedy"`.
    :param blunders: Each player also draws one of these rates, and moves at random that often.
        Weakened opponents let an early policy find wins.
    :param snapshots: How many of the latest snapshots are kept.
    :param every: Steps between snapshots.
    :param trust: As for `agents.make`, for the model files among `opponents`.
    :param may_differ: As for `agents.make`, for those models and for the snapshots.
    """

    def __init__(
        self,
        opponents: Mapping[Any, float] | None = None,
        blunders: Sequence[float] = (0.0,),
        snapshots: int = 4,
        every: int = 50_000,
        *,
        trust: bool = False,
        may_differ: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self._has_default_pool = opponents is None
        self._blunders = blunders
        self._size = checks.integer("snapshots", snapshots, 1)
        self.pool = OpponentPool(_POOL if opponents is None else opponents, blunders, self._size)
        self._every = checks.integer("every", every, 1)
        self._permissions = checks.flag("trust", trust), may_differ
        self._due = 0

    def _on_training_start(self) -> None:
        env = self.training_env.unwrapped
        if not (isinstance(env, GridVecEnv) and env.games.engine.options.players > 1):
            raise TypeError(
                "SelfPlay needs a game for several players, from grid_envs.sb3.make_vec_env"
            )
        if self._has_default_pool and is_hidden(env.games.engine.game):
            self.pool = OpponentPool(_HIDDEN_POOL, self._blunders, self._size)
            self._has_default_pool = False  # Another call of `learn` keeps the snapshots.
        self._freeze()
        with permitting(*self._permissions):
            env.configure(opponent=self.pool)

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._due:
            self._freeze()

    def _on_step(self) -> bool:
        return True

    def _freeze(self) -> None:
        policy = uncompiled(self.model.policy)
        with torch.random.fork_rng(devices=[]):  # Drawing first weights must not affect training.
            frozen = new_policy(vars(self.model))
        frozen.load_state_dict(named_as_in(frozen, policy.state_dict()))
        statistics = copy.deepcopy(self.model.get_vec_normalize_env())
        # Q-values are no odds: sampling by them would be close to playing at random.
        samples = isinstance(policy, ActorCritic)
        with permitting(*self._permissions):
            provenance = env_provenance(self.training_env)
        snapshot = Trained(frozen.to(policy.device), statistics, provenance=provenance)
        self.pool.snapshots.append(ModelAgent(snapshot, deterministic=not samples))
        self._due = self.model.num_timesteps + self._every


class OpponentPool(Agent):
    """Plays each seat of each game with the member drawn for it. A member moves in one batch."""

    _built: tuple[Agent, ...] = ()  # The members that the pool made, and so has to close.

    def __init__(self, weights: Mapping[Any, float], blunders: Sequence[float], size: int) -> None:
        super().__init__()
        if not isinstance(weights, Mapping):
            raise TypeError(f"opponents must be a dict of weights, not {checks.brief(weights)}")
        shares = [checks.number(f"opponents[{who!r}]", w, 0) for who, w in weights.items()]
        if not sum(shares) or not len(blunders):
            raise ValueError("opponents needs a positive weight, and blunders at least one rate")
        self.snapshots: deque[Agent] = deque(maxlen=size)
        # None stands for the snapshots. The others become agents once `check` knows the game.
        self._members: list[Any] = [None if who == SELF else who for who in weights]
        self._bounds = np.cumsum(shares)[:-1] / sum(shares)
        self._blunders = np.array([checks.number("a blunder rate", b, 0, 1) for b in blunders])
        self._random, self._lots = RandomAgent(), SeatMemory((_LOTS,))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lots=SeatMemory((_LOTS,)))  # A stored one had another form.

    def check(self, engine: Engine[Any]) -> None:
        with ExitStack() as on_failure:
            members = [
                None if who is None else owned(as_opponent(who, engine), who, on_failure)
                for who in self._members
            ]
            for snapshot in self.snapshots if None in members else ():
                snapshot.check(engine)
            on_failure.pop_all()
        self._built += tuple(new for new in members if new and new not in self._members)
        self._members = members

    def choose(self, engine: Engine[Any], games: Ints, seeds: Words) -> Ints:
        rows = np.arange(len(games), dtype=np.int64)
        luck, *new_lots = (fractions(random_bits_each(seeds, rows)) for _ in range(1 + _LOTS))
        lots = self._lots.recall(engine, games, np.stack(new_lots, 1))
        self._lots.store(engine, games, lots)

        players: list[Agent] = [*self._members, *self.snapshots, self._random]
        chosen = self._drawn_players(lots, luck)
        actions = np.empty(len(games), np.int64)
        for index in np.unique(chosen):
            share = chosen == index
            actions[share] = players[index].choose(engine, games[share], seeds[share])
        return actions

    def memory(self, engine: Engine[Any]) -> object:
        return self._lots.stored(engine)

    def set_memory(self, engine: Engine[Any], memory: object) -> None:
        self._lots.restore(engine, memory)

    def close(self) -> None:
        for member in self._built:
            member.close()

    def _drawn_players(self, lots: Floats, luck: Floats) -> Ints:
        """Who makes each move: an index into the members, the snapshots and the random player."""
        member_lots, snapshot_lots, blunder_lots = lots.T
        members, snapshots = len(self._members), len(self.snapshots)
        chosen = np.searchsorted(self._bounds, member_lots, side="right")
        frozen = np.array([member is None for member in self._members])[chosen]
        chosen[frozen] = members + (snapshot_lots[frozen] * snapshots).astype(np.int64)
        rates = self._blunders[(blunder_lots * len(self._blunders)).astype(np.int64)]
        chosen[luck < rates] = members + snapshots
        return np.asarray(chosen, np.int64)

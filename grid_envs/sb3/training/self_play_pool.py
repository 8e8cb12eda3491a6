"""Self-play: a pool of frozen snapshots, mixed with other opponents."""

import copy
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, ClassVar, TypeVar

import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback

from grid_envs.core.batch.engine import Engine
from grid_envs.core.players.agent import Agent, RandomAgent, as_opponent, close_if_built
from grid_envs.core.players.seat_memory import SeatMemory
from grid_envs.core.provenance.permissions import names_of, permitting
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.prng import random_bits_each
from grid_envs.core.validation.hidden import is_hidden
from grid_envs.pickling import Stored
from grid_envs.planning.evaluator_agent import EvaluatorAgent, fractions
from grid_envs.sb3.envs.vec_env import GridVecEnv
from grid_envs.sb3.models.heads import ActorCritic
from grid_envs.sb3.models.loading import Trained, new_policy
from grid_envs.sb3.models.model_evaluator import ModelEvaluator
from grid_envs.sb3.models.model_provenance import env_provenance
from grid_envs.support import checks
from grid_envs.support.arrays import Floats, Ints, Words
from grid_envs.support.torch_modules import named_as_in, uncompiled

OpponentT = TypeVar("OpponentT")

SELF = "self"
_DEFAULT_POOL = {SELF: 2, "greedy": 1, "random": 1}
_HIDDEN_GAME_POOL = {SELF: 2, "random": 2}  # `greedy` looks at the whole board.
# Once a game, a seat samples three numbers from 0 to 1: for its member, snapshot and blunder rate.
_SAMPLES_PER_SEAT = 3


class SelfPlay(Stored, BaseCallback):
    """A callback that makes every other seat sample its player from a pool, once per episode.

    :param opponents: Relative weights. `"self"` stands for the learner's frozen snapshots; any
        other key is something that the `opponent` option takes. The default is 2 for `"self"` and
        1 each for `"greedy"` and `"random"`. In a hidden game `"random"` stands in for `"greedy"`.
    :param blunders: Each player also samples one of these rates, and moves at random that often
        (the ε of ε-greedy). Weakened opponents let an early policy find wins.
    :param snapshots: How many of the latest snapshots are kept. A new snapshot shifts the others,
        so a game that is under way may then meet another snapshot.
    :param every: Steps between snapshots.
    :param trust: As for `agents.make`, for the model files among `opponents`.
    :param may_differ: As for `agents.make`, for the model files and for the snapshots.
    """

    STORED: ClassVar = {
        "pool": "pool",
        "has_default_pool": "_has_default_pool",
        "blunders": "_blunders",
        "snapshot_limit": "_snapshot_limit",
        "every": "_every",
        "trust": "_trust",
        "may_differ": "_may_differ",
        "next_snapshot_step": "_next_snapshot_step",
    }

    def __init__(
        self,
        opponents: Mapping[OpponentT, float] | None = None,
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
        self._snapshot_limit = checks.integer("snapshots", snapshots, 1)
        if opponents is None:
            self.pool = OpponentPool(_DEFAULT_POOL, blunders, self._snapshot_limit)
        else:
            self.pool = OpponentPool(opponents, blunders, self._snapshot_limit)
        self._every = checks.integer("every", every, 1)
        self._trust = checks.flag("trust", trust)
        self._may_differ = names_of(may_differ)
        self._next_snapshot_step = 0

    def _on_training_start(self) -> None:
        env = self.training_env.unwrapped
        if not (isinstance(env, GridVecEnv) and env.vector_env.engine.options.players > 1):
            raise TypeError(
                "SelfPlay needs a game for several players, from grid_envs.sb3.make_vec_env"
            )
        if self._has_default_pool and is_hidden(env.vector_env.engine.game):
            self.pool = OpponentPool(_HIDDEN_GAME_POOL, self._blunders, self._snapshot_limit)
            self._has_default_pool = False  # Another call of `learn` keeps the snapshots.
        self._take_snapshot()
        with permitting(self._trust, self._may_differ):
            env.configure(opponent=self.pool)

    def _on_rollout_start(self) -> None:
        if self.model.num_timesteps >= self._next_snapshot_step:
            self._take_snapshot()

    def _on_step(self) -> bool:
        return True

    def _take_snapshot(self) -> None:
        policy = uncompiled(self.model.policy)
        with torch.random.fork_rng(devices=[]):  # Initialising weights must not affect training.
            frozen = new_policy(vars(self.model))
        frozen.load_state_dict(named_as_in(frozen, policy.state_dict()))
        snapshot = Trained(
            frozen.to(policy.device),
            statistics=copy.deepcopy(self.model.get_vec_normalize_env()),
            provenance=env_provenance(self.training_env),
        )
        # Q-values are no logits: sampling by them would be close to playing at random.
        has_logits = isinstance(policy, ActorCritic)
        agent = EvaluatorAgent(ModelEvaluator(snapshot), deterministic=not has_logits)
        agent.may_differ = self._may_differ
        self.pool.snapshots.append(agent)
        self._next_snapshot_step = self.model.num_timesteps + self._every


class OpponentPool(Agent):
    """Plays each seat of each game with the member that was sampled for that seat and game.

    :param weights: The relative weight of each member. `"self"` stands for `snapshots`.
    :param blunders: The rates of random moves, of which each seat samples one.
    :param snapshot_limit: How many of the latest snapshots are kept.
    """

    STORED: ClassVar = {
        "snapshots": "snapshots",
        "members": "_members",
        "thresholds": "_thresholds",
        "blunders": "_blunders",
        "owned": "_owned",
    }
    NOT_STORED = ("_random", "_samples")

    def __init__(
        self, weights: Mapping[OpponentT, float], blunders: Sequence[float], snapshot_limit: int
    ) -> None:
        super().__init__()
        if not isinstance(weights, Mapping):
            raise TypeError(f"opponents must be a dict of weights, not {checks.brief(weights)}")
        shares = [
            checks.number(f"opponents[{member!r}]", weight, 0) for member, weight in weights.items()
        ]
        if sum(shares) == 0 or len(blunders) == 0:
            raise ValueError("opponents needs a positive weight, and blunders at least one rate")
        self.snapshots: deque[Agent] = deque(maxlen=snapshot_limit)
        # None stands for the snapshots. The others become agents once `check` knows the game.
        self._members: list[object] = [None if member == SELF else member for member in weights]
        # These cut the range from 0 to 1 into a part for each member.
        self._thresholds = np.cumsum(shares)[:-1] / sum(shares)
        self._blunders = np.array(
            [checks.number("a blunder rate", rate, 0, 1) for rate in blunders]
        )
        self._owned: tuple[Agent, ...] = ()  # The members that the pool made, and so has to close.
        self._random = RandomAgent()
        self._samples = SeatMemory((_SAMPLES_PER_SEAT,))

    def from_stored(self, fields: Mapping[str, Any]) -> None:
        super().from_stored(fields)
        self._random = RandomAgent()
        self._samples = SeatMemory((_SAMPLES_PER_SEAT,))

    def check(self, engine: Engine[Game]) -> None:
        """Turn each member into an agent for this game. After a failure, the pool is as before."""
        with ExitStack() as close_on_failure:
            agents = [
                None
                if given is None
                else close_if_built(as_opponent(given, engine), given, close_on_failure)
                for given in self._members
            ]
            if None in agents:
                for snapshot in self.snapshots:
                    snapshot.check(engine)
            close_on_failure.pop_all()
        self._owned += tuple(
            agent for agent in agents if agent is not None and agent not in self._members
        )
        self._members = list(agents)

    def choose(self, engine: Engine[Game], games: Ints, seeds: Words) -> Ints:
        rows = np.arange(len(games), dtype=np.int64)
        move_samples = fractions(random_bits_each(seeds, rows))
        fresh = [fractions(random_bits_each(seeds, rows)) for _ in range(_SAMPLES_PER_SEAT)]
        # A seat takes the fresh samples on its first move, and keeps them for the rest of the game.
        seat_samples = self._samples.recall(engine, games, np.stack(fresh, 1))
        self._samples.store(engine, games, seat_samples)

        players = [*self._members, *self.snapshots, self._random]
        movers = self._movers(seat_samples, move_samples)
        actions = np.empty(len(games), np.int64)
        for index in np.unique(movers):  # Each player makes all of its moves in one batch.
            player = players[index]
            assert isinstance(player, Agent)
            is_mover = movers == index
            actions[is_mover] = player.choose(engine, games[is_mover], seeds[is_mover])
        return actions

    def memory(self, engine: Engine[Game]) -> object:
        return self._samples.stored(engine)

    def set_memory(self, engine: Engine[Game], memory: object) -> None:
        self._samples.restore(engine, memory)

    def close(self) -> None:
        for member in self._owned:
            member.close()

    def _movers(self, seat_samples: Floats, move_samples: Floats) -> Ints:
        """Who makes each move: an index into the members, the snapshots and the random player."""
        member_samples, snapshot_samples, rate_samples = seat_samples.T
        first_snapshot = len(self._members)
        random_player = first_snapshot + len(self.snapshots)

        movers = np.searchsorted(self._thresholds, member_samples, side="right")
        is_snapshot = np.array([member is None for member in self._members])[movers]
        snapshots = _indices(snapshot_samples[is_snapshot], len(self.snapshots))
        movers[is_snapshot] = first_snapshot + snapshots
        blunder_rates = self._blunders[_indices(rate_samples, len(self._blunders))]
        movers[move_samples < blunder_rates] = random_player
        return np.asarray(movers, np.int64)


def _indices(samples: Floats, count: int) -> Ints:
    """Uniform samples from 0 to 1, as indices into a list of `count` items."""
    return (samples * count).astype(np.int64)

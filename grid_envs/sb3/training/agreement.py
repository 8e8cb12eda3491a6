"""Making an env and the SB3 model that learns from it agree, or refusing the pair.

Each mistake that is handled here would otherwise pass in silence, and give a worse model.
"""

from abc import ABC
from collections.abc import Callable
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecEnv

from grid_envs.core.envs.factory import make_engine
from grid_envs.core.provenance.training_setup import PROVENANCE_ATTRIBUTE
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import Options
from grid_envs.sb3.envs.queries import options_of, wrappers
from grid_envs.sb3.envs.vec_env import GridVecEnv
from grid_envs.sb3.training import late_starts, stacking
from grid_envs.support.arrays import Array

Batch = Array | dict[str, Array]

# No wrapper from these packages makes a move of its own.
_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.", "grid_envs.")
# How many random games are searched, and for how many moves, for a seat that moves twice.
_TRIAL_GAMES = 256
_TRIAL_MOVES = 200
# For each env, the discount that it took from a model. A later model may replace that one.
_adopted_discounts: WeakKeyDictionary[VecEnv, float] = WeakKeyDictionary()


def when_learning_begins(model: BaseAlgorithm) -> BaseCallback | None:
    """Check any model's wrappers as its `learn` begins, and return a callback if it needs one.

    A model is left alone unless its env or its network is ours.
    """
    env = model.get_env()
    if env is None:
        return None
    stacking.refuse_stacked_boards(model.policy, env)
    if hasattr(env.unwrapped.action_space, PROVENANCE_ATTRIBUTE):
        stacking.refuse_truncating_stack(env)
    if not isinstance(env.unwrapped, GridVecEnv):
        return None
    late_starts.refuse_outer_monitor(env)
    return _Agreement()


class _Agreement(BaseCallback):
    """Makes our own `VecEnv` and its model agree. On SB3's envs, `RunCallback` does that."""

    _has_agreed = False

    def _on_rollout_start(self) -> None:
        # By now another callback, such as `SelfPlay`, may have given the env its opponent.
        if not self._has_agreed:
            check_seats(self.model, self.training_env)
            adapt(self.model, self.training_env)
            self._has_agreed = True

    def _on_step(self) -> bool:
        store_step_as_floats(self.model)
        return True


def adapt(model: BaseAlgorithm, env: VecEnv) -> None:
    """Have shaping use the model's discount, and the model's buffer keep scaled observations."""
    _adopt_discount(env.unwrapped, abs(_discount_of(model)))
    _make_buffer_hold_floats(model)


def check_seats(model: BaseAlgorithm, env: VecEnv) -> None:
    """Refuse a discount of the wrong sign.

    A positive discount says that the next step is the same player's. A negative one says that it
    is the other player's, in a game for two.
    """
    options = options_of(env)
    gamma = _discount_of(model)
    plays_all_seats = options.players > 1 and options.opponent is None
    if not plays_all_seats:
        if gamma < 0:
            raise ValueError(
                f"gamma={gamma} says that the next step is the other player's, which takes a game "
                "for two with opponent=None: give the model a positive gamma"
            )
    elif gamma < 0 and options.players == 2:
        if _can_move_twice(options):
            raise ValueError(
                f"gamma={gamma} says that the next step is the other player's, and in this game a "
                "seat can move twice: give the model a positive gamma, and an opponent such as "
                "SelfPlay"
            )
    elif gamma != 0 and not _has_users_wrapper(env):
        cure = "give the env an opponent, such as SelfPlay"
        if options.players == 2:
            cure += f", or the model gamma={-gamma} to learn from both seats"
        raise ValueError(
            f"with opponent=None the next step is another player's, whose rewards gamma={gamma} "
            f"would count as the mover's: {cure}"
        )


def store_step_as_floats(model: BaseAlgorithm) -> None:
    """Keep an off-policy model from truncating the last observation of an episode.

    Call this after each step, before SB3 stores the step. SB3 writes the scaled last observation
    into a copy of `VecNormalize.old_obs` and only then undoes the scaling, so the copy must hold
    floats.
    """
    normalizer = model.get_vec_normalize_env()
    if normalizer is not None and normalizer.norm_obs and _stores_next_observations(model):
        normalizer.old_obs = _map_batch(_as_floats, normalizer.old_obs)


def _discount_of(model: BaseAlgorithm) -> float:
    return getattr(model, "gamma", 1.0)  # ARS has no discount.


class _UsersWrapper(ABC):  # noqa: B024
    """Counts as a base of every class that isn't a library's, for `isinstance` in any process."""

    @classmethod
    def __subclasshook__(cls, other: type) -> bool:
        return not other.__module__.startswith(_LIBRARIES)


def _has_users_wrapper(env: VecEnv) -> bool:
    """Whether the env has a wrapper of the user's own, which may play the other seats."""
    if any(isinstance(wrapper, _UsersWrapper) for wrapper in wrappers(env)):
        return True
    return env.env_is_wrapped(_UsersWrapper, 0)[0]  # type: ignore[arg-type]


def _can_move_twice(options: Options[Game]) -> bool:
    """Whether a seat moves twice in a row in some random games."""
    rules_only = options.parse(options.family, options.rules() | {"opponent": None})
    engine = make_engine(rules_only, _TRIAL_GAMES)
    rng = np.random.default_rng(0)
    report = engine.new_report()
    engine.reset(report, engine.every_game, range(engine.count))
    for _ in range(_TRIAL_MOVES):
        movers = engine.seats()
        was_running = ~engine.over()
        random_legal_actions = (report.masks * (1 + rng.random(report.masks.shape))).argmax(1)
        engine.step(random_legal_actions, report)
        still_running = was_running & ~engine.over()
        if (engine.seats() == movers)[still_running].any():
            return True
    return False


def _adopt_discount(env: VecEnv, gamma: float) -> None:
    """Shaping leaves the best policy unchanged only if it uses the model's own discount."""
    options = options_of(env)
    if not options.shaping or options.gamma == gamma:
        return
    is_users_choice = options.gamma not in (None, _adopted_discounts.get(env))
    if is_users_choice:
        raise ValueError(
            f"the env shapes its rewards for gamma={options.gamma}, and the model learns with "
            f"{gamma}, which changes the best policy: leave out the env's gamma"
        )
    env.env_method("configure", gamma=gamma)
    _adopted_discounts[env] = gamma


def _make_buffer_hold_floats(model: BaseAlgorithm) -> None:
    """`VecNormalize` keeps a space's integer type, to which SB3's buffers truncate their input."""
    normalizer = model.get_vec_normalize_env()
    if normalizer is None or not normalizer.norm_obs:
        return
    float_space = _float_space(model.observation_space)
    if float_space == model.observation_space:
        return
    if isinstance(model, OnPolicyAlgorithm):
        if model.rollout_buffer.observation_space != float_space:
            model.rollout_buffer.observation_space = float_space
            model.rollout_buffer.reset()
    elif _stores_next_observations(model):
        # A replay buffer holds unscaled observations, but see `store_step_as_floats`.
        buffer = model.replay_buffer  # type: ignore[attr-defined]
        buffer.next_observations = _map_batch(
            lambda rows: _used_rows_as_floats(rows, buffer.size()), buffer.next_observations
        )


def _stores_next_observations(model: BaseAlgorithm) -> bool:
    return isinstance(model, OffPolicyAlgorithm) and not model.optimize_memory_usage


def _float_space(space: spaces.Space[object]) -> spaces.Space[object]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _float_space(part)) for key, part in space.items()])
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.integer):
        return spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
    return space


def _as_floats(rows: Array) -> Array:
    return rows if rows.dtype.kind == "f" else rows.astype(np.float32)


def _used_rows_as_floats(rows: Array, used: int) -> Array:
    """Like `_as_floats`, but the rows after the first `used` are untouched and take no memory."""
    if rows.dtype.kind == "f":
        return rows
    floats = np.zeros(rows.shape, np.float32)
    floats[:used] = rows[:used]
    return floats


def _map_batch(function: Callable[[Array], Array], batch: Batch) -> Batch:
    if isinstance(batch, dict):
        return {key: function(part) for key, part in batch.items()}
    return function(batch)

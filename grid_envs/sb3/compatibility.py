"""Making an env and the SB3 model that learns from it agree, or refusing the pair.

SB3 tells an env nothing about its learner, and a network nothing about its env. Yet each mistake
here would pass in silence, so they look for the model among their callers.
"""

import functools
import traceback
from collections.abc import Callable, Iterator
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import SubprocVecEnv, VecEnv, VecEnvWrapper

from grid_envs.core.envs.factory import make_engine, make_options
from grid_envs.core.rules.options import Options
from grid_envs.sb3.stacking import refuse_cut_stack
from grid_envs.support.arrays import Array

_LIBRARIES = ("gymnasium.", "stable_baselines3.", "sb3_contrib.")  # No wrapper of theirs moves.
_followed: WeakKeyDictionary[VecEnv, float] = WeakKeyDictionary()  # Discounts that no user named.


def calling_model(method: str) -> BaseAlgorithm | None:
    """The model whose method of this name is running on this thread, if any."""
    frames = (frame for frame, _ in traceback.walk_stack(None) if frame.f_code.co_name == method)
    callers = (frame.f_locals.get("self") for frame in frames)
    return next((caller for caller in callers if isinstance(caller, BaseAlgorithm)), None)


def wrappers(env: VecEnv | None) -> Iterator[VecEnvWrapper]:
    """From the outermost in."""
    while isinstance(env, VecEnvWrapper):
        yield env
        env = env.venv


def made_with(env: VecEnv) -> tuple[str, dict[str, Any]]:
    """The ID and options that an env's first game was made with."""
    spec = env.get_attr("spec", 0)[0]
    if spec is None:
        raise ValueError("RunCallback needs an env that was made from a grid_envs ID")
    names = make_options(spec.id).as_dict()
    return spec.id, {name: value for name, value in spec.kwargs.items() if name in names}


def options_of(env: VecEnv) -> Options[Any]:
    """The options of an env's first game now, as far as they can be seen from this process."""
    if isinstance(env.unwrapped, SubprocVecEnv):
        env_id, options = made_with(env)
        return make_options(env_id, **options)
    return cast(Options[Any], env.get_attr("engine", 0)[0].options)


def adapt(model: BaseAlgorithm, env: VecEnv) -> None:
    """Have shaping use the model's discount, and the model's buffer keep scaled observations."""
    _follow_discount(abs(getattr(model, "gamma", 1.0)), env.unwrapped)
    _keep_fractions(model, env)


def check_seats(model: BaseAlgorithm, env: VecEnv) -> None:
    """Refuse a discount whose sign doesn't say whose move the next step is."""
    modules = [type(wrapper).__module__ for wrapper in wrappers(env)]
    spec = env.get_attr("spec", 0)[0]
    modules += [wrapper.entry_point for wrapper in spec.additional_wrappers] if spec else []
    game, gamma = options_of(env), getattr(model, "gamma", 1.0)
    if game.players == 1 or game.opponent is not None:
        if gamma < 0:
            raise ValueError(
                f"gamma={gamma} says that the next step is the other player's, which takes a game "
                "for two with opponent=None: give the model a positive gamma"
            )
    elif gamma < 0 and game.players == 2 and _repeats_a_turn(game):
        raise ValueError(
            f"gamma={gamma} says that the next step is the other player's, and in this game a seat "
            "can move twice: give the model a positive gamma, and an opponent such as SelfPlay"
        )
    # A wrapper of the user's own may be what plays the other seats.
    elif (gamma > 0 or (gamma < 0 and game.players > 2)) and all(
        module.startswith(_LIBRARIES) for module in modules
    ):
        both_seats = f", or the model gamma={-gamma} to learn from both seats"
        raise ValueError(
            f"with opponent=None the next step is another player's, whose rewards gamma={gamma} "
            "would count as the mover's: give the env an opponent, such as SelfPlay"
            + (both_seats if game.players == 2 else "")
        )


def _repeats_a_turn(game: Options[Any]) -> bool:
    """Whether a seat moves twice in a row in some random games."""
    unpaid = game.parse(game.family, game.rules() | {"opponent": None})
    engine, rng = make_engine(unpaid, 256), np.random.default_rng(0)
    engine.reset(report := engine.new_report(), engine.every_game, range(engine.count))
    for _ in range(200):
        seats, playing = engine.seats(), ~engine.over()
        engine.step((report.masks * (1 + rng.random(report.masks.shape))).argmax(1), report)
        if (playing & ~engine.over() & (engine.seats() == seats)).any():
            return True
    return False


def _follow_discount(gamma: float, env: VecEnv) -> None:
    """Shaping leaves the best policy as it is only under the learner's own discount."""
    game = options_of(env)
    if not game.shaping or game.gamma == gamma:
        return
    if game.gamma not in (None, _followed.get(env)):
        raise ValueError(
            f"the env shapes its rewards for gamma={game.gamma}, and the model learns with "
            f"{gamma}, which changes the best policy: leave out the env's gamma"
        )
    env.env_method("configure", gamma=gamma)
    _followed[env] = gamma


def _keep_fractions(model: BaseAlgorithm, env: VecEnv) -> None:
    """`VecNormalize` keeps a space's integer type, and SB3 cuts what it stores back to that."""
    normalizer, space = model.get_vec_normalize_env(), model.observation_space
    if normalizer is None or not normalizer.norm_obs or (floats := _float_space(space)) == space:
        return
    refuse_cut_stack(env)
    if isinstance(model, OnPolicyAlgorithm) and model.rollout_buffer.observation_space != floats:
        model.rollout_buffer.observation_space = floats
        model.rollout_buffer.reset()
    elif isinstance(model, OffPolicyAlgorithm) and not model.optimize_memory_usage:
        # It stores unscaled observations, but works out an episode's last from the scaled one.
        buffer: Any = model.replay_buffer
        buffer.next_observations = _each(_widened, buffer.next_observations, buffer.size())
        vars(normalizer.venv)["step_wait"] = functools.partial(_step_in_floats, normalizer.venv)


def _float_space(space: spaces.Space[Any]) -> spaces.Space[Any]:
    if isinstance(space, spaces.Dict):
        return spaces.Dict([(key, _float_space(part)) for key, part in space.items()])
    if isinstance(space, spaces.Box) and np.issubdtype(space.dtype, np.integer):
        return spaces.Box(space.low.astype(np.float32), space.high.astype(np.float32))
    return space


def _step_in_floats(env: VecEnv) -> tuple[object, ...]:
    observations, *others = type(env).step_wait(env)
    return _each(_widened, observations, env.num_envs), *others


def _widened(rows: Array, used: int) -> Array:
    """As floats. Rows that aren't used yet take no memory."""
    wide = np.zeros(rows.shape, np.float32)
    wide[:used] = rows[:used]
    return wide


def _each(function: Callable[[Array, int], Array], batch: Any, used: int) -> object:
    if isinstance(batch, dict):
        return {key: function(part, used) for key, part in batch.items()}
    return function(batch, used)

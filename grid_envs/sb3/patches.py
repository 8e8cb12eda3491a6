"""Every patch to SB3's objects, and every use of their private members.

Each function says why SB3's public interface is not enough. `pyproject.toml` bounds SB3's version,
and tests/sb3/test_patches.py fails if a name that is used here goes.
"""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

import gymnasium as gym
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv

Method = Callable[..., object]

# The methods that `learn` calls, on the model and on a callback, from its start to its end.
MODEL_STAGES = ("collect_rollouts", "train", "dump_logs")
CALLBACK_STAGES = ("on_training_start", "on_training_end")
UPDATE_PROGRESS = "_update_current_progress_remaining"
UNSAVED_NAMES = "_excluded_save_params"


# Patches that last.


def call_when_learning_begins(hook: Callable[[BaseAlgorithm], BaseCallback | None]) -> None:
    """Call `hook` in every model's `learn`, and add any callback that the hook returns.

    SB3 tells an env nothing about its model, and a network nothing about its env. So some mistakes
    would pass in silence unless the user thought of passing a callback. This is the only patch to
    one of SB3's classes.
    """
    original = BaseAlgorithm._init_callback

    @functools.wraps(original)
    def init_callback(model: BaseAlgorithm, *args: Any, **kwargs: Any) -> BaseCallback:
        added = hook(model)
        given = original(model, *args, **kwargs)
        if added is None:
            return given
        added.init_callback(model)
        both = CallbackList([given, added])
        both.model = model  # `both.init_callback` would initialise the given callback twice.
        return both

    BaseAlgorithm._init_callback = init_callback  # type: ignore[method-assign,assignment]


def replace_set_attr(env: VecEnv, set_attr: Method) -> None:
    """Give one env another `set_attr`, which gets the env as its first argument.

    SB3's own sets the attribute on each game's outermost wrapper, where it only hides the game's.
    A subclass is no cure, because the caller of `make_vec_env` chooses the env's class.
    """
    env.set_attr = functools.partial(set_attr, env)  # type: ignore[method-assign,assignment]


# Patches to one model and its callbacks, for as long as `RunCallback` follows the training.


@contextmanager
def reporting_failures(
    model: BaseAlgorithm,
    callbacks: Iterable[BaseCallback],
    on_failure: Callable[[BaseException], None],
) -> Iterator[None]:
    """Pass any exception in `learn` to `on_failure`, before the exception leaves `learn`.

    SB3 tells no callback when `learn` fails, and a run must then be saved and its folder freed.
    """

    def call(method: Method, /, *args: object, **kwargs: object) -> object:
        try:
            return method(*args, **kwargs)
        except BaseException as error:
            on_failure(error)
            raise

    stages: list[tuple[object, str]] = [(model, name) for name in MODEL_STAGES]
    stages += [(callback, name) for callback in callbacks for name in CALLBACK_STAGES]
    with ExitStack() as undo:
        for owner, name in stages:
            reporting = functools.partial(call, getattr(owner, name))
            undo.enter_context(_replaced(owner, name, reporting))
        yield


def schedules_following(
    model: BaseAlgorithm, budget_left: Callable[[], float]
) -> AbstractContextManager[None]:
    """Make schedules, such as the learning rate's, follow the share of a budget that is left.

    SB3 measures progress in steps alone, and overwrites any value that a callback sets.
    """

    def update_progress(steps: int, total_steps: int) -> None:
        model._current_progress_remaining = min(1 - steps / total_steps, budget_left())

    return _replaced(model, UPDATE_PROGRESS, update_progress)


def waiting_for_replay_buffer(model: OffPolicyAlgorithm) -> AbstractContextManager[None]:
    """Skip `train` until the replay buffer holds more than `learning_starts` steps.

    SB3 compares `learning_starts` with the model's step count, but a resumed model has a high count
    and an empty buffer. Raising `learning_starts` is no cure: it would be saved with the model.
    """
    train = model.train

    def train_if_filled(*args: Any, **kwargs: Any) -> None:
        buffer = model.replay_buffer
        if buffer is None or buffer.full or buffer.size() * model.n_envs > model.learning_starts:
            train(*args, **kwargs)

    return _replaced(model, "train", train_if_filled)


def saving_without_patches(model: BaseAlgorithm) -> AbstractContextManager[None]:
    """Keep the patches above out of the model's files. `save` pickles every instance attribute."""
    names = [*model._excluded_save_params(), *MODEL_STAGES, UPDATE_PROGRESS, UNSAVED_NAMES]
    return _replaced(model, UNSAVED_NAMES, lambda: names)


@contextmanager
def _replaced(owner: object, name: str, method: Method) -> Iterator[None]:
    """Give one object another method within the block."""
    earlier = vars(owner).get(name)
    setattr(owner, name, method)
    try:
        yield
    finally:
        if earlier is None:
            delattr(owner, name)
        else:
            setattr(owner, name, earlier)


# Private state that SB3 has no getter or setter for.


def step_limit(model: BaseAlgorithm) -> int:
    """The step count at which the current call of `learn` ends."""
    return model._total_timesteps


def is_trained(model: BaseAlgorithm) -> bool:
    """Whether the model has had an update. Its step count can't tell, since `learn` resets that."""
    return model._n_updates > 0


def set_update_count(model: BaseAlgorithm, updates: int) -> None:
    """Set the number of updates that the model has had, which `set_parameters` leaves out."""
    model._n_updates = updates


def set_step_count(model: BaseAlgorithm, steps: int) -> None:
    """Set the model's step count, and have its steps per second count from there."""
    model.num_timesteps = steps
    model._num_timesteps_at_start = steps


def has_started_games(model: BaseAlgorithm) -> bool:
    """Whether `learn` has reset the model's env."""
    return model._last_obs is not None


def restart_games(model: BaseAlgorithm, env: VecEnv) -> None:
    """Reset the model's env after `learn` has begun, and have the model act on the new games."""
    model._last_obs = env.reset()  # type: ignore[assignment]  # SB3's own types disagree.
    normalizer = model.get_vec_normalize_env()
    model._last_original_obs = normalizer.get_original_obs() if normalizer else None


def rebuild_policy(model: BaseAlgorithm, policy_kwargs: dict[str, Any]) -> None:
    """Give the model a new network. SB3 builds one only in the constructor and in `load`."""
    model.policy_kwargs = policy_kwargs
    model._setup_model()


def observation_space_of(extractor: BaseFeaturesExtractor) -> gym.Space[object]:
    """The space that a features extractor was built for."""
    return extractor._observation_space

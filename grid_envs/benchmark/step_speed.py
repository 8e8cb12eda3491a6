"""Random legal play to be timed, with observations, masks and resets included."""

import random
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from grid_envs.benchmark.timing import Row, Work, rates
from grid_envs.core.envs.factory import make_options
from grid_envs.sampling import LegalSampler

_BATCH_KEYWORDS = {"autoreset_mode", "copy", "max_episode_steps"}
_CALLS, _STEPS = 500, 100_000  # One turn of play ends at whichever comes first.


def random_play(
    env_id: str, envs: int = 1, threads: int = 1, options: Mapping[str, Any] | None = None
) -> Work:
    """Uniformly random legal play, for `rates`. Choosing the moves is a part of the work.

    :param env_id: A registered ID.
    :param envs: With 1 the env comes from `gym.make`, and with more from `gym.make_vec`.
    :param threads: For a batch.
    :param options: The env's options. A batch also takes `autoreset_mode` and `copy`.
    """
    options = dict(options or {})
    keywords = {"max_episode_steps"} if envs == 1 else _BATCH_KEYWORDS
    # This refuses a mistake in one line, to which Gymnasium would add every argument.
    make_options(env_id, **{name: options[name] for name in options.keys() - keywords})
    if envs == 1:
        return _single(gym.make(env_id, **options))
    return _batch(gym.make_vec(env_id, envs, threads=threads, **options))


def speed(
    env_id: str, envs: int, threads: int, options: Mapping[str, object], seconds: float
) -> Iterator[Row]:
    (rate,) = rates({env_id: random_play(env_id, envs, threads, options)}, seconds).values()
    yield {"id": env_id, "envs": envs, "steps_per_second": round(rate)}


def _single(env: gym.Env[Any, Any]) -> Work:
    uniform, info = random.Random(0).random, env.reset(seed=0)[1]
    actions = len(info["action_mask"])

    def play() -> int:
        nonlocal info
        for _ in range(_CALLS):
            mask = info["action_mask"]
            while not mask[action := int(uniform() * actions)]:
                pass
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                _, info = env.reset()
        return _CALLS

    return play


def _batch(envs: gym.vector.VectorEnv[Any, Any, Any]) -> Work:
    sample, masks = LegalSampler(seed=0), envs.reset(seed=0)[1]["action_mask"]
    calls = min(_CALLS, max(_STEPS // envs.num_envs, 1))
    resets_by_hand = envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED

    def play() -> int:
        nonlocal masks
        for _ in range(calls):
            _, _, terminated, truncated, info = envs.step(sample(masks))
            masks = info["action_mask"]
            if resets_by_hand and (ended := terminated | truncated).any():
                masks = masks.copy()  # With `copy=False`, a reset may overwrite them.
                masks[ended] = envs.reset(options={"reset_mask": ended})[1]["action_mask"][ended]
        return calls * envs.num_envs

    return play

"""Random legal play to be timed, with observations, masks and resets included."""

import random
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium as gym
from gymnasium.vector import AutoresetMode

from grid_envs.benchmark.timing import Row, Work, rates
from grid_envs.core.envs.factory import make_options
from grid_envs.sampling import LegalSampler
from grid_envs.support.arrays import Array, Ints

_BATCH_KEYWORDS = {"autoreset_mode", "copy", "max_episode_steps"}
# One call of a `Work` ends after so many calls of `step`, or after so many steps of games.
_MAX_CALLS = 500
_MAX_STEPS = 100_000


def random_play(
    env_id: str, envs: int = 1, threads: int = 1, options: Mapping[str, object] | None = None
) -> Work:
    """Uniformly random legal play, for `rates`. Choosing the moves is a part of the work.

    :param env_id: A registered ID.
    :param envs: With 1 the env comes from `gym.make`, and with more from `gym.make_vec`.
    :param threads: For a batch.
    :param options: The env's options. A batch also takes `autoreset_mode` and `copy`.
    """
    given: dict[str, Any] = dict(options or {})  # Gymnasium types its keywords one by one.
    keywords = {"max_episode_steps"} if envs == 1 else _BATCH_KEYWORDS
    # Refuse a bad option here, since Gymnasium would add every argument to the error's message.
    make_options(env_id, **{name: given[name] for name in given.keys() - keywords})
    if envs == 1:
        return _single(gym.make(env_id, **given))
    return _batch(gym.make_vec(env_id, envs, threads=threads, **given))


def speed(
    env_id: str, envs: int, threads: int, options: Mapping[str, object], seconds: float
) -> Iterator[Row]:
    """The row of `bench`'s table for one ID and one batch size."""
    rate = rates({env_id: random_play(env_id, envs, threads, options)}, seconds)[env_id]
    yield {"id": env_id, "envs": envs, "steps_per_second": round(rate)}


def _single(env: gym.Env[object, int]) -> Work:
    uniform = random.Random(0).random
    _, info = env.reset(seed=0)
    actions = len(info["action_mask"])

    def play() -> int:
        nonlocal info
        for _ in range(_MAX_CALLS):
            mask = info["action_mask"]
            action = int(uniform() * actions)
            while not mask[action]:
                action = int(uniform() * actions)
            _, _, terminated, truncated, info = env.step(action)
            if terminated or truncated:
                _, info = env.reset()
        return _MAX_CALLS

    return play


def _batch(envs: gym.vector.VectorEnv[object, Ints, Array]) -> Work:
    sample = LegalSampler(seed=0)
    masks = envs.reset(seed=0)[1]["action_mask"]
    calls = min(_MAX_CALLS, max(_MAX_STEPS // envs.num_envs, 1))
    resets_by_hand = envs.metadata["autoreset_mode"] is AutoresetMode.DISABLED

    def play() -> int:
        nonlocal masks
        for _ in range(calls):
            _, _, terminated, truncated, info = envs.step(sample(masks))
            masks = info["action_mask"]
            if not resets_by_hand:
                continue
            ended = terminated | truncated
            if ended.any():
                masks = masks.copy()  # With `copy=False`, a reset may overwrite them.
                _, info = envs.reset(options={"reset_mask": ended})
                masks[ended] = info["action_mask"][ended]
        return calls * envs.num_envs

    return play

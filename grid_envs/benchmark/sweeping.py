"""A search for slow paths: every option of an ID, one at a time, against its plain form."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from grid_envs.benchmark.comparisons import trivial_reward
from grid_envs.benchmark.step_speed import random_play
from grid_envs.benchmark.timing import Row, rates
from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.options import ILLEGAL_MODES, Options, reward_names
from grid_envs.support.arrays import Array, Floats

SLOW = 1 / 3

# Values to try for options that are more than on or off. Each ID gets those that it accepts.
_VALUES: dict[str, tuple[object, ...]] = {
    "size": (3, 4, 5, (4, 6), 8, 19),
    "rows": (8,),
    "cols": (8,),
    "illegal": ILLEGAL_MODES,
    "illegal_reward": (-0.5,),
    "max_stall": (1,),
    "start_tiles": (8,),
    "four_probability": (0.5,),
    "merge": ("classic", "cascade", "far_first"),
    "blockers": (2,),
    "blocker_mode": ("sliding", "fixed"),
    "target": (64,),
    "players": (2, 4),
    "seat": (0, 1, "random"),
    "opponent": (None, "random", "greedy", "perfect"),
    "k": (3, 4, 6),
    "rule": ("freestyle", "exact", "renju"),
    "opening": (2,),
    "starts": ([{"moves": [0]}, {"moves": [1, 2]}], [{"board": [[2, 0, 0, 4]] * 4}]),
}
_FOR_ANY_ENV = [("max_episode_steps", 1000)]
_FOR_BATCHES = [("autoreset_mode", "SameStep"), ("autoreset_mode", "Disabled"), ("copy", False)]


def sweep(
    env_id: str, envs: int, threads: int, options: Mapping[str, object], seconds: float
) -> Iterator[Row]:
    """A row for each change to the options. `slow` marks those under a third of the plain speed."""
    plain = random_play(env_id, envs, threads, options)
    changes = [*option_changes(env_id, options), *_FOR_ANY_ENV, *(_FOR_BATCHES if envs > 1 else [])]
    for name, value in changes:
        work = random_play(env_id, envs, threads, {**options, name: value})
        rate, baseline = rates({"work": work, "plain": plain}, seconds, rounds=3).values()
        yield {
            "id": env_id,
            "envs": envs,
            "option": f"{name}={_label(value)}",
            "steps_per_second": round(rate),
            "ratio": round(rate / baseline, 2),
            "slow": rate / baseline < SLOW,
        }


def option_changes(env_id: str, options: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Each option, with each value that the ID accepts for it and doesn't have already."""
    plain = make_options(env_id, **options)
    for name in plain.as_dict():
        for value in _candidates(plain, name):
            with suppress(TypeError, ValueError):
                if make_options(env_id, **{**options, name: value}).as_dict() != plain.as_dict():
                    yield name, value


def trivial_potential(boards: Array) -> Floats:
    return np.zeros(len(boards))


def _candidates(plain: Options[Any], name: str) -> tuple[object, ...]:
    game, rewards = plain.game, reward_names(plain.game)
    of_this_game: dict[str, tuple[object, ...]] = {
        "observation": game.OBSERVATIONS,
        "reward": (*rewards, dict.fromkeys(rewards, 1), trivial_reward),
        "shaping": (*({term: 1} for term in game.SHAPING), trivial_potential),
    }
    if isinstance(plain.as_dict()[name], bool):
        return True, False
    is_unknown = name in plain.fields and isinstance(plain.family.game, type)  # A user's own.
    return () if is_unknown else (_VALUES | of_this_game).get(name, ())


def _label(value: object) -> str:
    if isinstance(value, dict):
        return "+".join(value)
    return "function" if callable(value) else str(value)

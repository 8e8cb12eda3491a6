"""A search for slow paths: each option of an ID is timed in turn against the ID's defaults."""

from collections.abc import Iterator, Mapping

from grid_envs.benchmark.step_speed import random_play
from grid_envs.benchmark.timing import Row, rates
from grid_envs.core.envs.factory import make_options
from grid_envs.core.family_components.workloads import Workloads, trivial_potential, trivial_reward
from grid_envs.core.rules.game import Game
from grid_envs.core.rules.options import ILLEGAL_MODES, Options, reward_names

SLOW_RATIO = 1 / 3

# Values to try for the options that every game has. A family's `Workloads` add their own.
_COMMON_VALUES: dict[str, tuple[object, ...]] = {
    "illegal": ILLEGAL_MODES,
    "illegal_reward": (-0.5,),
    "max_stall": (1,),
    "seat": (0, 1, "random"),
    "opponent": (None, "random", "greedy"),
    "opening": (2,),
    "starts": ([{"moves": [0]}, {"moves": [1, 2]}],),
}
_FOR_ANY_ENV = [("max_episode_steps", 1000)]
_FOR_BATCHES = [("autoreset_mode", "SameStep"), ("autoreset_mode", "Disabled"), ("copy", False)]


def sweep(
    env_id: str, envs: int, threads: int, options: Mapping[str, object], seconds: float
) -> Iterator[Row]:
    """A row for each change to the options. `slow` marks those under a third of the base speed."""
    baseline = random_play(env_id, envs, threads, options)
    changes = [*option_changes(env_id, options), *_FOR_ANY_ENV]
    if envs > 1:
        changes += _FOR_BATCHES
    for name, value in changes:
        work = random_play(env_id, envs, threads, {**options, name: value})
        measured = rates({"work": work, "baseline": baseline}, seconds, rounds=3)
        ratio = measured["work"] / measured["baseline"]
        yield {
            "id": env_id,
            "envs": envs,
            "option": f"{name}={_label(value)}",
            "steps_per_second": round(measured["work"]),
            "ratio": round(ratio, 2),
            "slow": ratio < SLOW_RATIO,
        }


def option_changes(env_id: str, options: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Each option, with each value that the ID accepts for it and doesn't have already."""
    base = make_options(env_id, **options)
    for name in base.as_dict():
        for value in _candidates(base, name):
            try:
                changed = make_options(env_id, **{**options, name: value})
            except (TypeError, ValueError):
                continue
            if changed.as_dict() != base.as_dict():
                yield name, value


def _candidates(options: Options[Game], name: str) -> tuple[object, ...]:
    """The values to try for one option, whether or not the ID accepts them."""
    game = options.game
    if isinstance(options.as_dict()[name], bool):
        return True, False
    if name == "observation":
        return game.OBSERVATIONS
    if name == "reward":
        terms = reward_names(game)
        return (*terms, dict.fromkeys(terms, 1), trivial_reward)
    if name == "shaping":
        return (*({term: 1} for term in game.SHAPING), trivial_potential)
    workloads: Workloads = options.family.load("workloads")
    return (*_COMMON_VALUES.get(name, ()), *workloads.option_values.get(name, ()))


def _label(value: object) -> str:
    if isinstance(value, dict):
        return "+".join(value)
    return "function" if callable(value) else str(value)

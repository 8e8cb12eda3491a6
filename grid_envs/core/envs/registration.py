"""Giving a game an ID."""

import inspect

import gymnasium as gym

from grid_envs import registry
from grid_envs.core.rules.game import Game, field_names
from grid_envs.core.rules.options import COMMON_OPTIONS, Options
from grid_envs.entry_points import name_entry_points
from grid_envs.support import checks

_RESERVED = (  # Every env, or a function that makes one, takes a keyword of each of these names.
    *COMMON_OPTIONS,
    *("render_mode", "trust", "family", "engine", "use", "num_envs", "autoreset_mode", "threads"),
    *("copy", "max_episode_steps", "observation_mode", "disable_env_checker", "seed"),
)


def register(id: str, game_class: type[Game], **option_defaults: object) -> None:
    """Give a `Game` an ID, which `gym.make` and every tool of the package then take.

    The class is a game of your own, or a built-in one that you want with other defaults, such as
    `InARow` from `grid_envs.inarow.game` or `Game2048` from `grid_envs.game2048.game`.
    Registering one of your own IDs again replaces it, as when a notebook's cell is run again.

    :param option_defaults: Values for the game's fields and the common options under this ID.
    """
    if not (isinstance(game_class, type) and issubclass(game_class, Game)):
        raise TypeError(f"game_class must be a subclass of Game, not {checks.brief(game_class)}")
    if taken := [name for name in field_names(game_class) if name in _RESERVED]:
        raise ValueError(
            f"{game_class.__name__} can't have a field named {checks.listing(taken)}: every env "
            "has that option. Rename the field, or give the option a default in DEFAULTS"
        )
    family = registry.family_of(game_class)
    # The game's methods can't run yet, since its module may define their helpers further down.
    Options.parse(family, option_defaults, may_play=False)
    first_line, _, _ = inspect.cleandoc(game_class.__doc__ or "").partition("\n")
    summary = first_line.removesuffix(".")
    registry.register(id, family, summary, option_defaults)
    if not family.is_built_in:
        name_entry_points(gym.spec(id))

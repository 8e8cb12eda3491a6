"""What a caller says about the game in a file that doesn't name its game."""

import dataclasses
from collections.abc import Mapping

from grid_envs.core.envs.factory import make_options
from grid_envs.core.rules.game import Game
from grid_envs.registry import preset

NAME_THE_GAME = "name the game with --env, or with env_id in Python"


@dataclasses.dataclass
class NamedGame:
    """The game that a caller names. Any part may be left out.

    :param env_id: The game's ID.
    :param rule: A five-in-a-row rule, which only `records.gomoku` reads. Unlike the other parts, it
        overrides what a `.psq` or SGF file says.
    :param options: The options that a move list is read under, in place of the ID's.
    """

    env_id: str | None = None
    rule: str | None = None
    options: Mapping[str, object] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.env_id is not None:
            preset(self.env_id)  # This refuses an unknown ID.
            self.env_id = self.env_id.removeprefix("grid_envs:")


def game_of(env_id: str, options: Mapping[str, object]) -> Game:
    """The game of an ID under some options. No file that an option names is opened."""
    game: Game = make_options(env_id, **{**options, "opponent": None, "starts": None}).game
    return game

"""A user's subclass of a built-in game."""

from dataclasses import dataclass

from grid_envs.core.rules.options import Options
from grid_envs.core.validation.hidden import is_hidden
from grid_envs.inarow.game import InARow
from grid_envs.registry import family_of


@dataclass(frozen=True)
class Variant(InARow):
    pass


def test_an_inherited_summary_of_the_board_hides_nothing():
    assert not is_hidden(Options.parse(family_of(Variant), {"observation": "threats"}).game)

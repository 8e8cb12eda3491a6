"""Which script `grid-envs train` runs for 2048."""

from grid_envs.game2048.game import Game2048

_SCRIPTS = {"ppo": "train_2048", "td": "train_2048_td"}


def recipe(method: str, game: Game2048) -> str | None:
    """The name of the family's own script for a method, or None if it has none."""
    return _SCRIPTS.get(method)

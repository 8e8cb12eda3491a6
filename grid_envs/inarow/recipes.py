"""Which script `grid-envs train` runs for a game of k in a row."""

from grid_envs.inarow.game import InARow


def recipe(method: str, game: InARow) -> str | None:
    """The name of the family's own script for a method, or None if it has none."""
    if method != "ppo":
        return None
    return "train_tictactoe" if game.k <= 3 else "train_gomoku"

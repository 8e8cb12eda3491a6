"""A game as results name it."""

from grid_envs.core.judge import Figures


def title_of(figures: Figures) -> str:
    """The game that was played: its ID, and the options that were not left to it."""
    options = ", ".join(f"{name}={value}" for name, value in figures["env_options"].items())
    return str(figures["env_id"]) + (f" ({options})" if options else "")

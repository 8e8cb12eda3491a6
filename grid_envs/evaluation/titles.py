"""A game as results name it."""

from grid_envs.core.defaults.metrics import Figures


def title_of(figures: Figures) -> str:
    """The game that was played: its ID, and the options that were not left to it."""
    given = dict(figures["env_options"])
    if isinstance(given.get("starts"), list):
        given["starts"] = f"{len(given['starts']):,} given"
    options = ", ".join(f"{name}={value}" for name, value in given.items())
    return str(figures["env_id"]) + (f" ({options})" if options else "")

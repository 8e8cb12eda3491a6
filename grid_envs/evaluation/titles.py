"""The title under which results show the game that was played."""

from grid_envs.core.family_components.metrics import Figures


def title_of(figures: Figures) -> str:
    """Return the ID of the game, followed by any options that the user passed."""
    given = dict(figures["env_options"])
    if isinstance(given.get("starts"), list):
        given["starts"] = f"{len(given['starts']):,} given"
    options = ", ".join(f"{name}={value}" for name, value in given.items())
    env_id = str(figures["env_id"])
    return f"{env_id} ({options})" if options else env_id

"""Agents and options as results and records name them."""

import os

from grid_envs.core.judge import Figures


def name_of(source: object) -> str:
    """An agent's name or path, or else the name of its function or class."""
    if isinstance(source, list | tuple):
        return ",".join(map(name_of, source))
    if isinstance(source, str | os.PathLike):
        return str(source)
    return str(getattr(source, "__name__", type(source).__name__))


def title_of(figures: Figures) -> str:
    """The game that was played: its ID, and the options that were not left to it."""
    options = ", ".join(f"{name}={value}" for name, value in figures["env_options"].items())
    return str(figures["env_id"]) + (f" ({options})" if options else "")

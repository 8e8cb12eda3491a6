"""The `grid-envs` and `pbrain-grid-envs` commands."""

from grid_envs.cli.app import brain_main, main

__all__ = ["brain_main", "main"]

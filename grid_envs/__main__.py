"""`python -m grid_envs` is the `grid-envs` command."""

from grid_envs.cli import main

main()

"""Measurements of speed, start-up, memory and drawing, behind `grid-envs bench`."""

from grid_envs.benchmark.stepping import Work, machine, random_play, rates

__all__ = ["Work", "machine", "random_play", "rates"]

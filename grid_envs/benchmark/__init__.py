"""Measurements of speed, start-up, memory and rendering, behind `grid-envs bench`."""

from grid_envs.benchmark.step_speed import random_play
from grid_envs.benchmark.timing import Work, machine, rates

__all__ = ["Work", "machine", "random_play", "rates"]

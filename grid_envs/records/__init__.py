"""Episode records that replay exactly, and Gomoku games as `.psq`, SGF and move lists."""

from grid_envs.records.formats import load, save
from grid_envs.records.record import Record
from grid_envs.records.wrapper import RecordEpisodes

__all__ = ["Record", "RecordEpisodes", "load", "save"]

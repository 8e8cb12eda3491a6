"""Episode records that replay exactly, move lists, and Gomoku games as `.psq` and SGF."""

from grid_envs import pickling
from grid_envs.records.formats import load, save
from grid_envs.records.record import Record
from grid_envs.records.wrapper import RecordEpisodes

__all__ = ["Record", "RecordEpisodes", "load", "save"]

pickling.publish(__name__)

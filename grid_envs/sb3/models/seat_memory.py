"""The former place of `SeatMemory`."""

from grid_envs.core.players.seat_memory import SeatMemory

__all__ = ["SeatMemory"]

"""How a game of k in a row is recorded."""

from grid_envs.core.family_components.recording import TurnRecording
from grid_envs.inarow.notation import marks


class InARowRecording(TurnRecording):
    @staticmethod
    def seat_name(seat: int, players: int) -> str:
        return marks(players)[seat]

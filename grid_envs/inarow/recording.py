"""How a game of k in a row is recorded."""

from grid_envs.core.recording import TurnRecording
from grid_envs.inarow.engine import InARowEngine
from grid_envs.inarow.notation import marks


class InARowRecording(TurnRecording[InARowEngine]):
    def moves(self) -> list[int]:
        return self.engine.moves(self.game)

    @staticmethod
    def seat_name(seat: int, players: int) -> str:
        return marks(players)[seat]

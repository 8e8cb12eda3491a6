"""How a game of Nim is recorded."""

from grid_envs.core.recording import TurnRecording


class NimRecording(TurnRecording):
    def moves(self):
        batch = self.engine.batch
        return batch.moves[self.game, : batch.counts[self.game]].tolist()

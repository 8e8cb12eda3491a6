"""A run's TensorBoard log, through TensorBoard's own writer, which needs no PyTorch."""

import time
from contextlib import suppress
from pathlib import Path

from grid_envs.errors import needs_extra
from grid_envs.runs.storage.checkpoints import warning_on_failure

with needs_extra("train"):
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.event_file_writer import EventFileWriter


class TensorBoardLog:
    """Writes scalars. A log that can't be written never stops the training."""

    def __init__(self, folder: Path) -> None:
        self._writer = EventFileWriter(str(folder), flush_secs=5)

    def add(self, name: str, value: float, steps: int) -> None:
        summary = {"value": [{"tag": name, "simple_value": value}]}
        with suppress(OSError):  # The writer reports its failure by itself.
            self._writer.add_event(Event(wall_time=time.time(), step=steps, summary=summary))

    def close(self) -> None:
        with warning_on_failure("the TensorBoard log is cut short"):
            self._writer.close()

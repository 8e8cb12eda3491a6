"""A TensorBoard log, written with TensorBoard's own classes, so that it needs no PyTorch."""

import secrets
import time
from pathlib import Path
from typing import BinaryIO

from grid_envs.errors import needs_extra
from grid_envs.support.console import printable, tell

with needs_extra("train"):
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.compat.proto.summary_pb2 import Summary
    from tensorboard.summary.writer.record_writer import RecordWriter


class ScalarLog:
    """One event file. If it can't be written, it says so once and training goes on without it."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        name = f"events.out.tfevents.{time.time():.0f}.{secrets.token_hex(4)}"
        self._file: BinaryIO = (folder / name).open("wb", buffering=0)
        self._write(Event(wall_time=time.time(), file_version="brain.Event:2"))

    def add(self, name: str, value: float, steps: int) -> None:
        summary = Summary(value=[Summary.Value(tag=name, simple_value=value)])
        self._write(Event(wall_time=time.time(), step=steps, summary=summary))

    def close(self) -> None:
        self._file.close()

    def _write(self, event: Event) -> None:
        if self._file.closed:
            return
        try:
            RecordWriter(self._file).write(event.SerializeToString())
        except OSError as error:
            tell(f"warning: the TensorBoard log ends here: {printable(str(error))}")
            self.close()

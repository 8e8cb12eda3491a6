"""A record that is written while its game goes on, so that even a killed program leaves it."""

import os

from grid_envs.records import Record, formats


class RecordFile:
    """A file that follows a game. With no `path`, nothing is written.

    The file is refused at once if its format can't hold a game that begins like the record `first`,
    or if it is one of the `inputs`.
    """

    def __init__(self, path: str | os.PathLike[str] | None, first: Record, *inputs: object) -> None:
        if path is not None:
            formats.check_saving(first, path, *inputs)
        self._path = path
        self._saved: Record | None = None

    def update(self, record: Record) -> None:
        """Save the game as it stands, unless it has no move."""
        if self._path is not None and record.actions and record != self._saved:
            formats.save(record, self._path)
            self._saved = record

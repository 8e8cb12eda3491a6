"""Folders of numbered episode records."""

import itertools
import os
from pathlib import Path

from grid_envs.records.formats import save
from grid_envs.records.record import Record


def save_episode(record: Record, folder: str | os.PathLike[str], first: int = 0) -> Path:
    """Write `episode-NNNNNN.json` under the lowest free number from `first` on.

    No file is overwritten, even if other processes are writing to the folder.
    """
    Path(folder).mkdir(parents=True, exist_ok=True)
    paths = (Path(folder, f"episode-{number:06d}.json") for number in itertools.count(first))
    return next(path for path in paths if not path.exists() and _save_if_free(record, path))


def episode_number(path: Path) -> int:
    return int(path.stem.removeprefix("episode-"))


def _save_if_free(record: Record, path: Path) -> bool:
    """Save the record unless the file exists or another process is writing it. Say if it did."""
    claim = path.with_name(f".{path.name}.claim")  # Only one process can create it.
    try:
        claim.touch(exist_ok=False)
    except FileExistsError:
        return False
    try:
        if path.exists():
            return False
        save(record, path)
        return True
    finally:
        claim.unlink()

"""Choosing a run's folder, and keeping other trainings out of it."""

import itertools
import re
from pathlib import Path

from grid_envs.runs.storage import transaction
from grid_envs.runs.storage.folder import RUN_FILE, holds_run, read_figures
from grid_envs.support.files import check_folder

_RUNS = Path("runs")


class Claim:
    """The right to write in a folder, from `take` to `release` or within a `with` block.

    Make the claim before reading the folder. Taking it fails if another training has written there
    since, because what was read is then out of date.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = transaction.folder_lock(folder)
        transaction.await_whole(folder)
        self._last_read = self._read_run_file()

    def take(self) -> None:
        try:
            self._lock.acquire()
        except TimeoutError:
            raise FileExistsError(
                f"{self.folder} is in use by a training that is still going"
            ) from None
        if self._read_run_file() != self._last_read:
            self._lock.release(force=True)
            raise FileExistsError(f"another training has written to {self.folder}: start again")
        transaction.clear_drafts(self.folder)

    def release(self) -> None:
        if self._lock.is_locked:
            try:
                self._last_read = self._read_run_file()
            finally:
                self._lock.release(force=True)

    def __enter__(self) -> None:
        self.take()

    def __exit__(self, *_: object) -> None:
        self.release()

    def _read_run_file(self) -> bytes | None:
        file = transaction.committed_run_file(self.folder)
        return file.read_bytes() if file.is_file() else None


def claim_new(out: Path | None, name: str) -> Claim:
    """Claim `out`, or else the first free one of `runs/NAME`, `runs/NAME-2` and so on.

    A numbered folder stays locked, so that a script that starts meanwhile gets the next number.
    """
    check_folder(out or _RUNS)
    if out is not None:
        claim = _take_if_free(out)
        if claim is None:
            raise FileExistsError(
                f"{out} already holds a run: add --resume, or choose another --out"
            )
        claim.release()
        return claim
    claim = _take_if_free(_RUNS / name)
    numbers = itertools.count(2)
    while claim is None:
        claim = _take_if_free(_RUNS / f"{name}-{next(numbers)}")
    return claim


def latest(name: str, env_id: str | None) -> Path:
    """Return the last saved of the folders `runs/NAME`, `runs/NAME-2` and so on.

    :param env_id: If this is given, and some of those runs are of this ID, the others don't count.
    """
    pattern = re.compile(rf"{re.escape(name)}(-\d+)?")
    folders = [file.parent for file in _RUNS.glob(f"*/{RUN_FILE}")]
    folders = [folder for folder in folders if pattern.fullmatch(folder.name)]
    folders.sort(key=lambda folder: (folder / RUN_FILE).stat().st_mtime, reverse=True)
    if env_id is not None:
        for folder in folders:
            if read_figures(folder).env_id == env_id:
                return folder
    return folders[0] if folders else _RUNS / name


def _take_if_free(folder: Path) -> Claim | None:
    claim = Claim(folder)
    if holds_run(folder):
        return None
    try:
        claim.take()
    except FileExistsError:
        return None
    return claim

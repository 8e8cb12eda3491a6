"""Choosing a run's folder, and keeping other trainings out of it."""

import itertools
import re
from contextlib import suppress
from pathlib import Path

from grid_envs.runs.storage import transaction
from grid_envs.runs.storage.folder import RUN_FILE, holds_model
from grid_envs.support.files import check_folder

_RUNS = Path("runs")


class Claim:
    """The right to write in a folder, from `take` to `release` or within a `with` block.

    Make it before reading the folder: it is refused if another training has written there since.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._lock = transaction.folder_lock(folder)
        transaction.await_whole(folder)
        self._seen = self._run_file()

    def take(self) -> None:
        try:
            self._lock.acquire()
        except TimeoutError:
            raise FileExistsError(
                f"{self.folder} is in use by a training that is still going"
            ) from None
        if self._run_file() != self._seen:
            self._lock.release(force=True)
            raise FileExistsError(f"another training has written to {self.folder}: start again")
        transaction.clear_drafts(self.folder)

    def release(self, *_: object) -> None:
        if self._lock.is_locked:
            try:
                self._seen = self._run_file()
            finally:
                self._lock.release(force=True)

    __enter__ = take
    __exit__ = release

    def _run_file(self) -> bytes | None:
        file = transaction.committed_run_file(self.folder)
        return file.read_bytes() if file.is_file() else None


def claim_new(out: Path | None, name: str) -> Claim:
    """A claim on `out`, or on the first free one of `runs/NAME`, `runs/NAME-2` and so on.

    A numbered folder is taken at once, so that a script that starts meanwhile gets the next.
    """
    check_folder(out or _RUNS)
    numbered = (_RUNS / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    for folder in numbered if out is None else [out]:
        claim = Claim(folder)
        if not ((folder / RUN_FILE).exists() or holds_model(folder)):
            with suppress(FileExistsError):
                claim.take()
                if out is not None:
                    claim.release()
                return claim
    raise FileExistsError(f"{out} already holds a run: add --resume, or choose another --out")


def latest(name: str) -> Path:
    """The default folder whose run was saved last."""
    pattern = re.compile(rf"{re.escape(name)}(-\d+)?")
    saved = [file for file in _RUNS.glob(f"*/{RUN_FILE}") if pattern.fullmatch(file.parent.name)]
    return max(saved, key=lambda file: file.stat().st_mtime).parent if saved else _RUNS / name

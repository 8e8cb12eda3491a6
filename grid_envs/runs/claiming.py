"""Choosing a run's folder, and keeping other trainings out of it."""

import itertools
import re
from contextlib import ExitStack
from pathlib import Path

from grid_envs.errors import needs_extra
from grid_envs.runs.folder import RUN_FILE, holds_model

_RUNS = Path("runs")


def claim_new(out: Path | None, name: str, held: ExitStack) -> Path:
    """Lock `out`, or the first free one of `runs/NAME`, `runs/NAME-2` and so on."""
    numbered = (_RUNS / (f"{name}-{n}" if n > 1 else name) for n in itertools.count(1))
    for folder in numbered if out is None else [out]:
        with ExitStack() as trial:
            # The second look catches a run that began and ended while the lock was being taken.
            if not _holds_run(folder) and _lock(folder, trial) and not _holds_run(folder):
                held.push(trial.pop_all())
                return folder
    raise FileExistsError(f"{out} already holds a run: add --resume, or choose another --out")


def claim(folder: Path, held: ExitStack) -> None:
    """Lock a folder, whatever it holds."""
    if not _lock(folder, held):
        raise FileExistsError(f"{folder} is in use by a training that is still going")
    for leftover in folder.glob(".*.partial"):  # Of a run that was killed while saving.
        leftover.unlink()


def latest(name: str) -> Path:
    """The default folder whose run was saved last."""
    pattern = re.compile(rf"{re.escape(name)}(-\d+)?")
    saved = [file for file in _RUNS.glob(f"*/{RUN_FILE}") if pattern.fullmatch(file.parent.name)]
    return max(saved, key=lambda file: file.stat().st_mtime).parent if saved else _RUNS / name


def _holds_run(folder: Path) -> bool:
    return (folder / RUN_FILE).exists() or holds_model(folder)


def _lock(folder: Path, held: ExitStack) -> bool:
    """Take a lock that the system frees when the process ends, even if it is killed."""
    with needs_extra("train"):
        import filelock

    folder.mkdir(parents=True, exist_ok=True)
    try:
        held.enter_context(filelock.FileLock(folder / ".lock", timeout=0))
    except filelock.Timeout:
        return False
    return True

"""Changing many files of a run folder as one, whenever the process fails or dies.

A save is drafted in a hidden folder, and committed by renaming that folder to `.later`, which works
as a redo log. Its files are then moved to their places. Whoever finds `.later` can finish the move.

A script's own `save` writes straight into the run folder. So the files that it wrote last time are
first copied to `.earlier`, an undo log. They are moved back unless a `.later` is committed.
"""

import filecmp
import json
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PureWindowsPath
from typing import TYPE_CHECKING

from grid_envs.errors import needs_extra
from grid_envs.support import checks, files
from grid_envs.support.files import RUN_FILE

if TYPE_CHECKING:
    from filelock import BaseFileLock

BEST_FOLDER = "best"
KEPT_FOLDER = "checkpoints"
LOG_FOLDER = "tensorboard"
CURVE_FILE = "curve.png"
READER_WAIT_SECONDS = 60
_LATER = ".later"
_EARLIER = ".earlier"
_REMOVALS = ".removals"  # This file of a draft lists the names that it deletes from the run folder.
_NOT_THE_LEARNERS = (BEST_FOLDER, KEPT_FOLDER, LOG_FOLDER, CURVE_FILE, RUN_FILE)

# The folder that this thread is saving. A writer may read the run, and must not wait for itself.
_saving: ContextVar[Path | None] = ContextVar("saving", default=None)


class Draft:
    """A save that nobody can see yet.

    :ivar path: An empty folder. What is written there replaces the run's file of the same name.
    :ivar removals: The files and folders to delete, relative to the run folder.
    """

    def __init__(self, folder: Path) -> None:
        self.path = _scratch(folder)
        self.removals: list[str] = []


@contextmanager
def transaction(folder: Path) -> Iterator[Draft]:
    """Commit the draft unless the block fails. The caller holds the lock, then calls `finish`."""
    finish(folder)
    token = _saving.set(folder.resolve())
    try:
        with _drafting(folder, _LATER) as draft:
            yield draft
    except BaseException:
        with suppress(OSError):  # The next save or reader tries again.
            finish(folder)
        raise
    finally:
        _saving.reset(token)


def write_in_place(
    folder: Path, write: Callable[[], None], at_risk: Iterable[str], if_new: Iterable[str]
) -> list[str]:
    """Within a transaction, let `write` change the folder itself. Return the files that it wrote.

    :param at_risk: The files to put back unless the transaction is committed.
    :param if_new: The files to delete in that case, unless they are there now.
    """
    before = _stamps(folder)
    copied = before.keys() & at_risk
    with _drafting(folder, _EARLIER) as earlier:
        copy_files(copied, folder, earlier.path)
        earlier.removals += [name for name in if_new if name not in before]
    try:
        write()
    except BaseException:
        with suppress(OSError):
            for name in _stamps(folder).keys() - before.keys():
                (folder / name).unlink()
        raise
    written = []
    for name, stamp in _stamps(folder).items():
        # A file system's clock may be too coarse to show a change, so the content counts too.
        if stamp != before.get(name) or (name in copied and _differs_from_copy(folder, name)):
            _flush(folder / name)
            written.append(name)
    return written


def finish(folder: Path) -> None:
    """Complete a save that was committed, or undo one that wasn't. The caller holds the lock."""
    if (folder / _LATER).exists():
        _discard(folder, _EARLIER)
    for draft in _unfinished(folder):
        try:
            _apply(draft, folder)
        except (OSError, KeyboardInterrupt) as error:  # Don't leave half of it for a brief fault.
            _apply(draft, folder)
            if isinstance(error, KeyboardInterrupt):
                raise


def await_whole(folder: Path) -> None:
    """Before reading a run folder or one of its checkpoints, let any save in it come to an end."""
    run = folder.resolve()
    if run.name == BEST_FOLDER:
        _await_whole(run.parent)
    elif run.parent.name == KEPT_FOLDER:
        _await_whole(run.parent.parent)
    _await_whole(run)


def committed_run_file(folder: Path) -> Path:
    """Return the path of the last committed `run.json`. The caller holds the lock."""
    later = folder / _LATER / RUN_FILE
    return later if later.is_file() else folder / RUN_FILE


def folder_lock(folder: Path) -> "BaseFileLock":
    """Return the lock that a writer holds. The system frees it even if the process is killed."""
    with needs_extra("train"):
        import filelock

    return filelock.FileLock(folder / ".lock", timeout=0, thread_local=False)


def clear_drafts(folder: Path) -> None:
    """Delete what a killed process never committed. The caller holds the lock."""
    for leftover in folder.glob(".*.partial"):
        _delete(leftover)


def model_files(folder: Path) -> list[str]:
    """List the files in or below a run folder, except links, hidden files and the run's own."""
    found = []
    for entry in folder.glob("[!.]*"):
        if entry.name not in _NOT_THE_LEARNERS and not entry.is_symlink():
            found += [path for path in (entry, *entry.rglob("*")) if path.is_file()]
    return sorted(file.relative_to(folder).as_posix() for file in found)


def copy_files(names: Iterable[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source / name, target / name)


def checked_names(what: str, names: object) -> list[str]:
    """Check the paths in a stored file, which must not lead out of its folder on any system."""
    if not isinstance(names, list):
        raise ValueError(f"{what} must be a list of names, not {checks.brief(names)}")
    for name in names:
        if not (isinstance(name, str) and _lies_within_folder(name)):
            raise ValueError(f"{what} must lie within the run folder, unlike {checks.brief(name)}")
    return names


def refuse_links(folder: Path, name: str) -> None:
    """Refuse a path that leads through a link to a folder, since a save could land anywhere."""
    for part in (Path(name), *Path(name).parents[:-1]):
        path = folder / part
        if path.is_dir() and path.resolve() != folder.resolve() / part:
            raise ValueError(f"{path} is a link, and a run's files must lie within its folder")


def _lies_within_folder(name: str) -> bool:
    path = PureWindowsPath(name)  # This splits at both kinds of slash.
    leads_out = bool(path.root or Path(name).drive) or ".." in path.parts
    return bool(path.parts) and not leads_out


def _differs_from_copy(folder: Path, name: str) -> bool:
    return not filecmp.cmp(folder / name, folder / _EARLIER / name, shallow=False)


def _await_whole(run: Path) -> None:
    if _saving.get() == run or not (run / RUN_FILE).exists():
        return
    deadline = time.monotonic() + READER_WAIT_SECONDS
    while _unfinished(run):
        try:
            with folder_lock(run):
                finish(run)
        except TimeoutError:
            if time.monotonic() >= deadline:
                raise OSError(f"{run} is in the middle of a save: try again later") from None
            time.sleep(0.05)
        except OSError as error:
            raise OSError(
                f"a save in {run} was cut short, and finishing it needs to write there: {error}"
            ) from None


def _unfinished(folder: Path) -> list[Path]:
    """Return the logs that are still to be applied."""
    # In this order, a save that is committed between the two looks is still noticed.
    return [folder / name for name in (_EARLIER, _LATER) if (folder / name).exists()]


@contextmanager
def _drafting(folder: Path, committed_name: str) -> Iterator[Draft]:
    """Yield a draft, and commit it by renaming it to `committed_name` unless the block fails."""
    draft = Draft(folder)
    try:
        draft.path.mkdir(parents=True)
        yield draft
        if draft.removals:
            (draft.path / _REMOVALS).write_text(json.dumps(draft.removals), "utf-8")
        for entry in draft.path.rglob("*"):
            _check_place(entry, folder, entry.relative_to(draft.path).as_posix())
            if entry.is_file():
                _flush(entry)
        draft.path.rename(folder / committed_name)
    finally:
        shutil.rmtree(draft.path, ignore_errors=True)


def _check_place(entry: Path, folder: Path, name: str) -> None:
    """Find out before the commit whether a file or folder could never be moved to its place."""
    if entry.is_file():
        files.writable_target(folder / name)
    elif (folder / name).is_file():
        raise NotADirectoryError(f"{folder / name} is a file, and the run needs a folder there")
    refuse_links(folder, name)


def _apply(draft: Path, folder: Path) -> None:
    """Move a log into the run folder. Each step may be repeated, in case this was cut short."""
    refuse_links(folder, draft.name)
    if not draft.exists():
        return
    removals = draft / _REMOVALS
    if removals.exists():
        for name in checked_names(str(removals), json.loads(files.read_bytes(removals))):
            refuse_links(folder, name)
            _discard(folder, name)
        removals.unlink()
    _move_into(draft, folder)
    _discard(folder, draft.name)


def _move_into(source: Path, target: Path) -> None:
    """Move `run.json` last, so that even a reader that knows nothing of drafts finds its model."""
    for entry in sorted(source.iterdir(), key=lambda entry: entry.name == RUN_FILE):
        place = target / entry.name
        if entry.is_dir() and place.is_dir():
            refuse_links(source, entry.name)
            refuse_links(target, entry.name)
            _move_into(entry, place)
            continue
        if not entry.is_symlink():
            with suppress(OSError):  # The file is new, or its file system has no modes.
                shutil.copymode(place, entry)
        entry.replace(place)


def _discard(folder: Path, name: str) -> None:
    """Delete a file or a folder. A folder is renamed first, so that nobody finds half of it."""
    path = folder / name
    if path.is_dir():
        path = path.rename(_scratch(folder))
    _delete(path)


def _delete(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _scratch(folder: Path) -> Path:
    return folder / f".{secrets.token_hex(4)}.partial"


def _stamps(folder: Path) -> dict[str, tuple[int, int, int]]:
    """Return each file's inode, size and time, which change when the file is written."""
    stats = {name: (folder / name).stat() for name in model_files(folder)}
    return {name: (stat.st_ino, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}


def _flush(file: Path) -> None:
    """Force a file onto the disk. Some file systems report a full disk only then."""
    with file.open("r+b") as opened:
        os.fsync(opened.fileno())

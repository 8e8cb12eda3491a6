"""What one save of a run holds, and what is done when saving fails."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from grid_envs.migrations import run_file
from grid_envs.runs.storage import transaction
from grid_envs.runs.storage.checksums import checksums
from grid_envs.runs.storage.folder import (
    AGENT_FILES,
    RUN_FILE,
    RunInfo,
    read_figures,
    write_run,
)
from grid_envs.runs.storage.transaction import BEST_FOLDER, CURVE_FILE, KEPT_FOLDER, Draft
from grid_envs.support.console import printable, tell
from grid_envs.support.files import writable_target

CHECKPOINT_SECONDS = 240  # The longest that a training goes without a save.
RETRY_SECONDS = (1, 3, 6)  # The waits between the tries of a training's last save.


class Player(NamedTuple):
    """A model that is being trained.

    :param agent: Returns the model as it is now, in any form that `agents.make` takes.
    :param save: Writes the files that play the model into a folder.
    """

    agent: Callable[[], object]
    save: Callable[[Path], None]


@dataclasses.dataclass
class Saver:
    """Makes each save of a run one transaction. `Run.training` explains the three writers.

    :param plot: Writes the curve's picture into a folder.
    :param steps: The run's steps at its last save.
    :ivar is_unfit: Whether a writer has refused to save the model.
    :ivar commits: How many saves have been made.
    """

    folder: Path
    info: RunInfo
    save_in_place: Callable[[], None] | None
    player: Player | None
    save_state: Callable[[Path], None] | None
    plot: Callable[[Path], None]
    steps: int

    def __post_init__(self) -> None:
        self.is_unfit = False
        self.commits = 0
        for name in (BEST_FOLDER, KEPT_FOLDER):
            transaction.refuse_links(self.folder, name)

    def commit(self, *, is_best: bool, is_checkpoint: bool) -> None:
        """Save the run, with a copy of its player in `best/` or in `checkpoints/` if asked.

        If this raises, nothing has changed. Otherwise the save counts, and `finish` moves its
        files to their places.
        """
        copies = [BEST_FOLDER] if is_best else []
        try:
            with transaction.transaction(self.folder) as draft:
                if is_checkpoint:
                    copies += self._make_room(draft)
                saved = self._write_model(draft, copies)
                write_run(draft.path, saved)
                with warning_on_failure("the curve's picture was not saved"):
                    writable_target(self.folder / CURVE_FILE)
                    self.plot(draft.path)
        except ValueError:
            self.is_unfit = True
            raise
        self.info.files = saved.files
        self.info.checksums = saved.checksums
        self.steps = self.info.steps
        self.commits += 1

    def finish(self) -> None:
        transaction.finish(self.folder)

    def _write_model(self, draft: Draft, copies: list[str]) -> RunInfo:
        """Have the learner write its files, and return the run's figures with those listed."""
        if self.player is not None and self.save_in_place is None:
            self.player.save(draft.path)  # The player is saved once, however many copies there are.
        player_files = transaction.model_files(draft.path)
        player_sums = checksums(draft.path, player_files)
        for name in copies:
            self._write_copy(draft, name, player_files, player_sums)

        if self.save_state is not None:
            self.save_state(draft.path)
        saved = transaction.model_files(draft.path)
        state_sums = checksums(draft.path, [name for name in saved if name not in player_files])
        if self.save_in_place is None:
            draft.removals += _outdated(self.folder, saved)
        else:
            at_risk = saved_files(self.folder, self.info)
            saved += transaction.write_in_place(
                self.folder, self.save_in_place, at_risk, AGENT_FILES
            )
        return dataclasses.replace(self.info, files=saved, checksums=player_sums | state_sums)

    def _write_copy(
        self, draft: Draft, name: str, player_files: list[str], player_sums: dict[str, int]
    ) -> None:
        """Write the player into the subfolder `name`, as a run folder that has no budget left."""
        copy = draft.path / name
        copy.mkdir(parents=True)
        if self.player is not None and self.save_in_place is not None:
            self.player.save(copy)
        transaction.copy_files(player_files, draft.path, copy)
        written = transaction.model_files(copy)
        figures = dataclasses.replace(
            self.info, left={}, evaluation=None, files=written, checksums=player_sums
        )
        write_run(copy, figures)
        draft.removals += [f"{name}/{file}" for file in _outdated(self.folder / name, written)]

    def _make_room(self, draft: Draft) -> list[str]:
        """Drop checkpoints until `keep` are left. Return the new one's folder, if that is left."""
        names = {int(path.name): path.name for path in kept_checkpoints(self.folder)}
        names.setdefault(self.info.steps, f"{self.info.steps:010d}")
        remaining = sorted(names)
        while len(remaining) > self.info.tracking["keep"]:
            dropped = _most_crowded(remaining)
            remaining.remove(dropped)
            draft.removals.append(f"{KEPT_FOLDER}/{names[dropped]}")
        if self.info.steps not in remaining:
            return []
        return [f"{KEPT_FOLDER}/{names[self.info.steps]}"]


def saved_files(folder: Path, info: RunInfo) -> list[str]:
    """Return the learner's files. In a run that doesn't list them, any file may be one."""
    return transaction.model_files(folder) if info.files is None else info.files


def kept_checkpoints(run: Path) -> list[Path]:
    """Return the folders of a run's checkpoints, earliest first. Each is named by its steps."""
    transaction.await_whole(run)
    folders = [file.parent for file in run.glob(f"{KEPT_FOLDER}/*/{RUN_FILE}")]
    numbered = [folder for folder in folders if folder.name.isdecimal()]
    return sorted(numbered, key=lambda folder: int(folder.name))


def _most_crowded(checkpoints: list[int]) -> int:
    """Return the steps of the checkpoint whose loss leaves the smallest gap. The last one stays."""
    steps = [0, *checkpoints]
    gaps = {steps[i]: steps[i + 1] - steps[i - 1] for i in range(1, len(checkpoints))}
    return min(gaps, key=gaps.__getitem__)


def _outdated(folder: Path, written: list[str]) -> list[str]:
    """Return the files that a folder's last save wrote and that the new one doesn't."""
    earlier = None
    with suppress(FileNotFoundError, ValueError):
        earlier = read_figures(folder).files
    if earlier is None:
        earlier = run_file.replaced_files(written)
    return [name for name in earlier if name not in written and (folder / name).is_file()]


@contextmanager
def warning_on_failure(what: str, *fatal: type[Exception]) -> Iterator[None]:
    """Turn an error in work that the run can do without into a warning, unless it is `fatal`."""
    try:
        yield
    except fatal:
        raise
    except Exception as error:  # PyTorch reports a full disk as a RuntimeError, for one.
        tell(f"warning: {what}: {printable(str(error) or type(error).__name__)}")


def retry(write: Callable[[], None], folder: Path) -> None:
    """Try a training's last save several times. `ValueError` means an unfit model, and is final."""
    for seconds in RETRY_SECONDS:
        failure = f"saving failed, and will be tried again in {seconds} s"
        with warning_on_failure(failure, ValueError):
            return write()
        time.sleep(seconds)
    try:
        write()
    except OSError as error:
        raise OSError(
            f"the run could not be saved, so {folder} keeps its last checkpoint, "
            f"if it has one: {error}"
        ) from None

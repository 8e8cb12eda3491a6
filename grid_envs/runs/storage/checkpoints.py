"""What one save of a run holds, and what is done when saving fails."""

import dataclasses
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from grid_envs.runs.storage import transaction
from grid_envs.runs.storage.checksums import checksums
from grid_envs.runs.storage.folder import (
    AGENT_FILES,
    MODEL_FILE,
    NETWORK_FILE,
    RUN_FILE,
    RunInfo,
    read_figures,
    write_run,
)
from grid_envs.runs.storage.transaction import BEST_FOLDER, CURVE_FILE, KEPT_FOLDER, Draft
from grid_envs.support.console import printable, tell
from grid_envs.support.files import writable_target

CHECKPOINT_SECONDS = 240
RETRY_SECONDS = (1, 3, 6)  # The waits between tries of the last checkpoint.


class Player(NamedTuple):
    """A model that is being trained.

    :param agent: Gives it as it is now, in any form that `agents.make` takes.
    :param save: Writes what it takes to play it into a folder.
    """

    agent: Callable[[], object]
    save: Callable[[Path], None]


@dataclasses.dataclass
class Saver:
    """Makes each save of a run one transaction. `Run.training` explains the three writers.

    :param draw: Writes the curve's picture into a folder.
    :param steps: Those of the last save.
    :ivar is_unfit: Whether the model has refused to be saved.
    :ivar commits: How many saves have been made.
    """

    folder: Path
    info: RunInfo
    save_in_place: Callable[[], None] | None
    player: Player | None
    save_state: Callable[[Path], None] | None
    draw: Callable[[Path], None]
    steps: int

    def __post_init__(self) -> None:
        self.is_unfit = False
        self.commits = 0
        for name in (BEST_FOLDER, KEPT_FOLDER):
            transaction.refuse_links(self.folder, name)

    def commit(self, *, is_best: bool, is_kept: bool) -> None:
        """Save the run, with a copy of its player as the best or as a kept checkpoint.

        If this raises, nothing has changed. If not, the save counts, and `finish` moves it in.
        """
        copies = [BEST_FOLDER] if is_best else []
        try:
            with transaction.transaction(self.folder) as draft:
                if is_kept:
                    copies += self._make_room(draft)
                saved = self._write_model(draft, copies)
                write_run(draft.path, saved)
                with warning_on_failure("the curve's picture was not saved"):
                    writable_target(self.folder / CURVE_FILE)
                    self.draw(draft.path)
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
            self.player.save(draft.path)  # Once, however many copies there are.
        played = transaction.model_files(draft.path)
        sums = checksums(draft.path, played)
        of_copy = dataclasses.replace(self.info, left={}, evaluation=None, checksums=sums)
        for name in copies:
            copy = draft.path / name
            copy.mkdir(parents=True)
            if self.player is not None and self.save_in_place is not None:
                self.player.save(copy)
            transaction.copy_files(played, draft.path, copy)
            names = transaction.model_files(copy)
            write_run(copy, dataclasses.replace(of_copy, files=names))
            draft.removals += [f"{name}/{each}" for each in _outdated(self.folder / name, names)]
        if self.save_state is not None:
            self.save_state(draft.path)
        saved = transaction.model_files(draft.path)
        sums = sums | checksums(draft.path, (name for name in saved if name not in played))
        if self.save_in_place is None:
            draft.removals += _outdated(self.folder, saved)
        else:
            at_risk = saved_files(self.folder, self.info)
            saved += transaction.write_in_place(
                self.folder, self.save_in_place, at_risk, AGENT_FILES
            )
        return dataclasses.replace(self.info, files=saved, checksums=sums)

    def _make_room(self, draft: Draft) -> list[str]:
        """Drop the checkpoints that leave the smallest gaps. Return the new one, if it stays."""
        names = {int(path.name): path.name for path in kept_checkpoints(self.folder)}
        names.setdefault(self.info.steps, f"{self.info.steps:010d}")
        kept = sorted(names)
        while len(kept) > self.info.tracking["keep"]:
            steps = [0, *kept]
            gaps = [steps[j + 2] - steps[j] for j in range(len(kept) - 1)]
            draft.removals.append(f"{KEPT_FOLDER}/{names[kept.pop(gaps.index(min(gaps)))]}")
        return [f"{KEPT_FOLDER}/{names[self.info.steps]}"] if self.info.steps in kept else []


def saved_files(folder: Path, info: RunInfo) -> list[str]:
    """The learner's files. In a run that doesn't list them, any file may be one."""
    return transaction.model_files(folder) if info.files is None else info.files


def kept_checkpoints(run: Path) -> list[Path]:
    """The folders of a run's kept checkpoints, earliest first."""
    transaction.await_whole(run)
    folders = (file.parent for file in run.glob(f"{KEPT_FOLDER}/*/{RUN_FILE}"))
    return sorted(
        (folder for folder in folders if folder.name.isdecimal()), key=lambda each: int(each.name)
    )


def _outdated(folder: Path, written: list[str]) -> list[str]:
    """What a folder's last save wrote and the new one doesn't."""
    earlier = None
    with suppress(FileNotFoundError, ValueError):
        earlier = read_figures(folder).files
    if earlier is None:  # Version 0.2 stored AlphaZero's network as an SB3 model.
        earlier = [MODEL_FILE] if NETWORK_FILE in written else []
    return [name for name in earlier if name not in written and (folder / name).is_file()]


@contextmanager
def warning_on_failure(what: str, *fatal: type[Exception]) -> Iterator[None]:
    """Wrap a write that the run can do without. Only the `fatal` errors pass."""
    try:
        yield
    except fatal:
        raise
    except Exception as error:  # PyTorch reports a full disk as a RuntimeError, for one.
        tell(f"warning: {what}: {printable(str(error) or type(error).__name__)}")


def insist(write: Callable[[], None], folder: Path) -> None:
    """Write the last checkpoint. A `ValueError` means an unfit model, so it is not tried again."""
    for seconds in RETRY_SECONDS:
        with warning_on_failure(
            f"saving failed, and will be tried again in {seconds} s", ValueError
        ):
            return write()
        time.sleep(seconds)
    try:
        write()
    except OSError as error:
        raise OSError(
            f"the run could not be saved, so {folder} keeps its last checkpoint, "
            f"if it has one: {error}"
        ) from None

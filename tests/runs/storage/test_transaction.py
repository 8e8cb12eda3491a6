"""Whatever fails and whenever, a run folder is one whole save."""

import builtins
import errno
import io
import itertools
import json
import os
import shutil
import threading
import zipfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import mock

import pytest

from grid_envs import runs
from grid_envs.runs import curve
from grid_envs.runs.storage import checkpoints, transaction
from grid_envs.runs.storage.checkpoints import kept_checkpoints
from tests.driving import unix_only
from tests.runs.scripted import FILES, scripted_curve, steps_in, train, write

VALUES = [0, 5, 9, 2, 7, 8]
both_ways = pytest.mark.parametrize("in_place", [False, True], ids=["staged", "in place"])


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(checkpoints, "RETRY_SECONDS", (0,))
    monkeypatch.setattr("grid_envs.runs.run._versions", dict)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    monkeypatch.setattr(curve, "save_picture", lambda *_: None)
    with scripted_curve():
        yield


@contextmanager
def before_every_change(act):
    """Call `act` before each opening for writing, flush, renaming, removal and new folder."""
    is_acting = False

    def watched(function, changes=lambda *_, **__: True):
        def call(*arguments, **keywords):
            nonlocal is_acting
            if not is_acting and changes(*arguments, **keywords):
                is_acting = True
                try:
                    act()
                finally:
                    is_acting = False
            return function(*arguments, **keywords)

        return call

    def writes(file, mode="r", *_, **__):
        return bool({*mode} & {*"wax"})

    with ExitStack() as patches:
        for name in ("rename", "replace", "unlink", "rmdir", "mkdir", "fsync"):
            patches.enter_context(mock.patch.object(os, name, watched(getattr(os, name))))
        for module in (io, builtins):
            patches.enter_context(mock.patch.object(module, "open", watched(module.open, writes)))
        yield


def whole_steps(folder):
    """Check that every part of the folder is of one save, and return its steps."""
    if not (folder / "run.json").exists():
        assert not transaction.model_files(folder)
        return 0
    info = runs.read_run(folder)
    if info.steps:
        assert [steps_in(folder / name) for name in FILES] == [info.steps] * 2
    trained = [(point["value"], point["steps"]) for point in info.evaluations if point["steps"]]
    assert (folder / "best").exists() == bool(trained)
    if trained:
        assert runs.read_run(folder / "best").steps == max(trained)[1]
    kept = sorted(folder.glob("checkpoints/*"))
    assert kept == kept_checkpoints(folder) and len(kept) <= 1
    for copy in [*kept, *folder.glob("best")]:
        assert steps_in(copy / FILES[0]) == runs.read_run(copy).steps <= info.steps
    return info.steps


@both_ways
def test_a_kill_at_any_moment_leaves_a_whole_save(in_place):
    left = {}

    def die():  # A kill leaves what is on the disk. Equal remains need no second look.
        files = {path: path.is_file() and path.read_bytes() for path in Path("run").rglob("*")}
        shown = repr(sorted((p, data) for p, data in files.items() if ".partial" not in str(p)))
        if files and shown not in left:
            left[shown] = shutil.copytree("run", Path(f"killed-{len(left)}"))

    with before_every_change(die):
        train("run", VALUES, 1, in_place=in_place, keep=1)
        train("run", VALUES, 3, in_place=in_place)
    steps = [whole_steps(folder) for folder in left.values()]
    assert steps == sorted(steps) and {*steps} == {0, 1, 2, 3} and len(steps) > 20
    for folder in left.values():
        train(folder, VALUES, 4, in_place=in_place, keep=1)
        assert whole_steps(folder) == 4 and steps_in(folder / "best" / FILES[0]) == 2
        assert {path.name for path in folder.glob(".*")} <= {".lock"}


@both_ways
@pytest.mark.parametrize("lasts", [False, True], ids=["once", "for good"])
def test_a_failure_at_each_change_in_turn_leaves_a_whole_save(in_place, lasts):
    train("first", VALUES, 1, in_place=in_place, keep=1)
    reached = set()
    for failing in itertools.count():
        folder = shutil.copytree("first", Path(f"run-{failing}"))
        changes = itertools.count()

        def fail(changes=changes, failing=failing):
            if (number := next(changes)) == failing or (lasts and number > failing):
                raise OSError(errno.ENOSPC, "No space left on device")

        with before_every_change(fail), suppress(OSError):
            train(folder, VALUES, 2, in_place=in_place)
        if not lasts:  # Then not even a reader that knows nothing of run folders finds a mixture.
            stored = json.loads((folder / "run.json").read_text())["steps"]
            assert [steps_in(folder / name) for name in FILES] == [stored] * 2
        reached.add(whole_steps(folder))
        if next(changes) <= failing:
            break
    assert reached == {1, 2} and failing > 40


@pytest.mark.parametrize("error", [ZeroDivisionError, SystemExit, KeyboardInterrupt])
def test_an_error_in_training_saves_the_run(error):
    def fail(steps):
        if steps == 4:
            raise error

    with pytest.raises(error):
        train("run", VALUES, 5, before_step=fail)
    assert whole_steps(Path("run")) == 4


def test_an_error_in_training_is_not_hidden_by_a_model_that_cannot_be_saved(capsys):
    run = runs.Run("run", "Grid2048-v0")
    run.set_budget(9)
    unfit = mock.Mock(side_effect=ValueError("diverged"))
    with pytest.raises(ZeroDivisionError), run.training("mean score", unfit) as go_on:
        go_on(3) / 0
    run.finish({"mean_score": 1})
    assert runs.read_run("run").steps == 0 and "diverged" in capsys.readouterr().err


def test_a_best_point_whose_model_was_not_saved_leaves_the_curve():
    def fill_the_disk_at(path, steps):
        if steps == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(path, steps)

    with mock.patch("tests.runs.scripted.write", fill_the_disk_at):
        run = train("run", VALUES, 4)
    assert [point["steps"] for point in run.info.evaluations] == [0, 1, 3, 4]
    assert whole_steps(Path("run")) == steps_in(Path("run/best", FILES[0])) == 4


def test_a_reader_waits_for_a_save_that_is_under_way():
    seen = []
    reader = threading.Thread(target=lambda: seen.append(runs.read_run("run").steps))

    def save():
        assert runs.read_run("run").steps == 0  # The save itself doesn't wait.
        reader.start()
        assert is_waiting.wait(60)

    is_waiting = threading.Event()
    run = runs.Run("run", "Grid2048-v0")
    run.set_budget(3)
    with (
        mock.patch("time.sleep", lambda _: is_waiting.set()),
        run.training("mean score", save) as go_on,
    ):
        go_on(3)
    reader.join()
    assert seen == [3]


def test_a_best_model_that_ran_ahead_of_its_run_is_not_replaced_by_a_worse_one():
    train("run", VALUES, 2)
    for name in FILES:  # As an earlier release left the folder, if killed before its first save.
        Path("run", name).unlink()
    Path("run/run.json").write_text(
        json.dumps({"format": 1, "env_id": "Grid2048-v0", "env_options": {}, "seed": 0, "steps": 0})
    )
    with pytest.raises(FileExistsError):
        runs.Run("run", "Grid2048-v0")
    train("run", VALUES, 1)
    assert steps_in(Path("run/best", FILES[0])) == 2


def test_a_save_deletes_what_the_last_one_wrote_and_nothing_else():
    for total in (1, 2):
        run = runs.Run("run", "Grid2048-v0", resume=True)
        run.set_budget(total)
        with run.training("x", save_state=lambda into, n=total: write(into / f"{n}", n)) as go_on:
            go_on(total)
        Path("run/notes").touch()
    assert transaction.model_files(Path("run")) == ["2", "notes"]


def test_a_save_that_could_never_be_moved_in_is_not_committed():
    train("run", VALUES, 1)
    Path("run/checkpoints").touch()
    with pytest.raises(OSError, match="needs a folder there"):
        train("run", [0, 5, 1], 2, keep=1)
    assert whole_steps(Path("run")) == 1


def test_an_archive_that_fails_its_checksum_is_not_resumed():
    def save(into):
        with zipfile.ZipFile(into / "learner.pt", "w") as archive:
            archive.writestr("weights", "1.0")

    run = runs.Run("run", "Grid2048-v0")
    run.set_budget(1)
    with run.training("x", save_state=save) as go_on:
        go_on(1)
    assert runs.Run("run", "Grid2048-v0", resume=True).resumed
    file = Path("run/learner.pt")
    file.write_bytes(file.read_bytes().replace(b"1.0", b"9.0"))
    with pytest.raises(ValueError, match=r"learner\.pt is damaged"):
        runs.Run("run", "Grid2048-v0", resume=True)


@pytest.mark.parametrize("name", ["../mine", "a/../../mine", "..\\mine", "", "ABSOLUTE"])
def test_a_folder_cannot_have_a_file_outside_it_deleted(name):
    train("run", VALUES, 1)
    mine = Path("mine").resolve()
    mine.touch()
    names = [str(mine) if name == "ABSOLUTE" else name]
    Path("run/.later").mkdir()
    Path("run/.later/.removals").write_text(json.dumps(names))
    with pytest.raises(ValueError, match="within the run folder"):
        runs.read_run("run")
    shutil.rmtree("run/.later")
    file = Path("run/run.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"files": names}))
    with pytest.raises(ValueError, match="within the run folder"):
        train("run", VALUES, 2)
    assert mine.exists()


@unix_only
@pytest.mark.parametrize("link", [".later", "best", ".later/best"])
def test_finishing_a_save_follows_no_link(link):
    train("run", VALUES, 1)
    Path("mine").mkdir()
    write(Path("mine", FILES[0]), 77)
    Path("run/.later").mkdir()
    write(Path("run/.later/best", FILES[0]), 1)
    shutil.rmtree(Path("run", link))
    Path("run", link).symlink_to(Path("mine").resolve())
    with pytest.raises(ValueError, match="is a link"):
        runs.read_run("run")
    assert steps_in(Path("mine", FILES[0])) == 77

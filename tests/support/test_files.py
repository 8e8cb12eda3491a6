import os
from pathlib import Path

import pytest

from grid_envs.support import files
from tests.driving import UNIX, unix_only


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else():
    Path("game.json").write_text("old")
    with pytest.raises(KeyboardInterrupt), files.replacing("game.json") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"game.json": "old"}


def test_the_next_format_is_refused():
    assert files.parse_json('{"format": 2}', "record", newest=2) == {"format": 2}
    with pytest.raises(ValueError, match="upgrade grid_envs"):
        files.parse_json('{"format": 3}', "record", newest=2)


@unix_only
def test_saving_follows_a_link_and_keeps_the_mode():
    private = Path("private.json")
    private.write_text("old")
    private.chmod(0o600)
    Path("link.json").symlink_to(private)
    with files.replacing("link.json") as file:
        file.write(b"new")
    assert Path("link.json").is_symlink()
    assert (private.read_text(), private.stat().st_mode & 0o777) == ("new", 0o600)


def test_the_longest_name_can_be_saved():
    path = Path("n" * 250 + ".json")
    with files.replacing(path) as file:
        file.write(b"new")
    assert path.read_text() == "new"


@pytest.mark.parametrize(
    "output", ["a.json", "run/../a.json", pytest.param("soft.json", marks=unix_only), "hard.json"]
)
def test_an_input_is_no_output_under_any_of_its_names(output):
    Path("run").mkdir()
    Path("a.json").touch()
    if UNIX:  # Windows needs a privilege for it.
        Path("soft.json").symlink_to("a.json")
    Path("hard.json").hardlink_to("a.json")
    with pytest.raises(ValueError, match=r"would overwrite the input a\.json"):
        files.check_output(output, None, "search", "a.json", endings=[".json"])


@pytest.mark.parametrize(
    ("output", "cause"),
    [
        ("a.mp4", r"must end in \.json"),
        ("run.json", "would overwrite"),
        ("run.json/below/a.json", "is not a folder"),
        ("folder.json", "is a folder"),
        pytest.param("n" * 300 + ".json", "too long", marks=unix_only),
    ],
)
def test_an_output_that_cannot_be_written_is_refused(output, cause):
    Path("run.json").touch()
    Path("folder.json").mkdir()
    with pytest.raises((ValueError, OSError), match=cause):
        files.check_output(output, endings=[".json"])


@unix_only
@pytest.mark.parametrize(("output", "cause"), [("pipe", "a pipe"), ("loop", "symbolic links")])
def test_a_special_file_is_no_output(output, cause):
    Path("loop.json").symlink_to("loop.json")
    os.mkfifo("pipe.json")
    with pytest.raises(OSError, match=cause):
        files.check_output(f"{output}.json", endings=[".json"])


def test_checking_an_output_leaves_nothing_behind():
    files.check_output("new/folder/GAME.JSON", "x" * 5000, endings=[".json"])
    files.check_folder("new/folder")
    assert not list(Path().iterdir())


def test_a_file_is_no_folder_to_write_in():
    Path("games").touch()
    with pytest.raises(NotADirectoryError, match="can't write in games"):
        files.check_folder("games/new")

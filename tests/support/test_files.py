from pathlib import Path

import pytest

from grid_envs.support import files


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

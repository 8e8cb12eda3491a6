"""A move list under other rules than its ID's, and one that may end in a score."""

import pytest

from grid_envs import records

WIDE = {"env_id": "ConnectFour-v0", "options": {"cols": 9}}


def test_options_set_the_rules_of_a_list_and_must_agree_with_a_file(tmp_path):
    assert records.load("4489", **WIDE).actions == [3, 3, 7, 8]
    records.save(records.load("4453", env_id="ConnectFour-v0"), tmp_path / "game.txt")
    with pytest.raises(ValueError, match="holds a game with cols=7, not 9"):
        records.load(tmp_path / "game.txt", **WIDE)
    with pytest.raises(ValueError, match="name the game"):
        records.load("4489", options={"cols": 9})


@pytest.mark.parametrize("text", ["4453 2", "4453,12", "44\t5\n", "4 4 5\n3-1"])
def test_last_numbers_that_are_set_apart_may_be_a_score(text):
    with pytest.raises(ValueError, match="may be a score"):
        records.load(text, env_id="ConnectFour-v0")


@pytest.mark.parametrize("text", ["44 53", "4 4 5 3", "4-4-5-3", "1. 44 2. 53", "4453 # 2"])
def test_other_groups_of_numbers_are_moves(text):
    assert records.load(text, env_id="ConnectFour-v0").actions == [3, 3, 4, 2]

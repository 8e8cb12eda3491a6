"""The match that any game gets."""

from grid_envs.core.family_components.match import Match


def test_a_click_plays_the_cell_that_is_drawn_there():
    match = Match("ConnectFour-v0", {}, 0, None, ["human", "human"])
    for x, y in (200, 50), (2, 200), (470, 400):
        match.click(x, y)
    assert match.is_clickable() and match.env.moves == [2, 6]
    assert match.env.engine.scene(0).picture()[370, 185].tolist() == [0xF0, 0x50, 0x3C]
    assert not Match("Nim-v0", {}, 0, None, ["human", "human"]).is_clickable()


def test_any_click_makes_a_forced_pass():
    board = [[2, 2, 2, 2], [2, 2, 1, 0], [2, 2, 2, 0], [2, 2, 2, 2]]
    match = Match("Othello-v0", {"size": 4}, 0, {"board": board}, ["human", "human"])
    match.click(5, 5)
    assert match.env.moves == [16]

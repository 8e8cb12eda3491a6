import pytest

from grid_envs.inarow.match import InARowMatch


def match_after(*commands, env_id="Gomoku-v0", players=2, **options):
    match = InARowMatch(env_id, options | {"players": players}, 0, None, ["human"] * players)
    for command in commands:
        match.command(command)
    return match


@pytest.mark.parametrize("letter", "eqrb")
def test_a_column_letter_without_its_row_asks_before_it_ends_the_game(letter):
    match = match_after("h8", letter, size=20)
    assert "(y/n)" in match.message and not match.quit and len(match.env.moves) == 1
    match.command(f"{letter}5")
    match.command("y")  # The question has lapsed.
    assert not match.quit and len(match.env.moves) == 2
    for command in (letter, "n", letter, "y"):
        assert not match.quit and len(match.env.moves) == 2
        match.command(command)
    assert match.quit if letter in "eq" else match.env.moves == []


@pytest.mark.parametrize(
    ("env_id", "word"), [("Gomoku-v0", "exit"), ("Gomoku-v0", "q"), ("TicTacToe-v0", "e")]
)
def test_a_word_that_is_no_column_quits_at_once(env_id, word):
    assert match_after("a1", word, env_id=env_id).quit


def test_ten_players_fit_80_columns_and_none_looks_like_a_column():
    cells = [f"{col}1" for col in "abcdefghij"]
    match = match_after(*cells, env_id="MultiTicTacToe-v0", players=10)
    lines = f"{match.text(False)}\n{match.help()}\n{match.help(cursor=True)}".split("\n")
    assert max(map(len, lines)) < 80
    row = next(line for line in lines if line.startswith(" 1 "))
    assert "".join(row[4::3]) == "XO#@%&+$=~."
    assert " a  b  c " in match.env.engine.scene(0).text(False)  # The "ansi" frame keeps its own.


def test_the_renju_screen_calls_black_by_one_name():
    match = match_after(*["f8", "a1", "g8", "c1", "h6", "e1", "h7", "g1", "h8"], env_id="Renju-v0")
    screen = match.text(False)
    assert "H8 is forbidden to X" in screen and "*: forbidden to X" in screen
    assert "Black" not in screen


def test_undo_keeps_the_opening_and_the_record_follows():
    match = match_after(opening=4)
    opening = match.env.moves
    for command in ("a1", "a2", "u"):
        match.command(command)
    assert match.env.moves == [*opening, 0]
    match.command("u")
    match.command("u")
    assert "no move to undo" in match.message
    assert match.transcript()[0]["actions"] == opening and len(opening) == 4

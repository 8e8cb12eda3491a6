"""Who played, who won and under which rule, in `.psq` files, SGF files and move lists."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs import records
from grid_envs.records import Record, formats
from grid_envs.records.game_hint import NamedGame
from grid_envs.records.gomoku import psq, sgf
from tests.driving import fewer_examples

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

BLACK, WHITE, DRAW = 0, 1, -1
QUIET = ["8,8", "9,8", "8,9", "9,9", "3,3"]
BLACK_FIVE = ["1,1", "1,5", "2,1", "3,5", "3,1", "5,5", "4,1", "7,5", "5,1"]
DOUBLE_THREE = ["6,8", "1,1", "7,8", "3,1", "8,6", "5,1", "8,7", "7,1", "8,8"]


def parse(text, rule=None, env_id=None):
    return formats.parse(text, NamedGame(env_id, rule))


def tournament_game(points, opening, *footer, began=0):
    moves = [f"{point},{0 if number < opening else 40}" for number, point in enumerate(points)]
    return "\n".join([f"Piskvorky 15x15, 11:11, {began}", *moves, "A.zip", "B.zip", *footer, ""])


def black_and_winner(text):
    record = parse(text)
    return record.players[BLACK][0], record.winner


@pytest.mark.parametrize(
    ("points", "opening", "result", "expected"),
    [
        (QUIET, 3, "2,Renju", ("B", BLACK)),
        (QUIET, 3, "1,Renju", ("B", WHITE)),
        (QUIET, 2, "2,Renju", ("A", WHITE)),
        (QUIET, 0, "1,Standard1", ("A", BLACK)),
        (QUIET, 3, "0,Renju", ("B", DRAW)),
        (QUIET, 5, "2,Renju", ("B", BLACK)),  # A brain failed straight after the opening.
        (QUIET, 5, "1,Freestyle1", ("B", WHITE)),
        (BLACK_FIVE, 3, "1,Renju", ("A", BLACK)),  # The third move took no time, but was a reply.
        (DOUBLE_THREE, 3, "1,Renju", ("B", WHITE)),
        ([*QUIET, "8,8"], 3, "2,Renju", ("B", BLACK)),  # White played on a stone.
        ([*QUIET, "0,0"], 3, "2,Renju", ("B", BLACK)),  # White played off the board.
    ],
)
def test_gomocup_names_first_whoever_moved_after_the_opening(points, opening, result, expected):
    assert black_and_winner(tournament_game(points, opening, "-1", result)) == expected


@pytest.mark.parametrize(("began", "black"), [(0, "A"), (1, "B")])
def test_piskvork_itself_says_in_the_header_who_began(began, black):
    assert black_and_winner(tournament_game(QUIET, 3, "15", began=began)) == (black, None)


@pytest.mark.parametrize(
    ("points", "result", "winner"),
    [
        (QUIET, "0,Renju", None),
        (BLACK_FIVE, "1,Freestyle", BLACK),
        (DOUBLE_THREE, "2,Renju", WHITE),
        (QUIET, "1,Standard", BLACK),  # White played on a stone, which the file leaves out.
        (QUIET[:4], "2,Standard", WHITE),
    ],
)
def test_a_psq_file_of_the_first_release_keeps_its_meaning(points, result, winner):
    assert black_and_winner(tournament_game(points, len(points), "-1", result)) == ("A", winner)


@pytest.mark.parametrize("last", ["8,8", "16,1"])
@pytest.mark.parametrize("result", ["1,Renju", "0,Renju"])
def test_an_illegal_last_move_is_refused_unless_it_lost_the_game(last, result):
    with pytest.raises(ValueError, match=r"move 6 .*illegal"):
        parse(tournament_game([*QUIET, last], 3, "-1", result))


@pytest.mark.parametrize(
    ("result", "winner"),
    [
        *((text, BLACK) for text in ("B+", "B+R", "b+time", "Black wins")),
        *((text, WHITE) for text in ("W+F", "W+Resign", "W+1")),
        *((text, DRAW) for text in ("0", "Draw")),
        *((text, None) for text in ("", "?", "Void")),
    ],
)
def test_sgf_results(result, winner):
    assert parse(f"(;GM[4]RE[{result}];B[hh];W[ih])").winner == winner


def test_sgf_game_information_may_stand_in_a_later_node():
    record = parse("(;GM[4];PB[a]PW[b]RU[Renju]RE[B+T];B[hh];W[hh])")
    assert (record.env_id, record.players) == ("Renju-v0", ["a", "b"])
    assert (record.winner, record.forfeit) == (BLACK, True)


def test_a_result_that_is_unreadable_or_against_the_moves_is_pointed_out():
    with pytest.warns(match="'1:0' can't be read"):
        assert parse("(;GM[4]RE[1:0];B[hh])").winner is None
    five = sgf.dumps(parse(tournament_game(BLACK_FIVE, 0, "-1")))
    with pytest.warns(match="states a win for White, but its moves lead to a win for Black"):
        assert parse(five.replace("RE[B+]", "RE[W+]")).winner == BLACK


@given(
    cells=st.lists(st.integers(0, 224), unique=True, max_size=8),
    winner=st.sampled_from([BLACK, WHITE, DRAW, None]),
    players=st.sampled_from([[], ["Ann", "Bo"]]),
    rule=st.sampled_from(["freestyle", "exact", "renju"]),
)
@fewer_examples(4)
def test_a_stated_result_lasts_through_every_form(cells, winner, players, rule):
    record = Record("Gomoku-v0", {"rule": rule}, cells, players=players, winner=winner)
    for name in ("g.psq", "g.sgf", "g.txt", "g.json"):
        records.save(record, name)
        record = records.load(name)
        assert (record.actions, record.players, record.winner) == (cells, players, winner)
        assert record.options["rule"] == rule


@pytest.mark.parametrize("form", [psq, sgf])
@pytest.mark.parametrize("cells", [[0, 0], [0, 1, 0]])
def test_a_loss_on_an_occupied_cell_is_exported_as_a_loss(form, cells):
    record = Record("Gomoku-v0", {}, cells, forfeit=True, players=["Ann", "Bo"])
    again = parse(form.dumps(record))
    assert (again.actions, again.players) == (cells[:-1], record.players)
    assert again.winner == len(cells) % 2


@pytest.mark.parametrize(
    "name", ["Caro", "Freestyle Caro", "8", "9", "Omok", "Ninuki-Renju", "Nonstandard"]
)
def test_another_rule_is_refused_unless_a_rule_is_given(name):
    for text in (tournament_game(QUIET, 3, "-1", f"1,{name}"), f"(;GM[4]RU[{name}];B[hh])"):
        with pytest.raises(ValueError, match="not supported: give --rule"):
            parse(text)
        assert parse(text, "exact").options["rule"] == "exact"


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        *((name, "renju") for name in ("5", "Sakata", "Tarannikov", "Soosõrv-8", "Free Renju")),
        *((name, "exact") for name in ("Standard_2", "Gomoku (exactly five)")),
        *((name, "freestyle") for name in ("", "Gomoku", "free-style", "Fastgame")),
    ],
)
def test_the_rule_that_a_name_stands_for(name, rule):
    assert parse(f"(;GM[4]RU[{name}];B[hh])").options["rule"] == rule


@pytest.mark.parametrize("name", ["", "Gomoku"])
def test_a_rule_that_nobody_named_overturns_no_result(name):
    six = ["1,8", "1,1", "2,8", "3,1", "3,8", "5,1", "5,8", "7,1", "6,8", "9,1", "4,8"]
    psq_text = tournament_game(six, 2, "-1", f"2,{name}")
    sgf_text = sgf.dumps(parse(psq_text, "renju")).replace("RU[Renju]", f"RU[{name}]")
    for text in (psq_text, sgf_text):
        with pytest.raises(ValueError, match=r"states a win for White.*names no rule: give --rule"):
            parse(text)
        assert parse(text, "renju").winner == WHITE


@pytest.mark.parametrize("names", [["7", "Bo"], ["Ann", "0"], ["-1", "-1"], ["3in1", "4,four"]])
def test_a_psq_name_may_look_like_a_number(names):
    text = tournament_game(QUIET, 3, "-1", "2,Renju")
    record = parse(text.replace("A.zip", names[0]).replace("B.zip", names[1]))
    for each in (record, parse(psq.dumps(record))):
        assert (each.players, each.winner, len(each.actions)) == (names[::-1], BLACK, 5)


@pytest.mark.parametrize("damage", ["33", "3;3;40", "c3", "3,"])
@pytest.mark.parametrize("move", ["3,3,40", "9,9,40"])
def test_a_damaged_psq_move_is_not_taken_for_the_footer(move, damage):
    with pytest.raises(ValueError, match=r"move [45] is damaged"):
        parse(tournament_game(QUIET, 3, "-1", "2,Renju").replace(move, damage))


def test_sgf_properties_may_have_any_letter_case_or_old_padding():
    record = parse("(;gM[4]Sz[9]rU[Renju]Pb[a]PlayerWhite[b]Re[W+R]Ab[aa];White[ba])")
    assert (record.options["size"], record.env_id) == ((9, 9), "Renju-v0")
    assert (record.players, record.winner, record.actions) == (["a", "b"], WHITE, [0, 1])


def test_sgf_set_up_stones_may_be_rectangles():
    assert parse("(;GM[4]SZ[9:5]AB[ab:bb][ia]AW[ed:ee]PL[W];W[aa])").actions == [
        9,
        31,
        10,
        40,
        8,
        0,
    ]
    with pytest.raises(ValueError, match="wrong player"):
        parse("(;GM[4]AB[aa]AW[bb]PL[W])")


@pytest.mark.parametrize(
    ("label", "codec", "name"),
    [
        ("Shift_JIS", "cp932", "表①"),  # The first character ends in a backslash's byte.
        ("CP936", "gbk", "黑方"),
        ("gb2312", "gbk", "陳"),
        ("EUC-KR", "euc-kr", "오목"),
        ("windows-1251", "cp1251", "Иван"),
        ("ISO-8859-1", "latin-1", "Jüri"),
        ("Big5", "utf-16", "表"),  # An editor saved it again, and left the declaration.
    ],
)
def test_sgf_names_are_read_in_the_declared_encoding(label, codec, name):
    Path("g.sgf").write_bytes(f"(;GM[4]PB[{name}]PW[ORCA[x\\]]\nCA[{label}];B[hh])".encode(codec))
    assert records.load("g.sgf").players == [name, "ORCA[x]"]


@pytest.mark.parametrize("name", ["g.sgf", "g.psq", "g.json", "g.txt"])
def test_a_names_control_codes_reach_no_file(name):
    records.save(Record("Gomoku-v0", {}, [0], players=["\x1b[2J\x9b\u202e", "b\n1,1,1"]), name)
    assert all(line.isprintable() for line in Path(name).read_text("utf-8").splitlines())
    assert records.load(name).actions == [0]


@pytest.mark.parametrize("game", [1, 5])
def test_a_renju_programs_sgf_needs_a_rule(game):
    text = f"(;GM[{game}]FF[4]5A[gg][hh]SZ[15]KM[5.5]RE[W+Resign];B[hh];W[hg];)\n---"
    record = parse(text, "renju")
    assert (record.env_id, record.actions, record.winner) == ("Renju-v0", [112, 97], WHITE)
    with pytest.raises(ValueError, match=r"another game.*give --rule"):
        parse(text)
    with pytest.raises(ValueError, match="another game"):
        parse(text.replace(f"GM[{game}]", "GM[2]"), "renju")


@pytest.mark.parametrize(
    "root",
    ["SZ[19]KM[6.5]RE[W+3.5]", "SZ[9]", "", "GM[]SZ[8]", "SZ[15]KM[6.5]", "SZ[13]RU[Japanese]"],
)
def test_an_sgf_file_that_may_be_another_game_is_refused_unless_the_game_is_named(root):
    text = f"(;FF[4]{root};B[dd];W[ee])"
    with pytest.raises(ValueError, match="doesn't say which game"):
        parse(text)
    assert parse(text, "exact").options["rule"] == "exact"
    if "RU" not in root:
        assert parse(text, env_id="Renju-v0").options["rule"] == "renju"


@pytest.mark.parametrize("root", ["SZ[15]", "SZ[15]KM[0.0]HA[0]", "SZ[19]RU[Gomoku]", "RU[Renju]"])
def test_an_sgf_file_with_no_gm_may_show_that_it_is_five_in_a_row(root):
    assert parse(f"(;{root};B[aa];W[ba])").actions == [0, 1]


@pytest.mark.parametrize(
    ("text", "env_id", "words"),
    [
        ("(;GM[4]RU[Renju];B[hh])", "Gomoku-v0", "holds a game of Renju-v0, not of Gomoku-v0"),
        ("(;GM[4];B[hh])", "Othello-v0", "holds a game of Gomoku-v0, not of Othello-v0"),
        ("(;GM[2]SZ[8];B[fe])", "Othello-v0", "another game"),
        ("(;SZ[8];B[fe])", "Othello-v0", "Only five in a row"),
        ("(;GM[1]SZ[19];B[pd])", "Gomoku-v0", "another game"),
    ],
)
def test_a_file_of_another_game_than_the_named_one_is_refused(text, env_id, words):
    Path("g.sgf").write_text(text)
    with pytest.raises(ValueError, match=words):
        records.load("g.sgf", env_id=env_id)


@pytest.mark.parametrize(
    "title",
    ["[Round 3]", "{Round 3}", "(Round 3) [", "h8 opening", "CA[x] (; smile", "-" * 5000, "[1]"],
)
def test_any_title_may_come_before_a_psq_or_sgf_game(title):
    games = ["(;GM[4]CA[ISO-8859-1]PB[Jüri]PW[b];B[hh])", tournament_game(["8,8"], 0, "0")]
    for game, black in zip(games, ["Jüri", "A.zip"], strict=True):
        Path("game").write_bytes(f"{title}\n{game}".encode("latin-1"))
        record = records.load("game")
        assert (record.actions, record.players[BLACK]) == ([112], black)


@pytest.mark.parametrize(
    "note", ["Nice game, standard opening", "Played at a club, renju", "Well, no", "2021", "a, b"]
)
def test_a_note_in_a_psq_file_changes_nothing(note):
    for footer in (["0"], ["-1"], ["-1", "2,Standard1"]):
        expected = parse(tournament_game(QUIET, 3, *footer))
        assert parse(tournament_game(QUIET, 3, *footer, note)) == expected
    nameless = "Piskvorky 15x15, 11:11, 0\n8,8,0\n-1\n0,Renju\n"
    assert parse(nameless + note) == parse(nameless)


def test_a_psq_line_that_may_be_a_note_or_a_result_is_not_guessed_at():
    note = "1, standard opening"
    with pytest.raises(ValueError, match="may be a note"):
        parse(tournament_game(QUIET, 3, "-1", note))
    assert parse(tournament_game(QUIET, 3, "-1", note, "2,Renju")).env_id == "Renju-v0"

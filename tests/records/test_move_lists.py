"""Move lists as records: which game they are, and writing them."""

from pathlib import Path

import gymnasium as gym
import pytest

import tests.games.samples  # noqa: F401 (registers them)
from grid_envs import records
from grid_envs.records import Record
from tests import driving
from tests.cli.in_process import command, output, played

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

SHORTEST_OTHELLO = "e6f4e3f6g5d6e7f5c5"
# White has no move after these, and Black then plays e3.
BEFORE_A_PASS = "d3 c3 b3 b2 f5 a3 a1 c1"
PASS = 64


def load(text, **named):
    Path("moves.txt").write_text(text, "utf-8")
    return records.load("moves.txt", **named)


def test_a_list_that_could_be_several_games_is_refused_unless_one_is_named():
    with pytest.raises(ValueError, match=r"legal in Gomoku-v0 and Othello-v0: .*--env"):
        load(SHORTEST_OTHELLO)
    othello = load(SHORTEST_OTHELLO, env_id="grid_envs:Othello-v0")
    assert (othello.env_id, othello.actions[:2], othello.winner) == ("Othello-v0", [44, 29], 0)
    assert load(SHORTEST_OTHELLO, rule="exact").actions[:2] == [79, 50]
    with pytest.raises(ValueError, match="TicTacToe-v0"):
        load("b2 a1")


@pytest.mark.parametrize(
    ("text", "env_id", "actions"),
    [("h8i9j10", "Gomoku-v0", [112, 128, 144]), ("44556611", "ConnectFour-v0", None)],
)
def test_a_list_that_is_legal_in_one_game_is_that_game(text, env_id, actions):
    record = load(text)
    assert record.env_id == env_id
    assert record.actions == (actions or [3, 3, 4, 4, 5, 5, 0, 0])


def test_a_list_gets_the_larger_board_only_if_it_needs_it():
    assert load("o15").options["size"] == (15, 15)
    with pytest.warns(match="20x20"):
        assert load("a1p2").actions == [0, 35]


def test_a_pass_may_be_left_out_where_nothing_else_is_legal():
    written = load(f"{BEFORE_A_PASS} PASS e3", env_id="Othello-v0")
    assert written.actions[8:] == [PASS, 20]
    assert load(f"{BEFORE_A_PASS} e3", env_id="Othello-v0") == written
    assert load(f"{BEFORE_A_PASS} (pass) e3", env_id="Othello-v0") == written
    assert PASS not in load(BEFORE_A_PASS, env_id="Othello-v0").actions
    Path("book.txt").write_text(f"f5\n{BEFORE_A_PASS} e3\n")
    starts = gym.make("Othello-v0", starts="book.txt").unwrapped.starts
    assert [start["moves"] for start in starts] == [[37], written.actions]
    with pytest.raises(ValueError, match=r"move 2 \(pass\) is illegal"):
        load("f5 pass", env_id="Othello-v0")
    with pytest.raises(ValueError, match=r"move 10 \(h8\) is illegal"):
        load(f"{BEFORE_A_PASS} h8", env_id="Othello-v0")


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("Othello-v0", {"size": 4}),
        ("ConnectFour-v0", {"cols": 12}),
        ("TicTacToe-v0", {}),
        ("Kalah-v0", {}),
    ],
)
def test_a_saved_list_loads_as_the_same_game(env_id, options):
    env = records.RecordEpisodes(gym.make(env_id, **options), "games")
    for seed in range(3):
        env.reset(seed=seed)
        list(driving.episode(env))
        record = records.load(env.last_path)
        record.players = ["(;GM[4]CA[x]", "# grid_envs\n"]
        records.save(record, "game.txt")
        assert records.load("game.txt") == record
        moves = Path("game.txt").read_text().splitlines()[1]
        assert moves.split() == list(map(env.unwrapped.action_name, record.actions))


def test_a_saved_list_keeps_its_game_under_a_note_and_stands_alone():
    records.save(Record("Othello-v0", {"size": 6}, [22]), "game.txt")
    text = Path("game.txt").read_text()
    assert load(f"# A note\r\n{text}").options == {"size": 6}
    with pytest.raises(ValueError, match="holds 2 games"):
        load(text + text)
    with pytest.raises(ValueError, match="holds a game of Othello-v0, not of Gomoku-v0"):
        load(text, env_id="Gomoku-v0")


@pytest.mark.parametrize(
    ("record", "words"),
    [
        (Record("Pig-v0", {}, [1], stream=0), "has chance"),
        (Record("Nim-v0", {}, [0], board=[1, 1, 1]), "start from a board"),
    ],
)
def test_what_a_list_cannot_hold_is_refused(record, words):
    with pytest.raises(ValueError, match=words):
        records.save(record, "game.txt")
    assert not Path("game.txt").exists()


def test_moves_may_stand_in_place_of_a_path():
    assert records.load("4453", env_id="ConnectFour-v0").actions == [3, 3, 4, 2]
    with pytest.raises(ValueError, match=r"not a file, so it was read as a game: move 1 is '8453'"):
        records.load("8453", env_id="ConnectFour-v0")
    for missing in ("game", "h8.txt", "games/h8", Path("h8")):
        with pytest.raises(FileNotFoundError):
            records.load(missing)


@pytest.mark.parametrize(
    ("arguments", "actions"),
    [
        ("ConnectFour-v0 --start 4453", [3, 3, 4, 2]),
        ("--env ConnectFour-v0 --start 4453 --move 3", [3, 3, 4]),
        ("ConnectFour-v0 --start 99 --option cols=9", [8, 8]),
        ("Othello-v0 --start f5d6c3", [37, 43, 18]),
        ("Othello-v0 --start e4 --option size=6", [22]),
        ("TicTacToe-v0 --start b2", [4]),
        ("Nim-v0 --start 0,14", [0, 14]),
    ],
)
def test_play_starts_from_the_moves_of_any_game(arguments, actions):
    assert played(*arguments.split(), "--seats", "human,human", stdin="")[1].actions == actions


def test_replay_and_analyse_take_the_game_from_env():
    driving.assert_refused(command("replay", "f5d6c3"), "--env")
    assert "Last move: c3" in output("replay", "f5d6c3", "--env", "Othello-v0")
    assert "A1" in output("analyse", "b2a1", "--env", "TicTacToe-v0", "--agent", "perfect")

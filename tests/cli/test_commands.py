import json
import os
from pathlib import Path

import pytest
from PIL import Image

from grid_envs import ENV_IDS, records
from grid_envs.support.key_values import parse_key_values
from tests.driving import assert_refused, command


def output(*arguments, **settings):
    result = command(*arguments, **settings)
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_list():
    assert [game["id"] for game in json.loads(output("list", "--json"))] == list(ENV_IDS)
    assert set(ENV_IDS) <= set(output("list").split())


def test_solve():
    answer = json.loads(output("solve", "Grid2048-v0", "--option", "size=2", "--json"))
    assert answer["value"] == pytest.approx(66.964149)


@pytest.mark.parametrize("env_id", ["Grid2048-v0", "TicTacToe-v0"])
def test_evaluate_compares_agents_and_plots(env_id):
    shown = output("evaluate", env_id, "--agent", "random", "--agent", "greedy", "--plot", "p.png")
    assert "greedy" in shown and Image.open("p.png").width > 500


def test_bench():
    rows = json.loads(output("bench", "TicTacToe-v0", "--seconds", 0.01, "--json"))["results"]
    assert [row["envs"] for row in rows] == [1, 1024] and rows[0]["steps_per_second"] > 0
    (row,) = json.loads(output("bench", "Grid2048-v0", "--memory", "--render", "--json"))["results"]
    assert row["bytes_gained_in_10M_steps"] < 100_000
    assert row["bytes_per_env_at_100000"] < 1.1 * row["bytes_per_env_at_1000"]


def test_piped_play_reads_a_move_a_line_and_ends_at_the_end_of_input():
    shown = output(
        "play",
        "TicTacToe-v0",
        "--seats",
        "human,human",
        stdin="\ufeffa1\r\n\r\nzz\r\n2 1\nb1\nb2\nC1",
    )
    assert "Can't read 'zz'" in shown and "X wins" in shown and "\x1b" not in shown
    assert "Last move: left" in output("play", "--seed", 0, stdin="hard\nd\nA\n")


def test_undo_goes_back_to_a_persons_turn():
    seats = "greedy,human,search:nodes=50,seconds=1"
    output(
        "play",
        "MultiTicTacToe-v0",
        "--seats",
        seats,
        "--record",
        "g.json",
        stdin="a1\nd4\nu\nu\nu\n",
    )
    assert len(records.load("g.json").actions) == 1


def test_leaving_before_any_move_spares_the_record_file():
    Path("g.json").write_text("old")
    output("play", "TicTacToe-v0", "--record", "g.json", preexec_fn=lambda: os.close(0))
    assert Path("g.json").read_text() == "old"


def test_a_named_id_brings_its_rules_to_a_start_position():
    Path("g.sgf").write_text("(;GM[4]SZ[9];B[ee])")
    output("play", "Renju-v0", "--start", "g.sgf", "--seats", "human,human", "--record", "g.json")
    options = records.load("g.json").options
    assert (options["rule"], list(options["size"])) == ("renju", [9, 9])


@pytest.mark.parametrize("name", ["play", "watch", "evaluate"])
def test_the_opponent_option_takes_any_agent(name):
    agent = () if name == "play" else ("--agent", "greedy")
    output(name, "TicTacToe-v0", *agent, "--option", "opponent=search:nodes=10")


def test_watch_records_a_game_that_replay_shows_and_exports():
    flags = (
        "--agent",
        "greedy",
        "--opponent",
        "random",
        "--seed",
        0,
        "--record",
        "g.psq",
        "--gif",
        "a.gif",
    )
    watched = output("watch", "Renju-v0", *flags)
    assert output("replay", "g.psq") == "Renju-v0 greedy vs random\n" + watched
    output("replay", "g.psq", "--gif", "b.gif", "--export", "g.sgf")
    assert Path("a.gif").read_bytes() == Path("b.gif").read_bytes()
    assert Image.open("a.gif").n_frames == len(records.load("g.sgf").actions) + 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("nonsense", "nonsense"),
        ("evaluate Grid2049-v0 --agent random", "unknown environment"),
        ("evaluate Grid2048-v0", "--agent"),
        ("evaluate Grid2048-v0 --agent random --episodes 0", "--episodes"),
        ("evaluate Grid2048-v0 --agent random --option size", "key=value"),
        ("solve Grid2048-v0", "at most 9 cells"),
        ("play Renju-v0 --seats human,human,human", "players=2"),
        ("watch Grid2048-v0 --record g.sgf", "five in a row"),
        ("replay missing.psq", "missing.psq: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, words):
    assert_refused(command(*arguments.split()), words)


def test_settings_as_people_type_them():
    typed = [
        "a=3",
        "b=3x5",
        "c=(3, 5)",
        "d=3,5",
        "e = True",
        "f=none",
        "g=greedy,random",
        'h={"empty": 0.5}',
        "i-j=far_first",
    ]
    assert parse_key_values(typed) == {
        **dict.fromkeys("bcd", [3, 5]),  # noqa: RUF024
        **{
            "a": 3,
            "e": True,
            "f": None,
            "g": ["greedy", "random"],
            "h": {"empty": 0.5},
            "i_j": "far_first",
        },
    }

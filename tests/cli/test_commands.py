import csv
import json
import os
from pathlib import Path

import pytest
from PIL import Image

from grid_envs import ENV_IDS, pretrained, records
from grid_envs.core.provenance import permissions
from grid_envs.evaluation import evaluate
from grid_envs.inarow.agents.search import SearchAgent
from grid_envs.registry import PRESETS
from tests import driving
from tests.cli.in_process import command, output, played
from tests.driving import assert_refused


def test_list():
    assert [game["id"] for game in json.loads(output("list", "--json"))] == list(PRESETS)
    assert set(ENV_IDS) <= set(output("list").split())


def test_list_shows_which_ids_have_a_pretrained_agent(monkeypatch):
    monkeypatch.setattr(pretrained, "has_agent", lambda env_id: env_id == "Othello-v0")
    monkeypatch.setattr(pretrained, "card", lambda env_id: {"seed": 7})
    marked = [
        line.split()[0] for line in output("list").splitlines() if line.split()[-1:] == ["yes"]
    ]
    assert marked == ["Othello-v0"]
    cards = {game["id"]: game["pretrained"] for game in json.loads(output("list", "--json"))}
    assert cards["Othello-v0"] == {"seed": 7} and cards["Gomoku-v0"] is None


def test_figures_stay_figures_in_csv():
    flags = ("--agent", "greedy", "--agent", "random", "--games", 20, "--csv")
    _, _, last = csv.reader(output("tournament", "TicTacToe-v0", *flags).splitlines())
    assert last[1].startswith("-")


def test_solve():
    answer = json.loads(output("solve", "Grid2048-v0", "--option", "size=2", "--json"))
    assert answer["value"] == pytest.approx(66.964149)


@pytest.mark.parametrize("env_id", ["Grid2048-v0", "TicTacToe-v0"])
def test_evaluate_compares_agents_and_plots(env_id):
    shown = output("evaluate", env_id, "--agent", "random", "--agent", "greedy", "--plot", "p.png")
    assert "greedy" in shown and Image.open("p.png").width > 500


def test_evaluate_plays_the_games_of_its_seed():
    flags = ("--agent", "random", "--episodes", 5, "--seed", 7, "--json")
    (shown,) = json.loads(output("evaluate", "Grid2048-v0", *flags))
    assert shown["mean_score"] == evaluate("Grid2048-v0", "random", 5, 7)["mean_score"]


def test_bench():
    rows = json.loads(output("bench", "TicTacToe-v0", "--seconds", 0.01, "--json"))["results"]
    assert [row["envs"] for row in rows] == [1, 1024] and rows[0]["steps_per_second"] > 0


def test_bench_finds_that_memory_does_not_grow():
    # Memory is measured in a process that no other test has used.
    measured = driving.command("bench", "Grid2048-v0", "--memory", "--render", "--json")
    (row,) = json.loads(measured.stdout)["results"]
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
    closed = {"preexec_fn": lambda: os.close(0)} if driving.UNIX else {}
    assert driving.command("play", "TicTacToe-v0", "--record", "g.json", **closed).returncode == 0
    assert Path("g.json").read_text() == "old"


def test_a_named_id_brings_its_rules_to_a_start_position():
    Path("g.sgf").write_text("(;GM[4]SZ[9];B[ee])")
    output("play", "Renju-v0", "--start", "g.sgf", "--seats", "human,human", "--record", "g.json")
    options = records.load("g.json").options
    assert (options["rule"], list(options["size"])) == ("renju", [9, 9])


@pytest.mark.parametrize("name", ["play", "watch", "evaluate"])
def test_the_opponent_option_takes_any_agent(name, monkeypatch):
    asked = []
    choose = SearchAgent.choose

    def spy(agent, engine, games, seeds):
        asked.append(agent.nodes)
        return choose(agent, engine, games, seeds)

    monkeypatch.setattr(SearchAgent, "choose", spy)
    agent = () if name == "play" else ("--agent", "greedy")
    output(name, "TicTacToe-v0", *agent, "--option", "opponent=search:nodes=10", stdin="a1")
    assert set(asked) == {10}


@pytest.mark.parametrize("name", ["play", "watch"])
@pytest.mark.parametrize("trust", [[], ["--trust"]])
def test_agents_are_built_with_what_the_caller_allowed(name, trust, monkeypatch):
    seen = set()
    monkeypatch.setattr(SearchAgent, "check", lambda *_: seen.add(permissions.current()))
    output(name, "TicTacToe-v0", "--option", "k=3", *trust)
    assert {(each.trust, *each.passed_options) for each in seen} == {(bool(trust), "k")}


def test_piped_moves_may_be_saved_as_windows_saves_them():
    moves = "a1\r\nb2\r\n".encode("utf-8-sig")
    assert played("TicTacToe-v0", "--seats", "human,human", stdin=moves)[1].actions == [0, 4]


@pytest.mark.parametrize(
    ("flags", "players"),
    [
        ("", ["human", "search", "search"]),
        ("--option opponent=greedy,random --option seat=1", ["random", "human", "greedy"]),
        ("--seats human,greedy,random --first 2", ["greedy", "random", "human"]),
        ("--seats random,human", ["random", "human"]),
    ],
)
def test_who_sits_where(flags, players):
    shown = output("play", "MultiTicTacToe-v0", *flags.split())
    assert "  ".join(map(": ".join, zip("XO#", players, strict=False))) + "\n" in shown


def test_a_piped_script_restarts_without_being_asked():
    _, record = played("TicTacToe-v0", "--seats", "human,Human", stdin="a1\nb\nb2\n")
    assert (record.actions, record.players) == ([4], ["Human", "human"])


def test_replay_shows_a_result_that_the_moves_leave_open():
    Path("g.sgf").write_text("(;GM[4]SZ[15]RU[Renju]PB[Ann]PW[Bo]RE[W+R];B[hh];W[ih])")
    last_line = output("replay", "g.sgf").splitlines()[-1]
    assert last_line == "Result: O (Bo) wins, though the moves don't decide the game"


def test_moves_can_be_pasted_in_place_of_a_file():
    assert "Last move: J10" in output("replay", "h8i9j10")
    _, record = played("--start", "h8i9j10", "--move", 2, "--seats", "human,human", stdin="a1")
    assert record.actions == [112, 128, 0]


@pytest.mark.parametrize("moves", ["1.g7 2.g8", "g7\r\ng8\r\n", " G7, G8", "[g7, g8]"])
def test_pasted_moves_keep_their_cells_on_another_board(moves):
    _, record = played(
        "--start", moves, "--option", "size=9x11", "--seats", "human,human", stdin=""
    )
    assert record.actions == [6 * 11 + 6, 7 * 11 + 6]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("replay g.sgf --export g.sgf", "would overwrite the input g.sgf"),
        ("replay g.sgf --gif link.gif", "would overwrite the input g.sgf"),
        ("play --start g.sgf --record ./g.sgf", "would overwrite the input g.sgf"),
        ("replay g.sgf --export new.psq --gif a.mp4", "must end in .gif"),
        ("watch TicTacToe-v0 --gif a.mp4", "must end in .gif"),
        ("watch TicTacToe-v0 --gif g.sgf/a.gif", "is not a folder"),
        ("watch TicTacToe-v0 --record g.sgf/a.json", "is not a folder"),
        ("play TicTacToe-v0 --record g.sgf/a.json", "is not a folder"),
    ],
)
def test_a_bad_output_is_refused_before_anything_is_shown_or_written(arguments, words):
    game = "(;GM[4]C[notes];B[hh])"
    Path("g.sgf").write_text(game)
    Path("link.gif").hardlink_to("g.sgf")
    result = command(*arguments.split(), stdin="a1")
    assert_refused(result, words)
    assert not result.stdout
    assert {path.name: path.read_text() for path in Path().iterdir()} == dict.fromkeys(
        ["g.sgf", "link.gif"], game
    )


def test_a_family_from_outside_is_played_and_replayed():
    shown, record = played("Nim-v0", "--seats", "random,human", "--seed", 0, stdin="h\nnonsense")
    assert "Hint: " in shown and len(record.actions) == 1
    assert output("replay", "g.json").startswith("Nim-v0 random vs human\n")
    assert_refused(command("play", "Nim-v0", "--window"), "without --window")


def test_watch_seats_the_agent():
    flags = "--agent greedy --opponent random --seat 1 --record g.json"
    output("watch", "TicTacToe-v0", *flags.split())
    assert records.load("g.json").players == ["random", "greedy"]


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
        ("evaluate Grid2048-v0 --agent random --csv --json", "only one of"),
        ("tournament TicTacToe-v0 --agent random --plot elo.png", "add --checkpoints"),
        ("tournament TicTacToe-v0 --agent random --checkpoints", "no kept checkpoints"),
        ("export pretrained a.onnx", "--env"),
        ("export pretrained a.onnx --env Othello-v0 --opset 20", "leave out"),
        ("solve Grid2048-v0", "at most 9 cells"),
        ("play Renju-v0 --seats human,human,human", "players=2"),
        ("play Grid2048-v0 --first 2", "one player"),
        ("play Grid2048-v0 --start h8i9", "has chance"),
        ("watch Grid2048-v0 --record g.sgf", "five in a row"),
        ("replay g1.sgf", "g1.sgf: No such file"),
        ("replay h8i9x", "not a file, so it was read as a game: move 3"),
        ("play --start h8i9j10 --option size=9", "j10 is off the board"),
        ("replay missing.psq", "missing.psq: No such file"),
    ],
)
def test_a_mistake_gets_one_line_and_status_2(arguments, words):
    assert_refused(command(*arguments.split()), words)

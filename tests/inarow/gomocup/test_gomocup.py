import contextlib
import copy
import io
import re
import sys
import time
import warnings
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from grid_envs import EngineError, agents
from grid_envs.cli import brain_main
from grid_envs.core.players.agent import RulesAgent
from grid_envs.evaluation import evaluate
from grid_envs.inarow.gomocup.brain import Brain
from tests.driving import fewer_examples, python, quick_or_slow, started

OUR_BRAIN = f'"{sys.executable}" -c "from grid_envs.cli import brain_main; brain_main()"'

MOCK = """
import os, subprocess, sys, time
def say(text): sys.stdout.write(text); sys.stdout.flush()
nap = [sys.executable, "-c", "import time; time.sleep(60)"]
helper = subprocess.Popen(nap, stdout=subprocess.DEVNULL)
open("pids", "w").write(f"{os.getpid()} {helper.pid}")
log = open("log", "wb", buffering=0)
for line in sys.stdin.buffer:
    log.write(line)
    if line.startswith((b"START", b"RECTSTART")): say("MESSAGE hello\\rOK\\r")
    if line.startswith(b"END"): break
    if line.startswith((b"BEGIN", b"TURN", b"DONE")): %s
"""


def mock_brain(on_turn):
    Path("mock brain.py").write_text(MOCK % on_turn)
    return f'gomocup:"{sys.executable}" "mock brain.py"'


def assert_no_process_is_left():
    def alive(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE

    deadline = time.monotonic() + 10
    while any(map(alive, Path("pids").read_text().split())):
        assert time.monotonic() < deadline


def converse(script, agent="greedy"):
    replies = io.StringIO()
    Brain(agent, 0).serve(io.StringIO(script, newline=None), replies)
    assert replies.getvalue().count("\n") == replies.getvalue().count("\r\n")
    return replies.getvalue().splitlines()


def test_the_manager_speaks_the_protocol():
    brain = mock_brain('say("DEBUG x\\r\\n\\r\\n19, 0\\r\\n")')
    env = started("Renju-v0", start={"moves": [21, 42]}, size=(10, 20), opponent=brain)
    env.step(63)
    assert env.moves[-1] == 19
    env.close()
    assert Path("log").read_bytes().decode().split("\r\n") == [
        *("RECTSTART 20,10", "INFO timeout_turn 1000", "INFO timeout_match 0", "INFO rule 4"),
        *("INFO time_left 2147483647", "BOARD", "1,1,2", "2,2,1", "3,3,2", "DONE", "END", ""),
    ]
    assert_no_process_is_left()


@pytest.mark.parametrize(
    ("on_turn", "words"),
    [
        ("time.sleep(60)", "did not answer"),
        ('[say("MESSAGE busy\\n") for _ in iter(int, 1)]', "did not answer"),
        ("sys.exit(3)", "exited with status 3"),
        ('say("0,0\\n")', "A1 is occupied"),
        ('say("15,0\\n")', "off the board"),
        ('say("ERROR no\\n")', "no legal move"),
    ],
)
def test_a_broken_brain_gives_a_named_error_and_leaves_no_process(on_turn, words):
    env = started("Gomoku-v0", start={"moves": [0]})
    with pytest.raises(EngineError, match=words):
        agents.make(mock_brain(on_turn), env, timeout=3).act(env)
    assert_no_process_is_left()


def test_a_brain_may_load_on_its_first_move_and_must_then_keep_to_its_time():
    slow = mock_brain('time.sleep(0.6); say("0,0\\n" if line.startswith(b"BEGIN") else "1,0\\n")')
    env = started("Gomoku-v0", opponent=None)
    with agents.make(slow, env, seconds=0.15) as brain:
        env.step(brain.act(env))
        env.step(100)
        with pytest.raises(EngineError, match=r"did not answer within 0\.3875 s"):
            brain.act(env)


@pytest.mark.skipif(sys.platform == "win32", reason="select takes only sockets there")
def test_a_brain_gets_a_moment_after_its_move_before_the_next_request(monkeypatch):
    monkeypatch.setattr("grid_envs.inarow.gomocup.manager._PAUSE_AFTER_MOVE_SECONDS", 0.5)
    # Like Rapfi, it drops what it is sent just after a move. Here it then gives up.
    hasty = "import select; select.select([0], [], [], 0.05)[0] and sys.exit(3)"
    brain = mock_brain(f'say("0,0\\n" if line.startswith(b"BEGIN") else "1,0\\n"); {hasty}')
    env = started("Gomoku-v0", opponent=None)
    with agents.make(brain, env) as manager:
        env.step(manager.act(env))
        env.step(100)
        assert manager.act(env) == 1


def test_a_copy_of_the_manager_starts_a_brain_of_its_own():
    env = started("Gomoku-v0", opponent=None)
    with agents.make(mock_brain('say("7,7\\n")'), env, seconds=0.5) as manager:
        assert manager.act(env) == 112
        first_brain = Path("pids").read_text()
        with copy.deepcopy(manager) as twin:
            assert (twin.act(env), twin.seconds) == (112, 0.5)
        assert Path("pids").read_text() != first_brain


def test_a_brains_failure_can_forfeit_its_game():
    result = evaluate("Gomoku-v0", mock_brain("sys.exit(3)"), 2, options={"illegal": "end"})
    assert (result["illegal_rate"], result["losses"]) == (1, 2)


def test_a_missing_brain_or_wrong_game_is_refused():
    with pytest.raises(EngineError, match="no program"):
        agents.make("gomocup:echo;touch x", started("Gomoku-v0"))
    with pytest.raises(ValueError, match="five in a row"):
        agents.make(mock_brain("pass"), started("TicTacToe-v0"))


@pytest.mark.parametrize(
    ("rule", "size"),
    quick_or_slow([("renju", 15)], [("freestyle", 20), ("exact", 15), ("renju", 15)]),
)
def test_our_brain_plays_our_manager(rule, size):
    brain, options = f"gomocup:{OUR_BRAIN} --agent greedy", {"rule": rule, "size": size}
    assert evaluate("Gomoku-v0", brain, 4, options=options, opponent="random")["wins"] == 4


def test_the_brain_follows_a_session():
    four = "".join(f"{x},19,1\r\n{2 * x},0,2\r\n" for x in range(4))
    replies = converse(
        f"begin\r\nSTART 99\r\nstart 20\r\nINFO rule 0\r\nINFO folder C:\\x\r\n\r\n"
        f"BOARD\r\n{four}DONE\r\nTAKEBACK 4,19\r\nRESTART\r\nTURN 20,0\r\n"
        "INFO rule 8\r\nBEGIN\r\nSWAP2BOARD\r\nABOUT\r\nEND\r\nABOUT\r\n"
    )
    starts = [
        "ERROR START",
        "ERROR size",
        "OK",
        "4,19",
        "OK",
        "OK",
        "ERROR 20,0",
        "ERROR rule 8",
        "UNKNOWN",
        "name=",
    ]
    assert [reply[: len(start)] for reply, start in zip(replies, starts, strict=True)] == starts


def answer(rule, own):
    stones = "".join(f"{x},{y},1\n{j % 5 * 3},{j // 5 * 2},2\n" for j, (x, y) in enumerate(own))
    return converse(f"START 15\nINFO rule {rule}\nBOARD\n{stones}DONE\n")[1]


def test_the_brain_keeps_to_the_rule():
    gap_in_six = [(x, 7) for x in (0, 1, 2, 4, 5)]
    assert answer(0, gap_in_six) == "3,7"
    four = [(x, 13) for x in range(4)]
    assert [answer(rule, gap_in_six + four) for rule in (1, 4)] == ["4,13", "4,13"]


def test_the_brain_takes_an_overline_in_any_order_but_no_finished_game():
    assert not answer(1, [(x, 7) for x in range(6)]).startswith("ERROR")
    assert "already decided" in answer(1, [(x, 7) for x in range(5)])


@given(
    st.lists(
        st.sampled_from(
            [
                "START 15",
                "TURN ",
                "BOARD",
                "DONE",
                "INFO rule ",
                "INFO time_left ",
                "BEGIN",
                "TAKEBACK ",
                "RECTSTART ",
                "1,2",
                "3,3,1",
                "4",
                ",",
                "\n",
                "\n",
                "\n",
            ]
        )
        | st.text(max_size=4),
        max_size=40,
    )
)
@fewer_examples(4)
def test_no_input_crashes_the_brain(parts):
    assert all(reply.isprintable() for reply in converse("START 15\n" + "".join(parts)))


WATCHED_BRAIN = """
import sys
from numba.core import event
from grid_envs.inarow.gomocup.brain import Brain

class Manager:
    def write(self, reply): print(reply.strip(), len(compiling.buffer)); compiling.buffer.clear()
    def flush(self): pass

with event.install_recorder("numba:compiler_lock") as compiling:  # Also held to load a kernel.
    Brain("search").serve(sys.stdin, Manager())
"""


def test_no_kernel_is_compiled_or_loaded_on_a_moves_clock():
    six = "".join(f"{x},7,1\n{3 * x % 15},{x},2\n" for x in range(6))
    games = [f"INFO rule {rule}\nBEGIN\nTURN 0,14\nRESTART\n" for rule in (4, 0, 1)]
    script = f"START 15\nINFO timeout_turn 20\n{''.join(games)}BOARD\n{six}DONE\n"
    result = python("-c", WATCHED_BRAIN, stdin=script)
    (_, at_start), *later = (line.split() for line in result.stdout.splitlines())
    assert int(at_start) > 0 and [count for _, count in later] == ["0"] * 10, result.stderr


@pytest.mark.parametrize(("agent", "seconds"), [("mcts", 0.12), ("mcts:simulations=50", None)])
def test_mcts_keeps_the_managers_clock_unless_it_has_its_own_budget(agent, seconds):
    brain, replies = Brain(agent, 0), io.StringIO()
    brain.serve(io.StringIO("START 15\nINFO timeout_turn 200\nBEGIN\n"), replies)
    assert re.fullmatch(r"OK\s+\d+,\d+\s+", replies.getvalue())
    assert brain._players["freestyle"]._agent.seconds == seconds


def test_an_agent_is_fitted_to_the_board_that_start_names(monkeypatch):
    def only_renju(_, engine):
        if (engine.game.size, engine.game.rule) != ((15, 15), "renju"):
            raise ValueError("it was trained for another game")

    monkeypatch.setattr(RulesAgent, "check", only_renju)
    replies = converse("START 20\nSTART 15\nBEGIN\nINFO rule 4\nBEGIN\n")
    refusal = "ERROR it was trained for another game"
    assert replies[:3] == [refusal, "OK", refusal] and re.fullmatch(r"\d+,\d+", replies[3])


REFUSED_SIZES = [("START 4", False), ("START 27", False), ("RECTSTART 5,2", False)]


@pytest.mark.parametrize(
    ("start", "is_accepted"),
    quick_or_slow(
        [*REFUSED_SIZES, ("RECTSTART 5,3", True)],
        [*REFUSED_SIZES, ("RECTSTART 5,3", True), ("START 5", True), ("START 26", True)],
    ),
)
def test_the_board_sizes_are_as_documented(start, is_accepted):
    assert (converse(start) == ["OK"]) == is_accepted


@pytest.mark.parametrize(
    ("flags", "file", "chosen"),
    [(["--agent", "flag"], True, "flag"), ([], True, "file"), ([], False, "variable")],
)
def test_a_brain_without_arguments_finds_its_agent(flags, file, chosen, monkeypatch, capsys):
    monkeypatch.setenv("GRID_ENVS_AGENT", "variable")
    monkeypatch.setattr(sys, "argv", [str(Path("pbrain-mine.exe").resolve()), *flags])
    if file:
        Path("pbrain-mine.agent").write_text("file --trust\r\n", "utf-16")
    with warnings.catch_warnings(), pytest.raises(SystemExit):
        brain_main()
    assert f"unknown agent '{chosen}'" in capsys.readouterr().err

"""From a script's flags to its run: the folder, what is refused, and the commands to paste."""

import ast
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from grid_envs import runs
from grid_envs.runs.scripts.flags import command_line
from tests.runs.from_flags import sending, start, train

ECHO = "import sys; print(sys.argv[1:])"


def test_weighted_rewards_are_stored_and_kept():
    train(start("--steps", 10, "--option", "reward={score:0.01,loss:-10}"))
    stored = json.loads(Path("runs/same/run.json").read_text())["env_options"]
    assert stored == {"reward": {"score": 0.01, "loss": -10}}
    train(start("--resume", "--option", 'reward={"loss": -10, "score": 0.01}'))
    with pytest.raises(ValueError, match="can't resume with reward"):
        start("--resume", "--option", "reward={score:0.01,loss:-9}")


@pytest.mark.parametrize("options", [{"reward": len}, {"reward": {len: 1}}, {"shaping": len}])
def test_a_function_is_refused_before_a_folder_is_made(options):
    with pytest.raises(TypeError, match=f"{min(options)} can't hold the function len"):
        start(options=options)
    assert not Path("runs").exists()


def test_a_script_may_gain_a_setting_but_resumes_no_other_scripts_run():
    train(start("--steps", 10, method="td"))
    for settings in ({}, {"policy": "mlp"}):
        with pytest.raises(ValueError, match="another script"):
            start("--resume", **settings)
    assert start("--resume", method="td", late=0.5).info.settings == {"method": "td", "late": 0.5}


def test_trainings_at_the_same_time_get_a_folder_each():
    first = start()
    second = start()
    assert (first.path.name, second.path.name) == ("same", "same-2")
    with pytest.raises(FileExistsError, match="already holds a run"):
        start("--out", "runs/same")
    with first.training("win rate", lambda: None), pytest.raises(FileExistsError, match="in use"):
        start("--resume")


@pytest.mark.parametrize("opponent", ["None", "gomocup:engine"])
def test_a_run_names_no_program_to_start(opponent):
    with pytest.raises(ValueError, match="must be a built-in one"):
        start("--option", f"opponent={opponent}", family=runs.IN_A_ROW, env="TicTacToe-v0")


def test_a_script_resumes_no_run_of_one_with_another_name():
    train(start("--steps", 10))
    with pytest.raises(ValueError, match="another script than other"):
        start("--resume", "--out", "runs/same", name="other")


def test_a_script_that_fails_before_it_trains_leaves_its_folder_free():
    failed = start("--out", "run")
    train(start("--out", "run", "--steps", 10))
    assert runs.read_run(failed.path).steps == 10


def test_the_help_gives_the_scripts_own_defaults():
    parser = runs.argument_parser(None, name="100%", env="Grid2048-v0", minutes=2, episodes=77)
    parser.set_defaults(keep=33, device="cuda:1")
    shown = " ".join(parser.format_help().split())
    assert all(f"(default: {each})" in shown for each in (77, 33, "cuda:1", "runs/100%", 2))
    assert "1,000" not in shown


def as_typed(line):
    """The arguments that a program gets when the line is pasted into the system's shell."""
    echo = f"{command_line(sys.executable, '-c', ECHO)} {line.strip()}"
    return ast.literal_eval(subprocess.check_output(echo, shell=True, text=True))


@pytest.mark.parametrize("folder", ["it's here/run `1`", "-x", "random"])
def test_printed_commands_can_be_pasted(folder, capsys):
    run = start("--steps", 100, f"--out={folder}")
    with pytest.raises(KeyboardInterrupt):
        train(run, at_step={10: sending(signal.SIGINT)})
    flags = as_typed(capsys.readouterr().err.partition("add:")[2])
    assert start(*flags).path == run.path
    program, command, path = as_typed(run.command("watch"))
    assert (program, command, Path(path)) == ("grid-envs", "watch", run.path) and os.sep in path

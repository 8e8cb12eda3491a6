import errno
import faulthandler
import json
import math
import os
import signal
import sys
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from grid_envs import runs
from grid_envs.runs import curve, stopping
from grid_envs.runs.storage import checkpoints
from grid_envs.version import __version__
from tests.driving import python, unix_only
from tests.runs import scripted
from tests.runs.from_flags import sending, start, train
from tests.runs.scripted import scripted_curve

DISK_FULL = OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture(autouse=True)
def _no_waits_or_pictures(monkeypatch):
    monkeypatch.setattr(checkpoints, "RETRY_SECONDS", (0, 0))
    monkeypatch.setattr(curve, "save_picture", mock.Mock())


@pytest.mark.parametrize(
    "names",
    [
        "SIGTERM SIGTERM SIGTERM",
        "SIGINT SIGINT",
        "SIGINT SIGTERM",
        "SIGTERM SIGINT",
        "SIGHUP SIGHUP",
        "SIGUSR1 SIGTERM",
        "SIGUSR2",
        "SIGXCPU",
        "SIGBREAK",
    ],
)
def test_signals_before_and_during_the_save_lose_nothing(names, request):
    numbers = [getattr(signal, name, None) for name in names.split()]
    if None in numbers:
        pytest.skip("another system's signal")
    for number in {*numbers} - {signal.SIGINT}:  # Under `nohup`, SIGHUP begins as ignored.
        request.addfinalizer(partial(signal.signal, number, signal.signal(number, signal.SIG_DFL)))
    handlers = list(map(signal.getsignal, numbers))
    with pytest.raises(KeyboardInterrupt):
        train(start("--steps", 100), sending(*numbers), {30: sending(*numbers)})
    info = runs.read_run("runs/same")
    assert (info.steps, info.left) == (40, {"steps": 60, "share": 0.6})
    assert list(map(signal.getsignal, numbers)) == handlers
    train(start("--resume"))
    assert runs.read_run("runs/same").steps == 100


def test_a_later_ctrl_c_quits_at_once_but_a_later_sigterm_does_not(monkeypatch):
    monkeypatch.setattr(stopping, "ECHO_SECONDS", 0)
    for number, saved_steps in ((signal.SIGINT, 0), (signal.SIGTERM, 40)):
        with pytest.raises(KeyboardInterrupt):
            train(start("--steps", 100, "--out", number), at_step={30: sending(number, number)})
        assert runs.read_run(str(number)).steps == saved_steps


@unix_only
def test_a_hangup_that_nohup_ignores_stops_nothing():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        train(start("--steps", 100), at_step={30: sending(signal.SIGHUP)})
    finally:
        signal.signal(signal.SIGHUP, before)
    assert runs.read_run("runs/same").steps == 100


def test_training_outlives_the_reader_of_its_progress(monkeypatch):
    def close_the_pipe():
        monkeypatch.setattr(sys, "stderr", mock.Mock(**{"write.side_effect": BrokenPipeError}))

    train(start("--steps", 100), at_step={30: close_the_pipe})
    assert runs.read_run("runs/same").steps == 100


@pytest.mark.parametrize("error", [DISK_FULL, RuntimeError("write failed"), MemoryError()])
def test_a_failed_checkpoint_is_reported_and_training_goes_on(error, monkeypatch, capsys):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    stored = []
    peek = {20: lambda: stored.append(runs.read_run("runs/same").steps)}
    train(start("--steps", 40), [None, None, error, None, error, None], peek)
    assert stored == [10]  # The file never claims steps that the model lacks.
    assert runs.read_run("runs/same").steps == 40
    warnings = capsys.readouterr().err
    assert "a checkpoint failed" in warnings and "will be tried again" in warnings


def test_a_last_save_that_keeps_failing_is_an_error():
    with pytest.raises(OSError, match=r"keeps its last checkpoint.*No space left"):
        train(start("--steps", 40), DISK_FULL)
    assert runs.read_run("runs/same").steps == 0


def test_a_failed_picture_or_evaluation_file_costs_nothing_else(capsys):
    curve.save_picture.side_effect = DISK_FULL
    run = start("--steps", 40)
    assert train(run) == 1
    with mock.patch.object(os, "fsync", side_effect=DISK_FULL):
        run.finish({"episodes": 1})
    assert runs.read_run("runs/same").steps == 40
    assert capsys.readouterr().err.count("was not saved") == 2


def test_resuming_after_an_interrupted_evaluation_only_evaluates():
    train(start("--steps", 40))
    before = Path("runs/same/run.json").read_bytes()
    assert train(start("--resume")) == 0
    assert Path("runs/same/run.json").read_bytes() == before
    train(start("--resume", "--steps", 20))
    assert runs.read_run("runs/same").steps == 60
    start("--resume").finish({"episodes": 1})
    assert start("--resume").info.left == {"seconds": 60, "share": 1}


def test_a_curve_that_is_not_finite_leaves_the_folder_readable():
    train(start("--steps", 40), result=math.nan)
    assert runs.read_run("runs/same").curve == []


def test_losses_reach_the_progress_line_and_the_folder_and_survive_resuming(capsys):
    for flags in (["--steps", 20], ["--resume", "--steps", 10]):
        run = start(*flags)
        steps = run.info.steps
        with run.training("mean score", lambda: None) as go_on:
            while go_on(steps):
                steps += 10
                run.log_losses(policy=np.float32(steps), value=math.nan if steps == 20 else 0.5)
    assert runs.read_run("runs/same").losses == [
        {"steps": 10, "policy": 10, "value": 0.5},
        {"steps": 20, "policy": 20},
        {"steps": 30, "policy": 30, "value": 0.5},
    ]
    assert "100%  30 steps, policy loss 30, value loss 0.5" in capsys.readouterr().err


def test_only_a_run_with_no_evaluations_stores_its_training_games():
    train(start("--steps", 20))
    assert runs.read_run("runs/same").curve == [[10, 7], [20, 7]]

    run = start("--steps", 20, "--out", "evaluated")
    player = runs.Player(lambda: 1, lambda _: None)
    with scripted_curve(), run.training("mean score", player=player) as go_on:
        run.results.append(7)
        go_on(20)
    assert "curve" not in json.loads(Path("evaluated/run.json").read_text())


def test_a_run_with_tensorboard_needs_no_torch():
    program = """if True:
        import sys
        sys.modules["torch"] = None
        from grid_envs import runs
        parser = runs.argument_parser(None, name="plain", env="Grid2048-v0", minutes=1)
        args = parser.parse_args(["--steps", "10", "--tensorboard"])
        run = runs.Run.start(args, runs.GAME_2048, lambda _: {})
        with run.training("mean score", lambda: None) as go_on:
            run.results += [2, 5]
            run.log_losses(policy=1, value=4)
            run.log_losses(policy=2)
            go_on(10)
        run.evaluation_settings()
    """
    result = python("-c", program)
    assert result.returncode == 0, result.stderr
    log = EventAccumulator("runs/plain/tensorboard").Reload()
    for name, mean in {"mean_score": 3.5, "train/policy_loss": 1.5, "train/value_loss": 4}.items():
        assert [(point.step, point.value) for point in log.Scalars(name)] == [(10, mean)]
    assert Path("runs/plain/curve.png").read_bytes().startswith(b"\x89PNG")


def test_the_family_limits_the_final_evaluation():
    assert start().evaluation_settings()["episodes"] == 1000
    large = start("--option", "size=5").evaluation_settings()
    assert (large["episodes"], large["max_steps"]) == (100, 10_000)
    assert start("--option", "size=5", "--episodes", 3).evaluation_settings()["episodes"] == 3


def test_numpy_values_and_tuples_are_stored_plainly():
    train(start("--steps", 10, options={"size": (np.int64(2), 3), "undo": np.True_}))
    assert runs.read_run("runs/same").env_options == {"size": [2, 3], "undo": True}


def test_an_evaluation_lasts_until_a_changed_model_is_saved():
    run = start("--steps", 10)
    train(run)
    run.finish({"mean_score": np.float32(5), "scores": np.arange(2)})
    with pytest.raises(ZeroDivisionError):
        train(start("--resume", "--steps", 50), at_step={10: lambda: 1 / 0})
    assert runs.read_run("runs/same").evaluation == {"mean_score": 5, "scores": [0, 1]}
    train(start("--resume"))
    assert runs.read_run("runs/same").evaluation is None


def test_a_run_that_fell_behind_its_folder_writes_nothing(capsys):
    first = start("--steps", 10)
    train(first)
    late = start("--resume", "--steps", 10)
    train(start("--resume", "--steps", 30))
    before = Path("runs/same/run.json").read_bytes()
    first.finish({"mean_score": 1})
    assert "the evaluation was not saved" in capsys.readouterr().err
    with pytest.raises(FileExistsError, match="another training has written"):
        train(late)
    assert Path("runs/same/run.json").read_bytes() == before


def test_an_unfit_model_ends_the_training_at_once(monkeypatch):
    monkeypatch.setattr(checkpoints, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(ValueError, match="diverged"):
        train(start("--steps", 100), [None, None, ValueError("diverged")])
    assert runs.read_run("runs/same").steps == 10


def test_numpy_steps_and_any_setting_are_stored():
    settings = {"rate": np.float32(0.5), "layers": (8, 8), "openings": Path("openings.txt")}
    run = start("--steps", 10, **settings)
    with run.training("mean score", lambda: None) as go_on:
        go_on(np.int32(4))
    assert start("--resume", **settings).info.left == {"steps": 6, "share": 0.6}


def test_resumed_parts_of_different_runs_get_different_seeds():
    for seed, steps in ((0, 20), (10, 10)):
        train(start("--steps", steps, "--seed", seed, "--out", seed))
    assert abs(start("--resume", "--out", 0).seed - start("--resume", "--out", 10).seed) > 10_000


@unix_only
@pytest.mark.parametrize("name", ["SIGUSR2", "SIGTERM"])
def test_a_handler_that_c_code_has_set_is_there_afterwards(name):
    number = getattr(signal, name)
    before = signal.signal(number, lambda *_: None) if name == "SIGTERM" else signal.SIG_DFL
    with Path("stacks").open("w") as file:
        faulthandler.register(number, file)
        try:
            train(start("--steps", 30), at_step={10: sending(*{number} - {signal.SIGTERM})})
            dumped = Path("stacks").stat().st_size
            signal.raise_signal(number)
        finally:
            faulthandler.unregister(number)
            signal.signal(number, before)
    assert Path("stacks").stat().st_size > dumped and runs.read_run("runs/same").steps == 30


def test_a_run_notes_the_version_of_the_code_and_not_of_the_installed_metadata(monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda library: "0.0")
    with scripted_curve():
        scripted.train("run", [0, 1], 1)
    versions = runs.read_run("run").versions
    assert (versions["grid-envs"], versions["numpy"]) == (__version__, "0.0")

"""`--set`: what it takes, what `--help` says of it, and what a resumed run keeps."""

import json
from pathlib import Path

import pytest

from grid_envs import runs
from tests.runs.from_flags import train

DEFAULTS = {
    "n_envs": 8,
    "rate": 0.5,
    "gamma": 0.9,
    "net_arch": (64, 64),
    "blunders": [0, 0.5],
    "pool": {"self": 1},
    "activation": "relu",
    "symmetric": True,
    "opening": None,
}


def defaults_for(env_id, settings, options):
    rate = 0.1 if settings["net"] == "large" else 0.5
    return DEFAULTS | {"n_envs": len(env_id) + options.get("max_stall", 0), "rate": rate}


def start(flags="", hyperparameters=DEFAULTS):
    parser = runs.argument_parser(
        None,
        name="x",
        env="Grid2048-v0",
        minutes=1,
        hyperparameters=hyperparameters,
        fixed=["net_arch"],
    )
    parser.add_setting("--net", "small", choices=["small", "large"])
    return runs.Run.start(parser.parse_args(flags.split()), None, lambda _: {})


@pytest.mark.parametrize(
    ("key", "text", "value"),
    [
        ("n_envs", "1e3", 1000),
        ("rate", "1", 1.0),
        ("rate", "1e-3", 0.001),
        ("net_arch", "32,16", [32, 16]),
        ("net_arch", "32", [32]),
        ("blunders", "[0.25]", [0.25]),
        ("pool", "{greedy:2}", {"greedy": 2}),
        ("activation", "tanh", "tanh"),
        ("symmetric", "false", False),
        ("opening", "2", 2),
        ("opening", "none", None),
    ],
)
def test_a_value_gets_the_type_of_its_default(key, text, value):
    values = start(f"--set {key}={text}").hyperparameters
    assert values == DEFAULTS | {"net_arch": [64, 64], key: value}
    assert type(values[key]) is type(value)


@pytest.mark.parametrize(
    ("pair", "words"),
    [
        ("n_env=4", "unknown hyperparameter. Choose from n_envs, rate, gamma"),
        ("n_envs", "expected key=value"),
        ("n_envs=2.5", "whole number"),
        ("n_envs=0", "from 1 up"),
        ("n_envs=true", "must be a number"),
        ("rate=fast", "must be a number"),
        ("rate=-1", "from 0 up"),
        ("rate=1e999", "must be a number"),
        ("gamma=99", "from 0 to 1"),
        ("net_arch=64,0.5", "from 1 up"),
        ("pool=3", "pool"),
        ("activation=3", "such as relu"),
        ("symmetric=1", "True or False"),
        ("opening=some", "must be a number"),
        ("net=huge", "invalid choice"),
    ],
)
def test_a_bad_key_or_value_is_refused_before_a_folder_is_taken(pair, words):
    with pytest.raises((TypeError, ValueError), match=words):
        start(f"--set {pair}")
    assert not Path("runs").exists()


def test_a_learning_rate_below_its_final_value_needs_that_one_too():
    rates = {"learning_rate": 1.0, "final_learning_rate": 0.2}
    with pytest.raises(ValueError, match=r"would rise to the final_learning_rate of 0\.2"):
        start("--set learning_rate=0.1", rates)
    run = start("--set learning_rate=0.1 --set final_learning_rate=0.2", rates)
    assert run.hyperparameters == {"learning_rate": 0.1, "final_learning_rate": 0.2}


def test_a_script_with_no_hyperparameters_says_so():
    with pytest.raises(ValueError, match="declares no hyperparameters"):
        start("--set rate=1", None)


@pytest.mark.parametrize("choice", ["--net large", "--set net=large"])
def test_the_defaults_follow_the_id_settings_and_options_in_the_help_too(choice, capsys):
    run = start(f"--env Othello-v0 {choice} --option max_stall=5", defaults_for)
    assert (run.hyperparameters["n_envs"], run.hyperparameters["rate"]) == (15, 0.1)
    assert run.info.settings == {"net": "large"}
    with pytest.raises(SystemExit, match="0"):
        start(f"--help --env Othello-v0 {choice} --option max_stall=5", defaults_for)
    shown = capsys.readouterr().out
    assert "for Othello-v0 --net large:\n  n_envs=15\n  rate=0.1\n" in shown

    pairs = [line.strip() for line in shown.rpartition("large:\n")[2].splitlines() if "=" in line]
    pasted = start(" ".join(f"--set {pair}" for pair in pairs))
    assert pasted.hyperparameters == run.hyperparameters


def test_a_resumed_run_keeps_its_values_and_records_a_change():
    train(start("--steps 10 --set rate=0.25"))
    edited_script = DEFAULTS | {"n_envs": 99, "new": 1}
    kept = start("--resume --steps 10", edited_script)
    assert [kept.hyperparameters[key] for key in ("rate", "n_envs", "new")] == [0.25, 8, 1]
    train(kept)
    assert runs.read_run("runs/x").stages == []

    train(start("--resume --steps 10 --set rate=0.75 --set net_arch=64,64"))
    stages = [(stage["steps"], stage["recipe"]) for stage in runs.read_run("runs/x").stages]
    assert stages == [(0, {"rate": 0.25}), (20, {"rate": 0.75})]
    assert start("--resume").hyperparameters["rate"] == 0.75
    with pytest.raises(ValueError, match=r"can't resume with net_arch \[8\]"):
        start("--resume --set net_arch=8")


def test_a_run_with_no_recipe_keeps_its_learners_values_of_the_same_names():
    train(start("--steps 10"))
    file = Path("runs/x/run.json")
    content = json.loads(file.read_text())
    del content["recipe"]
    file.write_text(json.dumps(content | {"hyperparameters": {"n_envs": 3, "rate": [0.9, 0]}}))
    values = start("--resume").hyperparameters
    assert (values["n_envs"], values["rate"]) == (3, DEFAULTS["rate"])


def test_runs_with_other_values_are_compared_as_other_groups():
    for name, flags in {"a": "", "b": "--seed 1", "c": "--set rate=1"}.items():
        run = start(f"--steps 10 --out {name} {flags}")
        train(run)
        run.finish({"mean_score": 1})
    groups = runs.compare(["a", "b", "c"])["groups"]
    assert [(group["runs"], group["differences"]) for group in groups] == [
        (["a", "b"], {"rate": 0.5}),
        (["c"], {"rate": 1}),
    ]

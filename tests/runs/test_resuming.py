"""The one rule for resuming, and what a stored run may and may not make us open."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest

import grid_envs
from grid_envs import OVER, Game, runs
from grid_envs.runs import curve
from grid_envs.runs.storage import stored_options
from grid_envs.runs.storage.folder import write_run


@pytest.fixture(autouse=True)
def _no_pictures(monkeypatch):
    monkeypatch.setattr(curve, "save_picture", lambda *_: None)


def opened(env_id="TicTacToe-v0", options=None, **keywords):
    return runs.Run("run", env_id, options, resume=True, **keywords)


def trained(run):
    run.set_budget(run.info.steps + 10)
    with run.training("score") as go_on:
        go_on(run.info.steps + 10)
    return runs.read_run("run", trust=True)


def register(prize=1, default_goal=3):
    @dataclasses.dataclass(frozen=True)
    class Climb(Game):
        players = 1
        goal: int = default_goal
        level: str = "flat"

        def __post_init__(self):
            if self.level != "flat":
                Path("was read").write_text(Path(self.level).read_text())

        def start(self):
            return np.zeros(1, np.int8)

        def action_count(self):
            return 1

        def legal(self, board, seat, mask):
            mask[:] = True

        def play(self, board, seat, action, rewards):
            board[0] += 1
            rewards[0] = prize
            return OVER if board[0] >= self.goal else 0

    grid_envs.register("Climb-v0", Climb)


def test_a_setting_left_out_is_kept_and_a_changed_one_is_recorded_or_refused():
    def resumed(**given):
        run = opened()
        values = run.settle(given, {"rate": 1, "games": 8, "width": 4}, fixed=["width"])
        trained(run)
        return values

    assert resumed(rate=2, width=5) == resumed() == {"rate": 2, "games": 8, "width": 5}
    assert resumed(games=9) == resumed(games=9) == {"rate": 2, "games": 9, "width": 5}
    resumed(games=8, rate=3)
    with pytest.raises(ValueError, match="can't resume with width 4: the run has 5"):
        resumed(width=4)
    assert [(stage["steps"], stage["settings"]) for stage in runs.read_run("run").stages] == [
        (0, {"games": 8, "rate": 2}),
        (20, {"games": 9}),
        (40, {"games": 8, "rate": 3}),
    ]


def test_a_run_with_no_budget_says_so():
    with pytest.raises(ValueError, match="set_budget"), opened().training("score"):
        pass


def test_the_seed_and_the_tracking_are_kept_when_left_out():
    run = opened(seed=5)
    run.track(evaluate_every=7, keep=2)
    trained(run)
    again = opened()
    again.track(keep=3)
    assert (again.info.seed, again.info.tracking) == (5, {"evaluate_every": 7, "keep": 3})
    with pytest.raises(ValueError, match="seed 0: the run has 5"):
        opened(seed=0)


def test_an_edited_default_or_rule_is_refused_unless_it_is_allowed():
    register()
    assert trained(opened("Climb-v0")).rules["values"] == {"goal": 3, "level": "flat"}
    register(default_goal=4)
    with pytest.raises(ValueError, match="with goal 4: the run has 3"):
        opened("Climb-v0")
    as_it_was = opened("Climb-v0", {"goal": 3})
    assert not as_it_was.rules_changed and trained(as_it_was).env_options == {"goal": 3}

    register(prize=2)
    for allowed in ((), ["goal"]):
        with pytest.raises(ValueError, match="other rules"):
            opened("Climb-v0", may_differ=allowed)
    edited = opened("Climb-v0", may_differ="rules")
    first, then = trained(edited).stages
    assert edited.rules_changed and then["steps"] == 20 and first["game"] != then["game"]
    assert not opened("Climb-v0").rules_changed


@pytest.mark.parametrize(("name", "value"), [("size", 4), ("illegal_reward", -3.0)])
def test_an_option_that_was_once_allowed_to_differ_is_checked_again(name, value):
    trained(opened())
    info = trained(opened(options={name: value}, may_differ=[name]))
    assert info.env_options == {name: value} and [*info.stages[1]["game"]] == [name]
    with pytest.raises(ValueError, match=name):
        opened()
    with pytest.raises(ValueError, match="may_differ must be one of"):
        opened(may_differ=["sise"])


def test_a_script_allows_a_difference_by_its_flag():
    def start(*flags):
        parser = runs.argument_parser(None, name="x", env="TicTacToe-v0", minutes=1)
        return runs.Run.start(parser.parse_args(["--out", "run", *flags]), None, lambda _: {})

    trained(start())
    with pytest.raises(ValueError, match="--may-differ size"):
        start("--resume", "--option", "size=4")
    trained(start("--resume", "--option", "size=4", "--may-differ", "rules"))
    assert start("--resume").game.size == (4, 4)


def test_a_run_file_past_the_limit_of_other_text_is_read_again():
    info = trained(opened(settings={"note": "x" * (17 << 20)}))
    assert info.steps == 10


def test_what_could_not_be_read_again_is_not_written(monkeypatch):
    monkeypatch.setattr(stored_options, "MAX_OPTIONS_BYTES", 1000)
    with pytest.raises(ValueError, match="fewer starts"):
        opened(options={"starts": [{"moves": [4]}] * 100})
    with pytest.raises(ValueError, match="steps must be"):
        write_run(Path("run"), runs.RunInfo("TicTacToe-v0", {}, 0, steps=-1))
    assert not Path("run").exists()


def test_a_file_of_starts_is_stored_as_its_starts():
    Path("starts.txt").write_text("b2\n")
    assert trained(opened(options={"starts": Path("starts.txt")})).env_options == {
        "starts": [{"moves": [4]}]
    }


@pytest.mark.parametrize(
    ("env_id", "entry"),
    [
        ("TicTacToe-v0", {"env_options": {"starts": "secret"}}),
        ("TicTacToe-v0", {"env_options": {"opponent": "secret"}}),
        ("TicTacToe-v0", {"env_options": {"opponent": "mcts: model =secret"}}),
        ("TicTacToe-v0", {"env_options": {"opponent": ["mcts:statistics=secret"]}}),
        ("Climb-v0", {"env_options": {"level": "secret"}}),
        (
            "Climb-v0",
            {"rules": {"values": {"level": "secret"}, "observation": "", "fingerprint": ""}},
        ),
    ],
)
def test_a_run_file_has_no_other_file_read(env_id, entry):
    register()
    Path("secret").write_text("MARKER")
    Path("run").mkdir()
    content = {"format": 1, "env_id": env_id, "env_options": {}, "seed": 0, "steps": 1} | entry
    Path("run/run.json").write_text(json.dumps(content))
    for attempt in (lambda: runs.read_run("run"), lambda: opened(env_id)):
        with pytest.raises(ValueError, match="trust") as refusal:
            attempt()
        assert "MARKER" not in str(refusal.value) and not Path("was read").exists()


def test_a_file_that_the_caller_names_too_needs_no_trust():
    register()
    Path("mine").touch()
    for _ in range(2):
        info = trained(opened("Climb-v0", {"level": "mine"}))
    assert info.steps == 20

"""Stopping, saving and resuming. The ONNX file and the picture are faked, since they are slow."""

import itertools
import os
import shutil
import signal
import threading
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import torch
from torch import nn

import grid_envs
from grid_envs import runs
from grid_envs.agents import MCTS
from grid_envs.alphazero import AlphaZero
from grid_envs.alphazero.learner import _affordable_opponent
from grid_envs.alphazero.positions_file import read_positions
from grid_envs.core.provenance.training_setup import Discount, Provenance
from grid_envs.runs import stopping
from tests.alphazero.nets import Centred, Net, assert_same_answers, weights
from tests.driving import ROOT, unix_only
from tests.games import samples

GAME = "TicTacToe-v0"
TINY = {"games": 8, "simulations": 2, "batch_size": 16}
ROUND = 32


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    file = mock.Mock(write=lambda folder: (folder / "network.onnx").write_bytes(b"graph"))
    monkeypatch.setattr("grid_envs.alphazero.learner.NetworkFile", lambda *_: file)
    monkeypatch.setattr("grid_envs.runs.curve.save_picture", lambda *_: None)
    monkeypatch.setattr("grid_envs.alphazero.learner.CURVE_SIMULATIONS", 1)
    monkeypatch.setattr("grid_envs.alphazero.random_games._MOST_POSITIONS", 64)


def train(learner, rounds, **arguments):
    arguments = {"opponent": "random", "evaluate_every": 10**6} | arguments
    return learner.learn(rounds * ROUND, run="run", resume=True, **arguments)


def files():
    return {path: path.read_bytes() for path in Path("run").rglob("[a-z]*.*")}


def test_short_resumed_parts_learn_and_finish_each_others_games():
    before = weights(AlphaZero(GAME, opening=0, **TINY))
    for rounds in (1, 2, 3):
        with mock.patch.object(runs.Run, "log") as log:
            after = weights(train(AlphaZero(GAME, opening=0, **TINY), rounds))
        assert not after.equal(before)
        has_ended_games = "moves_a_game" in [call.args[0] for call in log.call_args_list]
        assert has_ended_games == (rounds > 1)  # No game ends in four moves.
        before = after


@pytest.mark.parametrize(
    ("env_id", "options"),
    [(GAME, {}), ("Grid2048-v0", {"size": 2}), ("Othello-v0", {"size": 4}), ("Pig-v0", {})],
)
def test_a_resumed_learner_has_the_stored_positions(env_id, options, monkeypatch):
    monkeypatch.setattr("grid_envs.runs.periodic_evaluation.Tracker.add_point", lambda *_: None)
    first, second = (train(AlphaZero(env_id, options=options, **TINY), 3) for _ in range(2))
    assert len(first._experience.positions) == 3 * ROUND
    for name, stored in first._experience._asdict().items():
        loaded = getattr(second._experience, name)
        if name in ("positions", "games"):
            for read in (first._dynamics.observe, first._dynamics.masks):
                np.testing.assert_array_equal(read(loaded), read(stored))
        else:
            np.testing.assert_array_equal(loaded, stored)


def test_a_setting_that_is_left_out_is_kept_and_a_changed_one_is_recorded():
    train(AlphaZero(GAME, seed=3, discount=0.9, **TINY), 1, keep=2)
    learner = train(AlphaZero(GAME, games=16), 3, opponent=None)
    assert (learner.seed, learner.settings.simulations, learner.settings.games) == (3, 2, 16)
    assert Provenance.marked_on(learner.network).discount == Discount(0.9, per="move")
    info = runs.read_run("run")
    stages = [(stage["steps"], stage["settings"]) for stage in info.stages]
    assert stages == [(0, {"games": 8}), (ROUND, {"games": 16})]
    assert "random" in info.measure and len(list(Path("run/checkpoints").iterdir())) == 2


def test_a_resumed_default_network_keeps_its_sizes_and_refuses_others():
    train(AlphaZero(GAME, sizes={"width": 8}, **TINY), 1)
    assert train(AlphaZero(GAME), 2).network.settings["width"] == 8
    with pytest.raises(ValueError, match="network of width 16"):
        train(AlphaZero(GAME, sizes={"width": 16}), 3)


def test_positions_from_before_forks_are_resumed():
    train(AlphaZero(GAME, Net(27, 9), **TINY), 1)
    with np.load("run/positions.npz") as arrays:
        content = {name: arrays[name] for name in arrays if name != "latest_forked"}
    np.savez("run/positions.npz", **content | {"format": 1})
    experience = read_positions(Path("run"), AlphaZero(GAME)._dynamics.rulebook)
    assert experience.seen == ROUND and experience.latest_forked.shape == (4, 8)
    assert not experience.latest_forked.any()


def test_other_layers_are_refused_and_change_nothing():
    class Doubling(Net):
        def forward(self, observations):
            return super().forward(2 * observations)

    train(AlphaZero(GAME, Net(27, 9), **TINY), 1)
    saved = files()
    for network in (Net(27, 9, activation=nn.LeakyReLU), Doubling(27, 9), Net(27, 9, 8), None):
        learner = AlphaZero(GAME, network, **TINY)
        before = weights(learner)
        with pytest.raises(ValueError, match="another network"):
            train(learner, 2)
        assert weights(learner).equal(before) and files() == saved


def test_what_a_network_holds_outside_its_state_dict_is_resumed():
    class Loose(Centred):
        def __init__(self):
            super().__init__(27, 9)
            self.signs = torch.randn(3, 3, 3).sign()
            self.register_buffer("shift", torch.randn(3, 3, 3), persistent=False)

        def forward(self, observations):
            self.last = super().forward(observations * self.signs + self.shift)[0]
            return super().forward(observations * self.signs + self.shift)

    first, second = (train(AlphaZero(GAME, Loose(), **TINY), 1) for _ in range(2))
    assert second.network.mean == first.network.mean != 0
    assert_same_answers(first.network, second.network)


def test_a_compiled_network_resumes_a_plain_ones_run():
    first = train(AlphaZero(GAME, Net(27, 9), **TINY), 1)
    compiled = torch.compile(Net(27, 9), backend="eager")
    assert weights(train(AlphaZero(GAME, compiled, **TINY), 1)).equal(weights(first))


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[content.index(np.float32(0.125).tobytes() * 8)] ^= 1
    path.write_bytes(content)


def drop_the_optimizer(path):
    torch.save({key: each for key, each in torch.load(path).items() if key != "optimizer"}, path)


def spoil_a_board(path):
    with np.load(path) as arrays:
        content = dict(arrays)
    content["boards"][0] = 100
    np.savez(path, **content)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("learner.pt", flip_a_bit),
        ("learner.pt", drop_the_optimizer),
        ("learner.pt", Path.unlink),
        ("positions.npz", lambda path: os.truncate(path, 999)),
        ("positions.npz", spoil_a_board),
    ],
)
def test_a_damaged_file_is_refused(name, damage):
    def learner():
        network = Net(27, 9)
        network.register_buffer("marker", torch.full((8,), 0.125))
        return AlphaZero(GAME, network, **TINY)

    train(learner(), 1)
    damage(Path("run", name))
    with pytest.raises((ValueError, FileNotFoundError), match=name):
        train(learner(), 2)


def test_a_run_goes_on_without_its_positions():
    train(AlphaZero(GAME, Net(27, 9), **TINY), 1)
    Path("run/positions.npz").unlink()
    assert train(AlphaZero(GAME, Net(27, 9), **TINY), 2)._experience.seen == ROUND


def test_a_save_that_failed_can_be_repeated(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    learner = AlphaZero(GAME, Net(27, 9), **TINY)
    full = mock.patch("grid_envs.alphazero.learner.write_positions", side_effect=OSError("full"))
    for rounds in (1, 3):
        with full, pytest.raises(OSError, match="full"):
            train(learner, rounds)
        train(learner, rounds + 1)
        assert runs.read_run("run").steps == learner._experience.seen == (rounds + 1) * ROUND


def test_other_rules_are_refused_or_drop_the_positions(monkeypatch):
    monkeypatch.setattr("grid_envs.runs.periodic_evaluation.Tracker.add_point", lambda *_: None)
    grid_envs.register("Changing-v0", samples.Pig, goal=8)
    old = train(AlphaZero("Changing-v0", **TINY), 1)
    grid_envs.register("Changing-v0", samples.Pig)
    with pytest.raises(ValueError, match="goal"):
        train(AlphaZero("Changing-v0"), 2)
    with pytest.raises(ValueError, match="made for other rules"):
        train(old, 2, may_differ=["rules"])
    assert train(AlphaZero("Changing-v0"), 2, may_differ=["rules"])._experience.seen == ROUND


class Tripping(Net):
    """Once `trip` is set, it is called for each batch of self-play."""

    trip = None

    def forward(self, observations):
        if threading.current_thread() is not threading.main_thread() and not self.training:
            self.trip()
        return super().forward(observations)


def test_an_error_in_a_round_saves_the_rounds_before_it():
    network = Tripping(27, 9)
    learner = AlphaZero(GAME, network, **TINY)
    network.trip = lambda: 1 / (learner.steps < ROUND)
    with pytest.raises(ZeroDivisionError):
        train(learner, 5)
    resumed = train(AlphaZero(GAME, Net(27, 9), **TINY), 2)
    assert resumed._experience.seen == 2 * ROUND
    assert [point["steps"] for point in resumed.evaluations] == [0, ROUND, 2 * ROUND]


@unix_only
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_does_not_wait_for_the_round(presses, monkeypatch):
    monkeypatch.setattr(stopping, "ECHO_SECONDS", 0)
    network = Tripping(225 * 3, 225)
    calls = itertools.count()

    def trip():
        if next(calls) < presses:
            os.kill(os.getpid(), signal.SIGINT)
        threading.Event().wait(0.02)

    network.trip = trip
    monkeypatch.setattr("grid_envs.runs.periodic_evaluation.Tracker.add_point", lambda *_: None)
    with pytest.raises(KeyboardInterrupt):
        train(AlphaZero("Gomoku-v0", network, games=2, simulations=500, opening=0), 1)
    assert next(calls) < 500  # The round has 2,000.


def test_the_curve_measures_the_network_with_a_search(monkeypatch):
    def measured(learner, rounds):
        with mock.patch("grid_envs.runs.periodic_evaluation.Tracker.add_point") as add_point:
            train(learner, rounds)
        return add_point.call_args.args[0]

    assert isinstance(measured(AlphaZero(GAME, **TINY), 1), MCTS)
    shutil.rmtree("run")
    shutil.copytree(ROOT / "tests/stored/release-3/alphazero-lines", "run")
    assert isinstance(measured(AlphaZero(GAME), 20), nn.Module)  # As that curve began.


def test_with_no_folder_a_curve_goes_on_against_the_same_opponent():
    learner = AlphaZero(GAME, Net(27, 9), **TINY)
    for opponent, steps in [("random", [0, 1]), (None, [0, 1, 2]), ("greedy", [2, 3])]:
        learner.learn(ROUND, opponent=opponent)
        assert [point["steps"] // ROUND for point in learner.evaluations] == steps


def test_with_no_folder_the_curve_is_measured_under_the_learners_options():
    won = {"observation": "board", "starts": [{"moves": [0, 1, 2, 3, 4, 5, 7, 8]}], "seat": 0}
    learner = AlphaZero(GAME, Net(9, 9), won, games=8, simulations=2).learn(1, opponent="random")
    assert [point["value"] for point in learner.evaluations] == [1, 1]


def test_the_default_opponent_does_no_more_work_in_a_longer_game():
    opponents = [_affordable_opponent(length) for length in (60, 160, 1000)]
    assert opponents == ["mcts", "mcts:simulations=50", "random"]

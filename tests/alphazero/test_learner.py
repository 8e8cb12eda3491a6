import dataclasses
import itertools
import runpy
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

from grid_envs import runs
from grid_envs.agents import MCTS
from grid_envs.agents.evaluators import as_evaluator
from grid_envs.alphazero import AlphaZero
from grid_envs.evaluation import evaluate
from grid_envs.networks import onnx_file
from grid_envs.planning import Simulator
from grid_envs.sb3 import export_onnx
from tests.agents.layers import Merging
from tests.alphazero.nets import Centred, Net, assert_same_answers, weights
from tests.driving import ROOT
from tests.games import hiding, samples  # noqa: F401

SMALL = {"games": 64, "simulations": 8, "batch_size": 128}
NARROW = {"width": 48, "blocks": 1}


@pytest.mark.parametrize(
    ("env_id", "options", "steps", "gain"),
    [
        ("Nim-v0", {}, 6000, 0.3),
        pytest.param("Kalah-v0", {}, 10_000, 0.2, marks=pytest.mark.slow),  # A seat may move twice.
        ("Pig-v0", {}, 6000, 0.3),  # Three players and dice.
        ("Catch-v0", {}, 8000, 1.0),
        pytest.param("Grid2048-v0", {"size": [2, 3]}, 12_000, 100, marks=pytest.mark.slow),
    ],
)
def test_games_of_every_kind_are_learnt(env_id, options, steps, gain):
    learner = AlphaZero(env_id, options=options, sizes=NARROW, **SMALL)
    opponent = "random" if env_id in ("Nim-v0", "Kalah-v0", "Pig-v0") else None
    figure = "win_rate" if opponent else "mean_score"

    def result(agent):
        return evaluate(env_id, agent, 400, options=options, optimum=False)[figure]

    unlearnt = max(result(learner.network), result("random"))
    learner.learn(steps, opponent=opponent, evaluate_every=10**6)
    assert result(learner.network) > unlearnt + gain
    assert [learner.evaluations[j]["steps"] for j in (0, -1)] == [0, learner.steps]


def test_a_users_module_learns_resumes_and_plays_without_its_class():
    def losses(model):
        return evaluate("TicTacToe-v0", model, 400, opponent="random")["loss_rate"]

    torch.manual_seed(0)
    first = AlphaZero("TicTacToe-v0", Net(27, 9), games=64, simulations=12, batch_size=32)
    untrained = losses(first.network)
    first.learn(1024, run="run", opponent="random", keep=2)
    second = AlphaZero("TicTacToe-v0", Net(27, 9)).learn(1024, run="run", resume=True)
    assert weights(second).equal(weights(first)) and second.steps == 1024
    second.learn(4096, run="run", resume=True, opponent="random")
    info = runs.read_run("run")
    assert (info.steps, info.left, info.hyperparameters["simulations"]) == (4096, {}, 12)
    assert losses("run") < untrained / 2
    assert info.losses[-1]["policy"] < info.losses[0]["policy"]

    export_onnx("run", "copy.onnx")
    assert_same_answers(second.network, "copy.onnx")
    assert evaluate("TicTacToe-v0", MCTS("run", 20), 10)["episodes"] == 10
    assert len(list(Path("run/checkpoints").iterdir())) == 2 and Path("run/best").is_dir()

    before = Path("run/learner.pt").read_bytes()
    for learner, resume, words in [
        (second, False, "already holds a run"),
        (first, True, "would be lost"),
        (AlphaZero("TicTacToe-v0", Net(27, 9), seed=1), True, "seed"),
    ]:
        with pytest.raises((ValueError, FileExistsError), match=words):
            learner.learn(9000, run="run", resume=resume)
    assert Path("run/learner.pt").read_bytes() == before


@pytest.mark.parametrize("fails_once", [False, True])
def test_a_folder_holds_what_a_network_has_learnt_outside_its_state_dict(fails_once, monkeypatch):
    trace, calls = onnx_file.trace, itertools.count()

    def unreliable(*args):
        if next(calls) == 1 and fails_once:
            raise RuntimeError("out of memory")
        return trace(*args)

    monkeypatch.setattr(onnx_file, "trace", unreliable)
    learner = AlphaZero("TicTacToe-v0", Centred(27, 9), **SMALL)
    learner.learn(1024, run="run", opponent="random", evaluate_every=10**6)
    assert learner.network.mean > 0.2
    assert_same_answers(learner.network, "run")


def test_a_network_may_squeeze_have_its_own_train_and_be_compiled_in_part():
    class Odd(Net):
        def forward(self, observations):
            logits, values = super().forward(observations)
            return logits[:, None].squeeze(), values.squeeze()

    network = Odd(27, 9)
    network.value = Merging(32, 1)
    network.body[2] = torch.compile(nn.Sequential(nn.Tanh()), backend="eager")
    network.eval()
    network.body.train()
    AlphaZero("TicTacToe-v0", network, **SMALL).learn(1, run="run", opponent="random")
    assert network.value.is_merged and network.body.training and not network.training
    assert_same_answers(network, "run", count=1)


def test_a_network_whose_file_would_not_play_is_refused_before_it_learns():
    class Coarse(Net):
        def forward(self, observations):  # PyTorch exports this, and onnxruntime can't run it.
            return super().forward((2 * observations.bfloat16()).sin().float())

    learner = AlphaZero("TicTacToe-v0", Coarse(27, 9), **SMALL)
    with pytest.raises(ValueError, match="Coarse can't be exported or run"):
        learner.learn(1024, run="run", opponent="random")
    assert learner.steps == 0
    AlphaZero("TicTacToe-v0", Net(27, 9), **SMALL).learn(1, run="run", opponent="random")


@pytest.mark.parametrize(("env_id", "options"), [("TicTacToe-v0", {}), ("Othello-v0", {"size": 4})])
def test_a_default_networks_file_plays_alike_with_no_constant_to_work_out_at_each_call(
    env_id, options
):
    learner = AlphaZero(env_id, options=options, games=16, simulations=2, batch_size=16)
    learner.learn(steps=1, run="run", opponent="random")
    assert_same_answers(learner.network, "run", sim=Simulator(env_id, **options))
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    settings.optimized_model_filepath = "as_run.onnx"
    onnxruntime.InferenceSession("run/network.onnx", settings)
    varying = {"observation"}
    for node in onnx.load("as_run.onnx").graph.node:
        assert varying & {*node.input}, node.name
        varying.update(node.output)


def test_the_default_networks_units_stay_alive_after_its_convolutions(monkeypatch):
    learner = AlphaZero(
        "Othello-v0", sizes={"channels": 32, "width": 64}, games=64, simulations=2, batch_size=64
    )
    monkeypatch.setattr("grid_envs.runs.periodic_evaluation.Tracker.add_point", lambda *_: None)
    learner.learn(3000, opponent="random", evaluate_every=10**6)
    network, sim, outputs = learner.network.eval(), Simulator("Othello-v0", opening=20), []
    network.local.register_forward_hook(lambda _, given, made: outputs.append(made))
    network.blocks[0].register_forward_hook(lambda _, given, made: outputs.append(given[0]))
    network(torch.as_tensor(sim.observe(sim.initial(256, seed=0))).float())
    assert len(outputs) == 2
    for units in outputs:
        assert (units > 0).transpose(0, 1).flatten(1).any(1).float().mean() > 0.6  # Else under 0.3.


def test_values_come_in_the_games_own_reward():
    options = {"size": 2}
    sim = Simulator("Grid2048-v0", **options)
    states = sim.initial(50, seed=0)

    def value(model):
        return as_evaluator(model)(sim.observe(states), sim.masks(states))[1].mean()

    learner = AlphaZero("Grid2048-v0", options=options, sizes=NARROW, **SMALL)
    assert abs(value(learner.network)) < 40
    learner.learn(6000, run="run")
    for model in (learner.network, "run"):
        assert value(model) == pytest.approx(67, abs=15)  # The optimum is 66.96.


def test_a_state_dict_holds_the_unit_of_its_values():
    sim = Simulator("Grid2048-v0", size=2)
    batch = sim.observe(states := sim.initial(5, seed=0)), sim.masks(states)
    inputs = batch[0][0].size
    network = AlphaZero("Grid2048-v0", Net(inputs, 4), {"size": 2}).network
    fresh = Net(inputs, 4)
    with pytest.raises(RuntimeError, match="alphazero_value_unit"):
        fresh.load_state_dict(network.state_dict())
    unscaled = as_evaluator(fresh)(*batch)[1]
    fresh.register_buffer("alphazero_value_unit", torch.ones(()))
    fresh.load_state_dict(network.state_dict())
    np.testing.assert_array_equal(as_evaluator(fresh)(*batch)[1], as_evaluator(network)(*batch)[1])
    assert (as_evaluator(fresh)(*batch)[1] / unscaled > 10).all()
    # Where only winning pays, the class alone loads it.
    Net(27, 9).load_state_dict(AlphaZero("TicTacToe-v0", Net(27, 9)).network.state_dict())


def test_a_seed_fixes_the_run_whatever_the_evaluations_and_leaves_torch_alone():
    torch.set_num_threads(2)
    state = torch.get_rng_state()
    found = [
        weights(
            AlphaZero("Nim-v0", seed=seed, sizes=NARROW, games=520, simulations=2).learn(
                4000, evaluate_every=every, opponent="random"
            )
        )
        for seed, every in ((0, None), (0, 1), (1, None))
    ]
    assert found[0].equal(found[1]) and not found[0].equal(found[2])
    assert torch.get_rng_state().equal(state) and torch.get_num_threads() == 2
    torch.set_num_threads(1)


@pytest.mark.parametrize(
    ("allowed", "is_offered", "expected"),
    [(True, True, torch.bfloat16), (True, False, torch.float32), (None, True, torch.float32)],
)
def test_a_users_network_runs_in_bfloat16_only_if_asked_and_offered(
    allowed, is_offered, expected, monkeypatch
):
    monkeypatch.setattr("grid_envs.alphazero.fitting.has_bfloat16", lambda: is_offered)
    monkeypatch.setattr("grid_envs.runs.periodic_evaluation.Tracker.add_point", lambda *_: None)
    settings = {} if allowed is None else {"mixed_precision": allowed}
    learner = AlphaZero("TicTacToe-v0", Net(27, 9), games=8, simulations=2, **settings)
    seen = set()
    learner.network.policy.register_forward_hook(
        lambda layer, _, logits: seen.add((layer.training, logits.dtype))
    )
    learner.learn(1, opponent="random")
    assert seen == {(True, expected), (False, expected)}
    assert weights(learner).dtype == torch.float32


def test_the_recipe_offers_every_setting_with_the_learners_default():
    recipe = runpy.run_path(str(ROOT / "examples/train_alphazero.py"))["SETTINGS"]
    defaults = dataclasses.asdict(AlphaZero("TicTacToe-v0").settings)
    assert recipe.keys() == defaults.keys()
    assert all(value in (None, defaults[key]) for key, value in recipe.items())


def test_memory_follows_the_budget_and_is_checked_before_any_work(monkeypatch):
    learner = AlphaZero("Nim-v0", games=8, simulations=2, memory=10**9)
    monkeypatch.setattr("grid_envs.support.memory_limit.available", lambda: 2**26)
    assert learner.learn(32, opponent="random").steps == 32
    with pytest.raises(MemoryError, match="lower the setting memory"):
        learner.learn(minutes=1)
    with pytest.raises(MemoryError, match="caches"):
        AlphaZero("Nim-v0", simulations=10**5, memory=1).learn(1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: AlphaZero("TicTacToe-v0", Net(27, 8)), "logits of shape"),
        (lambda: AlphaZero("TicTacToe-v0", Net(9, 9)), "observations"),
        (lambda: AlphaZero("TicTacToe-v0", "net"), "torch.nn.Module"),
        (lambda: AlphaZero("Nim-v0", simulation=3), "unknown setting 'simulation': choose from"),
        (lambda: AlphaZero("Nim-v0", c_scale=-1), "c_scale"),
        (lambda: AlphaZero("Nim-v0", sizes={"focus": 3}), "no size 'focus'"),
        (lambda: AlphaZero("Nim-v0", sizes={"width": 0}), "width"),
        (lambda: AlphaZero("TicTacToe-v0", Net(27, 9), sizes={"width": 8}), "default network"),
        (lambda: AlphaZero("Nim-v0").learn(), "budget"),
        (lambda: AlphaZero("Secretive-v0", options={"unseen": "the cards", "deals": 2}), "hidden"),
        (lambda: AlphaZero("Grid2048-v0", options={"undo": True}), "undo"),
        (
            lambda: AlphaZero("Kalah-v0", Net(16, 14), {"reward": "score"}, **SMALL).learn(
                9, opponent="random"
            ),
            "each seat",
        ),
    ],
)
def test_a_mistake_is_named(make, words):
    with pytest.raises((TypeError, ValueError), match=words):
        make()

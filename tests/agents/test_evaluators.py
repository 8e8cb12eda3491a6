"""Every kind of evaluator, in every place that takes one."""

import io
import pickle
import shutil
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import onnx
import pytest
import torch
from sb3_contrib import MaskablePPO
from torch import nn

from grid_envs import agents, multiagent, ui
from grid_envs.agents import MCTS
from grid_envs.core.envs.factory import make_options
from grid_envs.core.provenance.training_setup import PROVENANCE_ATTRIBUTE, Provenance
from grid_envs.evaluation import evaluate, tournament
from grid_envs.planning import Simulator, analyse, search
from grid_envs.sb3 import export_onnx, make_vec_env
from tests.agents.layers import Merging
from tests.driving import ROOT, python, started

GAME = "TicTacToe-v0"
ONE_TO_WIN = {"moves": [0, 3, 1, 4]}


class Net(nn.Module):
    """It likes the last cell best, then the one before, and so on."""

    def __init__(self):
        super().__init__()
        self.norm, self.drop, self.read = nn.BatchNorm1d(27), nn.Dropout(), nn.Linear(27, 1)

    def forward(self, boards):
        assert not (self.training or torch.is_grad_enabled())
        values = 0 * self.read(self.drop(self.norm(boards.flatten(1))))
        return torch.arange(9.0) + values, values


def function(observations, masks):
    return np.tile(np.arange(9.0), (len(masks), 1)), np.zeros(len(masks))


@pytest.fixture(scope="module")
def kinds(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("kinds"), MaskablePPO("MlpPolicy", make_vec_env(GAME))
    for head in (model.policy.action_net, model.policy.value_net):
        nn.init.zeros_(head.weight)
    model.policy.action_net.bias.data = torch.arange(9.0)
    model.save(folder / "net.zip")
    export_onnx(model, folder / "net.onnx")
    files = {"zip": folder / "net.zip", "onnx": folder / "net.onnx"}
    return {"function": function, "module": Net(), "model": model, "policy": model.policy} | files


@pytest.mark.parametrize("kind", ["function", "module", "model", "policy", "zip", "onnx"])
def test_each_kind_plays_guides_and_is_analysed(kinds, kind):
    source, env = kinds[kind], started(GAME, start=ONE_TO_WIN, opponent=None)
    assert agents.make(source, env).act(env) == 8
    assert MCTS(source, 20).act(env) == 2
    assert started(GAME, opponent=source, seat=1).moves == [8]
    sim = Simulator(GAME)
    assert search(sim, sim.from_env(env), source, 20).actions == 2
    moves = analyse(env, source).moves
    assert [move.action for move in moves] == [8, 7, 6, 5, 2]
    assert moves[0].prior / moves[1].prior == pytest.approx(np.e, rel=1e-4)
    assert (moves[0].value, moves[-1].value, moves[-1].proven) == (-1, 1, True)
    assert evaluate(GAME, source, 30).games == evaluate(GAME, function, 30).games
    copied = pickle.loads(pickle.dumps(agents.make(source if kind != "model" else function, env)))
    assert copied.act(env) == 8


def test_a_module_is_left_as_it_was_found():
    net = Net().double()
    net.drop.eval()
    before = {name: each.clone() for name, each in net.state_dict().items()}
    evaluate(GAME, MCTS(net, 4), 4)
    assert [part.training for part in net.modules()] == [True, True, False, True]
    assert all(each.equal(before[name]) for name, each in net.state_dict().items())


@pytest.mark.parametrize("kind", ["module", "policy"])
@pytest.mark.parametrize("training", [True, False])
def test_a_part_with_its_own_train_is_left_as_it_was_found(kind, training):
    if kind == "module":
        net = Net()
        part = net.read = Merging(27, 1)
    else:
        net = MaskablePPO("MlpPolicy", make_vec_env(GAME)).policy
        part = net.action_net = Merging(64, 9)
    part.train(training)
    before = part.weight.clone()
    evaluate(GAME, net, 2)
    assert (net.training, part.training, part.is_merged) == (True, training, not training)
    assert part.weight.equal(before)


def test_a_module_may_squeeze_its_batch():
    env, net = started(GAME, opponent=None), nn.Module()
    net.forward = lambda x: (
        x[:, 0].flatten(1).squeeze() + torch.arange(9),
        x.squeeze()[:, 0, 0, 0],
    )
    assert agents.make(net, env).act(env) == 8


def write_graph(path, best):
    """A graph that likes one move best, squeezes its logits, and has its weights in `weights`."""
    graph = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["": 18]>
        net (float[n, 27] observation) => (float[n, 9] logits) {
            scores = MatMul(observation, weights)
            logits = Squeeze(scores)
        }""")
    weights = np.tile(np.eye(9, dtype=np.float32)[best], (27, 1))
    graph.graph.initializer.append(onnx.numpy_helper.from_array(weights, "weights"))
    Path(path).parent.mkdir()
    onnx.save(graph, path, save_as_external_data=True, location="weights", size_threshold=0)


def test_an_onnx_file_plays_by_the_weights_that_lie_beside_it(monkeypatch):
    env = started(GAME, start={"moves": [0, 1]}, opponent=None)
    write_graph("ours/network.onnx", best=5)
    write_graph("other/network.onnx", best=7)
    monkeypatch.chdir("other")
    agent = agents.make("../ours/network.onnx", env)
    export_onnx("../ours/network.onnx", "copy.onnx")
    Path("../ours/weights").unlink()
    for each in (agent, pickle.loads(pickle.dumps(agent)), agents.make("copy.onnx", env)):
        assert each.act(env) == 5
    with pytest.raises(ValueError, match="must lie beside it"):
        agents.make("../ours/network.onnx", env)


@pytest.mark.parametrize("searches", [False, True])
@pytest.mark.parametrize(
    ("forward", "words"),
    [
        (lambda x: torch.zeros(len(x), 9), "two tensors"),
        (lambda x: (torch.zeros(len(x), 8), torch.zeros(len(x))), r"logits of shape \(1, 9\)"),
        (lambda x: (torch.zeros(len(x), 9), torch.zeros(len(x), 3)), "values of shape"),
        (lambda x: (torch.zeros(len(x), 9) / 0, torch.zeros(len(x))), "NaN"),
        (lambda x: (torch.zeros(len(x), 9), torch.zeros(len(x)) / 0), "NaN"),
        (lambda x: x.flatten(1) @ torch.zeros(9, 9), r"observations.*\(3, 3, 3\)"),
    ],
)
def test_a_modules_mistake_is_named(forward, words, searches):
    net, env = nn.Module(), started(GAME, opponent=None)
    net.forward = forward
    with pytest.raises(ValueError, match=words):
        agents.make(MCTS(net) if searches else net, env).act(env)


def test_a_module_gets_the_observation_that_is_named():
    shapes, env, net = set(), started(GAME, opponent=None), nn.Module()
    net.forward = lambda x: shapes.add(x.shape[1:]) or (x.flatten(1), torch.zeros(len(x)))
    agents.make(net, env, observation="board").act(env)
    MCTS(net, 2, observation="board").act(env)
    assert shapes == {(3, 3)}


def test_an_onnx_file_needs_no_torch_and_knows_its_game(kinds):
    program = f"""if True:
        import sys
        sys.modules["torch"] = None
        from grid_envs.evaluation import evaluate
        for agent in ({str(kinds["onnx"])!r}, "mcts:simulations=5,model=" + {str(kinds["onnx"])!r}):
            evaluate({GAME!r}, agent, 2)
    """
    result = python("-c", program)
    assert result.returncode == 0, result.stderr
    with pytest.raises(ValueError, match="doesn't fit"):
        agents.make(kinds["onnx"], gym.make("Gomoku-v0"))
    shutil.copy(ROOT / "README.md", "broken.onnx")
    with pytest.raises(ValueError, match="no ONNX file"):
        agents.make("broken.onnx", gym.make(GAME))


@pytest.mark.parametrize("option", [{"observation": "board"}, {"reward": "win"}])
def test_search_refuses_a_simulator_that_the_model_did_not_learn_from(kinds, option):
    sim = Simulator(GAME, **option)
    with pytest.raises(ValueError, match=f"made with {min(option)}="):
        search(sim, sim.initial(1), kinds["model"], 2)


def test_act_takes_every_form():
    agent, envs = agents.make(function, gym.make(GAME)), gym.make_vec(GAME, 3, opponent=None)
    envs.reset(options={"moves": [[8], [0], [8, 7]]})
    assert agent.act(gym.wrappers.vector.RecordEpisodeStatistics(envs)).tolist() == [7, 8, 6]
    sb3, aec = make_vec_env(GAME, 2, seat=0), multiagent.env(GAME)
    sb3.reset(), aec.reset()
    assert agent.act(sb3).tolist() == [8, 8] and agent.act(aec) == 8
    envs = gym.make_vec(GAME, 50, illegal="raise", opponent=None)
    envs.reset(seed=0)
    agent = agents.make("random", envs, seed=0)
    assert len(set(agent.act(envs))) == 9
    for _ in range(30):  # Some games are over at each step.
        envs.step(agent.act(envs))


def counted(sizes):
    def evaluate(observations, masks):
        sizes.append(len(masks))
        return np.zeros(masks.shape), np.zeros(len(masks))

    return evaluate


def test_one_tree_gives_several_leaves_at_once_and_spends_its_simulations():
    sizes, sim = [], Simulator("Gomoku-v0")
    found = search(sim, sim.initial(1), counted(sizes), 320, leaves=16)
    assert found.visits.sum() == 320 == sum(sizes) - 1 and max(sizes) == 16 and len(sizes) < 30
    assert np.array_equal(np.isnan(found.action_values), found.visits == 0)


def test_a_kept_subtree_adds_to_the_next_search():
    def visits_at_the_second_move(reuse):
        env, agent = started("ConnectFour-v0", opponent=None), MCTS(counted([]), 300, reuse=reuse)
        for _ in range(2):
            env.step(agent.act(env))
        kept = agent.memory(env.engine)
        return [tree["nodes"]["visits"][0] for tree in kept["subtrees"].values()] if kept else []

    assert visits_at_the_second_move(False) == []
    assert visits_at_the_second_move(True)[0] > 300 / 7


@pytest.mark.parametrize("model", [None, function])
@pytest.mark.parametrize("budget", [{"simulations": 600, "reuse": True}, {"seconds": 30}])
def test_reusing_trees_keeps_it_unbeatable(model, budget):
    assert evaluate(GAME, MCTS(model, **budget), 6, opponent="perfect")["losses"] == 0


def test_a_clock_outlasts_the_default_simulations_but_not_given_ones(monkeypatch):
    ticks, env = iter(range(10**6)), started("Gomoku-v0", opponent=None)
    monkeypatch.setattr("time.perf_counter", lambda: next(ticks))
    for settings, spent in (({}, range(700, 900)), ({"simulations": 64}, [65])):
        sizes = []
        MCTS(counted(sizes), seconds=50, **settings).act(env)
        assert sum(sizes) in spent


def test_values_are_named_in_tables_and_played_against(monkeypatch, capsys):
    names = tournament(GAME, [MCTS(simulations=3), MCTS(Net(), 2)], 2)["agents"]
    assert names == ["mcts:simulations=3", "mcts:model=Net,simulations=2"]
    monkeypatch.setattr(sys, "stdin", io.StringIO("a1\nhint\n"))
    record = ui.play(GAME, seats=["human", Net()], analyse="perfect")
    assert record.actions == [0, 8] and "=+1.000" in capsys.readouterr().out


def test_a_rule_that_was_passed_needs_no_mention_even_if_another_id_sets_that_value():
    model = Net()
    trained = make_options("TicTacToe-v0", size=5, k=4)
    setattr(model, PROVENANCE_ATTRIBUTE, Provenance.of("TicTacToe-v0", [trained]).text())
    for env in (gym.make("Gomoku-v0", size=3, k=3), make_vec_env("Gomoku-v0", 2, size=3, k=3)):
        agents.make(model, env)
    with pytest.raises(ValueError, match="learnt with size="):
        agents.make(model, gym.make("TicTacToe-v0"))

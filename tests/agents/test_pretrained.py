"""The name "pretrained" in every place that takes it, with stand-ins for the networks."""

import pickle
from pathlib import Path

import gymnasium as gym
import pytest
from stable_baselines3 import A2C

from grid_envs import agents, pretrained
from grid_envs.agents import MCTS
from grid_envs.agents.pretrained import pretrained_id
from grid_envs.core.envs.factory import make_options
from grid_envs.evaluation import collect, evaluate, tournament
from grid_envs.inarow.env import InARowEnv
from grid_envs.planning import Simulator, analyse, search
from grid_envs.sb3 import SelfPlay, export_onnx, make_vec_env
from tests.driving import started
from tests.pretrained.stand_ins import linear_network

GAME = "TicTacToe-v0"
FAVOURITES = {GAME: 5, "Gomoku-v0": 7, "Renju-v0": 9, "Grid2048-v0": 0, "Grid2048Cascade-v0": 1}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stand-ins")
    for env_id, favourite in FAVOURITES.items():
        options = {"target": None} if "2048" in env_id else {}
        (folder / f"{env_id}.onnx").write_bytes(linear_network(env_id, favourite, **options))
    return folder


@pytest.fixture(autouse=True)
def _stand_ins(folder, monkeypatch):
    monkeypatch.setattr(pretrained, "FOLDER", folder)


def test_it_is_an_opponent_in_every_form_of_env():
    assert started(GAME, opponent="pretrained", seat=1).moves == [5]
    by_class = InARowEnv(size=3, k=3, opponent="pretrained", seat=1)
    by_class.reset(seed=0)
    assert by_class.moves == [5]
    envs = gym.make_vec(GAME, 2, opponent="pretrained", seat=1)
    envs.reset(seed=0)
    assert not envs.action_masks()[:, 5].any()

    sb3 = make_vec_env(GAME, 2, seat=1)
    A2C("MlpPolicy", sb3).learn(10, SelfPlay({"pretrained": 1}))
    sb3.reset()
    assert not sb3.action_masks()[:, 5].any()


def test_it_is_an_agent_and_a_model_in_every_tool(folder):
    file = folder / f"{GAME}.onnx"
    assert evaluate(GAME, "pretrained", 20).games == evaluate(GAME, file, 20).games
    assert tournament(GAME, ["pretrained", "random"], 2)["agents"] == ["pretrained", "random"]
    assert collect(GAME, "pretrained", 1, options={"seat": 0})["actions"][0] == 5

    env = started(GAME, start={"moves": [0, 3, 1, 4]}, opponent=None)
    assert analyse(env, "pretrained").moves[0].action == 5
    assert agents.make("mcts:model=pretrained,simulations=20", env).act(env) == 2
    assert MCTS("pretrained", 20).act(env) == 2
    sim = Simulator(GAME)
    assert search(sim, sim.from_env(env), "pretrained", 20).actions == 2

    export_onnx("pretrained", "copy.onnx", env_id=GAME)
    assert Path("copy.onnx").read_bytes() == file.read_bytes()
    with pytest.raises(ValueError, match="name the ID"):
        export_onnx("pretrained", "copy.onnx")


def test_a_pickle_holds_the_name_and_neither_the_path_nor_the_weights(folder):
    env = started("Gomoku-v0", opponent=None)
    agent = agents.make("pretrained", env)
    searcher = agents.make("mcts:model=pretrained,simulations=2", env)
    against = started("Gomoku-v0", opponent="pretrained", seat=1)
    for pickled in map(pickle.dumps, (agent, searcher, against)):
        assert folder.name.encode() not in pickled
        assert len(pickled) < 50_000 < (folder / "Gomoku-v0.onnx").stat().st_size
    assert pickle.loads(pickle.dumps(agent)).act(env) == 7
    copied = pickle.loads(pickle.dumps(against))
    copied.reset()
    assert copied.moves == [7]


def test_one_agent_plays_each_game_by_its_own_network():
    games = [started(env_id, opponent=None) for env_id in (GAME, "Gomoku-v0")]
    agent = agents.make("pretrained", games[0])
    assert [agent.act(env) for env in games] == [5, 7]


@pytest.mark.parametrize(
    ("env_id", "options", "chosen"),
    [
        ("Gomoku-v0", {"observation": "board", "opening": 2}, "Gomoku-v0"),
        ("Gomoku-v0", {"rule": "renju"}, "Renju-v0"),
        ("Renju-v0", {"rule": "freestyle"}, "Gomoku-v0"),
        ("Gomoku-v0", {"size": 3, "k": 3}, GAME),
        ("Grid2048-v0", {"target": 512}, "Grid2048-v0"),
        ("Grid2048Cascade-v0", {"target": None}, "Grid2048Cascade-v0"),
    ],
)
def test_the_rules_choose_the_network(env_id, options, chosen):
    assert pretrained_id(make_options(env_id, **options)) == chosen


def test_a_network_that_played_past_its_goal_serves_its_id_under_any_reward():
    env = started("Grid2048Cascade-v0", reward="win")
    assert env.action_masks()[agents.make("pretrained", env).act(env)]


def test_other_rules_are_refused_even_if_they_were_passed_as_options():
    options = {"k": 4}
    env = started("Gomoku-v0", opponent=None, **options)
    for use in (
        lambda: gym.make("Gomoku-v0", opponent="pretrained", **options),
        lambda: agents.make("pretrained", env),
        lambda: MCTS("pretrained").act(env),
        lambda: evaluate("Gomoku-v0", "pretrained", 1, options=options),
        lambda: tournament("Gomoku-v0", ["mcts:model=pretrained", "random"], options=options),
    ):
        with pytest.raises(ValueError, match=r"Gomoku-v0 learnt with k=5.* has k=4.*may_differ"):
            use()
    for may_differ in (["k"], ["rules"]):
        assert agents.make("pretrained", env, may_differ=may_differ).act(env) == 7


@pytest.mark.parametrize("env_id", ["Nim-v0", "MultiTicTacToe-v0"])
def test_an_id_without_one_says_so(env_id):
    assert not pretrained.has_agent(env_id)
    for use in (lambda: pretrained.card(env_id), lambda: pretrained_id(make_options(env_id))):
        with pytest.raises(ValueError, match=f"{env_id} has no pretrained agent.*Gomoku-v0"):
            use()


@pytest.mark.parametrize("name", ["pretrained", "mcts:model=pretrained"])
def test_a_model_of_that_name_in_the_working_folder_is_ambiguous(name):
    env = started(GAME, opponent=None)
    settings = {"simulations": 1} if name.startswith("mcts") else {}
    Path("pretrained").mkdir()
    Path("pretrained/other.onnx").write_bytes(linear_network(GAME, 2))
    assert agents.make(name, env, **settings).act(env) == 5

    Path("pretrained/other.onnx").rename("pretrained/network.onnx")
    with pytest.raises(ValueError, match=r"give '\./pretrained' for the path"):
        agents.make(name, env)
    assert agents.make(f"{name}:", env, **settings).act(env) == 5
    assert agents.make(name.replace("pretrained", "./pretrained"), env, **settings).act(env) == 2

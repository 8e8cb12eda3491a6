"""The rarer objects that each release pickled still work. `write_objects.py` made the files."""

import gzip
import json
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO

from grid_envs import agents
from grid_envs.planning import SearchResult
from grid_envs.runs import RunInfo
from grid_envs.sb3 import SelfPlay, make_vec_env
from tests.driving import ROOT, started
from tests.release.learners import QUICK, TINY
from tests.release.tracing import close_to, moves_of, trace

EXPECTED = json.loads((ROOT / "tests/stored/objects-3/expected.json").read_text())
RESULTS = json.loads((ROOT / "tests/stored/results-3/expected.json").read_text())
every_release = pytest.mark.parametrize("release", [1, 2, 3])


def unpickled(name, release=3, folder="objects"):
    """The object, after a further trip through today's format."""
    path = ROOT / f"tests/stored/{folder}-{release}/{name}.pickle.gz"
    return pickle.loads(pickle.dumps(pickle.loads(gzip.decompress(path.read_bytes()))))


@pytest.mark.parametrize("name", EXPECTED["envs"])
def test_an_env_goes_on_as_it_did(name):
    assert trace(unpickled(name)) == close_to(EXPECTED["envs"][name])


def test_a_vector_env_keeps_its_frames_seeds_and_attributes():
    envs = unpickled("listing")
    assert [len(frames) for frames in envs.render()] == [3, 3, 3]
    assert envs.get_attr("np_random_seed")[::2] == (5, 7)
    assert envs.get_attr("label") == ("a", "b", "c")
    assert unpickled("sub-env").label == "b"


@pytest.mark.parametrize("name", EXPECTED["agents"])
def test_an_agent_plays_as_it_did(name):
    stored = EXPECTED["agents"][name]
    assert moves_of(unpickled(name), stored["id"], stored["options"]) == stored["moves"]


@every_release
@pytest.mark.parametrize("name", ["expectimax", "greedy", "perfect"])
def test_a_2048_agent_plays(name, release):
    env = started("Grid2048-v0", size=(2, 3))
    assert env.action_masks()[unpickled(name, release).act(env)]


@every_release
def test_an_n_tuple_network_keeps_its_weights(release):
    network = unpickled("expectimax", release).network
    assert network.weights[:50, 0].tolist() == list(range(50))
    assert network.optimism == 10


@every_release
def test_an_n_tuple_policy_plays(release):
    env = started("Grid2048-v0", size=(2, 3), observation="afterstates")
    player = agents.make(unpickled("ntuple-policy", release), env)
    assert env.action_masks()[player.act(env)]


def test_an_n_tuple_policy_of_the_third_release_still_learns():
    policy = unpickled("ntuple-policy")
    env = gym.make("Grid2048-v0", size=(2, 3), observation="afterstates")
    observation, info = env.reset(seed=0)
    boards = torch.as_tensor(observation[None])
    before = policy.predict_values(boards).item()
    values, _, _ = policy.evaluate_actions(boards, torch.tensor([info["action_mask"].argmax()]))
    (values - 5).square().sum().backward()
    policy.optimizer.step()
    assert policy.predict_values(boards).item() > before


def test_an_mcts_agent_keeps_its_settings_and_plays():
    timed = unpickled("mcts")
    fields = timed.to_stored()
    assert (fields["seconds"], fields["simulations"], fields["discount"]) == (0.01, None, -0.9)
    assert fields["constants"]["curiosity"] == 1.5
    env = started("TicTacToe-v0")
    assert env.action_masks()[timed.act(env)]
    fields = unpickled("mcts", release=2).to_stored()
    assert (fields["seconds"], fields["simulations"], fields["leaves"]) == (None, 4, 1)


def test_a_self_play_callback_trains():
    callback = unpickled("self-play")
    assert isinstance(callback, SelfPlay)
    model = MaskablePPO("MlpPolicy", make_vec_env("TicTacToe-v0", 4), policy_kwargs=TINY, **QUICK)
    model.learn(64, callback)
    assert len(callback.pool.snapshots) == 2


def test_results_read_as_they_did():
    expected = EXPECTED["results"]
    assert unpickled("sampler")(np.ones((5, 9))).tolist() == expected["sampler"]
    assert unpickled("run-info") == RunInfo("TicTacToe-v0", {}, 4, steps=9)
    assert isinstance(unpickled("search-result"), SearchResult)
    assert unpickled("symmetries")[1].actions(np.arange(9)).tolist() != list(range(9))
    evaluation = unpickled("evaluation")
    assert evaluation.games == expected["evaluation"]
    assert evaluation.typical_game() == expected["typical"]
    assert "wins" in str(evaluation).lower()
    tournament = unpickled("tournament")
    assert len(tournament.games) == expected["tournament"]
    assert "random" in str(tournament)
    analysis = unpickled("analysis")
    assert analysis.table() == expected["analysis"]
    assert "to move" in str(analysis)


@pytest.mark.parametrize("name", ["marks", "tiles", "comparison"])
def test_a_result_prints_as_it_did(name):
    assert str(unpickled(name, folder="results")) == RESULTS[name]


def test_an_analysis_still_has_its_picture():
    assert unpickled("marks", folder="results").picture().shape[2] == 3


def test_a_td_learner_goes_on_as_it_did():
    assert unpickled("learner", folder="results").learn(300).tolist() == RESULTS["learner"]

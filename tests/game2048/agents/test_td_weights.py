import pickle

import numpy as np
import pytest

from grid_envs import agents
from grid_envs.evaluation import evaluate
from grid_envs.game2048.agents.expectimax import ExpectimaxAgent
from grid_envs.game2048.agents.td import Learner, Network
from grid_envs.game2048.agents.weights_evaluator import WeightsEvaluator
from grid_envs.planning.evaluator_agent import EvaluatorAgent
from tests.driving import ROOT, started

TUPLES = [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 4, 5], [1, 2, 5, 6]]


def test_td_weights_go_for_the_target():
    network = Network(4, TUPLES)
    network.save("untrained.npz")
    assert evaluate("Grid2048-v0", "untrained.npz", options={"target": 256})["win_rate"] < 0.8
    Learner(network, "Grid2048-v0", target=256).learn(300_000, 1, 0.5, True)
    network.save("weights.npz")
    result = evaluate("Grid2048-v0", "weights.npz", options={"target": 256})
    # Tiles that sum to 400 take about 180 moves: a player who put off the win would need more.
    assert result["win_rate"] > 0.95 and result["mean_steps"] < 180


@pytest.mark.parametrize("coherence", [pytest.param(False, marks=pytest.mark.slow), True])
def test_td_learns_repeats_and_survives_its_file(coherence):
    def learned():
        network = Network(4, TUPLES, optimism=100)
        Learner(network, "Grid2048-v0").learn(600_000, 1 if coherence else 0.1, 0.5, coherence)
        return network

    network = learned()
    network.save("weights.npz")
    loaded = Network.load("weights.npz", for_learning=True)
    assert np.array_equal(loaded.weights, learned().weights)
    assert np.array_equal(loaded.coherence, network.coherence)
    alone = evaluate("Grid2048-v0", "weights.npz", 25)["mean_score"]
    Network(4, TUPLES).save("untrained.npz")
    assert evaluate("Grid2048-v0", "untrained.npz", 50)["mean_score"] < alone / 2
    assert 8000 < alone < evaluate("Grid2048-v0", "search:weights=weights.npz", 25)["mean_score"]


def test_bad_weights_files_are_explained(tmp_path):
    network = Network(4, TUPLES)
    Learner(network, "Grid2048-v0", threads=2).learn(2000)
    network.save("good.npz")
    data, good = (tmp_path / "good.npz").read_bytes(), dict(np.load("good.npz"))
    with pytest.raises(ValueError, match="for size"):
        agents.make("good.npz", started("Grid2048-v0", size=3))
    middle = len(data) // 2
    for damaged in (b"", data[:middle], data[:middle] + b"\xff\x00\xff" + data[middle + 3 :]):
        (tmp_path / "bad.npz").write_bytes(damaged)
        with pytest.raises(ValueError, match="damaged"):
            Network.load("bad.npz")
    changes = {"format": 2, "entries": good["entries"] + 2**20, "tuples": [[0, 16]], "size": [{}]}
    for name, value in changes.items():
        np.savez("bad.npz", **good | {name: value})
        with pytest.raises(ValueError, match="upgrade" if name == "format" else "damaged"):
            Network.load("bad.npz")


def test_late_starts_reach_larger_tiles_and_report_whole_games_only():
    def learned(late_starts):
        network = Network(4, [[0]])
        scores = Learner(network, "Grid2048-v0").learn(30_000, 1e-9, late_starts=late_starts)
        return scores, np.abs(network.weights[:, 0])

    (whole, plain), (fewer, late) = learned(0), learned(0.9)
    assert late[9:].sum() > 2 * plain[9:].sum()  # Learning from tiles of 512 and up.
    assert 10 < len(fewer) < len(whole) / 2
    assert fewer.mean() == pytest.approx(whole.mean(), rel=0.3)


def test_learning_without_late_starts_is_the_releases():
    network = Network((2, 3), [[0, 1, 2], [0, 1, 3, 4]], 10.0)
    Learner(network, "Grid2048-v0", size=(2, 3)).learn(2000, 1.0, 0.5, coherence=True)
    released = Network.load(ROOT / "tests/stored/format-1/td")
    np.testing.assert_allclose(network.weights, released.weights, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("options", [{}, {"target": 64}, {"undo": True}])
def test_the_evaluator_plays_as_expectimax_does_at_depth_one(options, tmp_path):
    network = Network(4, TUPLES)
    Learner(network, "Grid2048-v0", **options).learn(5000, 1, 0.5, True)
    network.save("weights.npz")
    searching = ExpectimaxAgent(depth=1, weights=network)
    evaluating = EvaluatorAgent(WeightsEvaluator(tmp_path / "weights.npz"))
    expected, games = (
        evaluate("Grid2048-v0", pickle.loads(pickle.dumps(agent)), 10, options=options).games
        for agent in (searching, evaluating)
    )
    assert games == expected

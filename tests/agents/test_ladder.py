import copy
from itertools import pairwise

import numpy as np
import pytest
from gymnasium.error import ResetNeeded

from grid_envs import agents
from grid_envs.evaluation import evaluate
from grid_envs.game2048.agents.td import Learner, Network
from tests.driving import IDS_2048, every_id, started


@every_id
@pytest.mark.parametrize("name", ["random", "greedy", "search"])
def test_agents_play_legally_and_never_read_the_stream(env_id, name):
    if name == "search":
        name += ":depth=2" if env_id in IDS_2048 else ":nodes=300"
    env = started(env_id, illegal="raise")
    agent, twin = (agents.make(name, env, seed=1) for _ in range(2))
    for _ in range(30):
        other, state = copy.deepcopy(env), env.get_state()
        other.engine.streams[0] = 12345
        action = agent.act(env)
        assert action == twin.act(other) and env.get_state() == state
        if env.step(action)[2]:
            with pytest.raises(ResetNeeded):
                agent.act(env)
            env.reset()


def test_the_2048_ladder_climbs():
    ladder = ("random", "greedy", "search:depth=1", "search:depth=2")
    scores = [evaluate("Grid2048-v0", name, 20)["mean_score"] for name in ladder]
    assert all(higher > 1.2 * lower for lower, higher in pairwise(scores))


def test_a_time_budget_gives_a_legal_move_even_at_zero():
    for env_id in ("Grid2048-v0", "Renju-v0", "MultiTicTacToe-v0"):
        env = started(env_id)
        for seconds in (0, 0.01):
            assert env.action_masks()[agents.make("search", env, seconds=seconds).act(env)]


def test_search_is_perfect_at_small_games():
    for options in ({}, {"size": (3, 4)}, {"size": (3, 4), "rule": "exact", "opening": 2}):
        result = evaluate("TicTacToe-v0", "search", 40, options=options, opponent="random")
        assert result["share_of_moves_losing_value"] == 0


@pytest.mark.parametrize("rule", ["freestyle", "exact", "renju"])
def test_search_beats_greedy(rule):
    result = evaluate(
        "Gomoku-v0", "search:nodes=10000", 16, options={"rule": rule}, opponent="greedy"
    )
    assert result["wins"] >= 14


def test_search_holds_off_greedy_as_white_from_random_openings():
    options = {"seat": 1, "opening": 2}
    result = evaluate("Gomoku-v0", "search:nodes=5000", 60, options=options, opponent="greedy")
    assert result["wins"] >= 53


def test_search_serves_as_an_opponent_and_repeats():
    def game():
        env = started("Gomoku-v0", size=7, opponent="search")
        while not env.step(int(env.action_masks().argmax()))[2]:
            pass
        return env.moves, env.engine.scene(0).winner != env.engine.seats()[0]

    assert game() == (game()[0], True)


def test_three_player_search_wins_more_than_greedy():
    search, greedy = (
        evaluate("MultiTicTacToe-v0", name, 12, opponent="greedy") for name in ("search", "greedy")
    )
    assert search["wins"] >= greedy["wins"] + 6 and search["losses"] <= 1


@pytest.mark.parametrize(
    ("env_id", "name", "words"),
    [
        ("Grid2048-v0", "clever", "unknown agent"),
        ("Grid2048-v0", "search:nodes=5", "no setting 'nodes'"),
        ("Grid2048-v0", "search:depth=0", "depth must be"),
        ("Grid2048-v0", "perfect", "at most 9 cells"),
        ("Gomoku-v0", "perfect", "at most 16 cells"),
        ("Gomoku-v0", ".", "not a run folder"),
    ],
)
def test_a_bad_agent_is_explained(env_id, name, words):
    with pytest.raises((TypeError, ValueError, OSError), match=words):
        agents.make(name, started(env_id))


@pytest.mark.parametrize("name", ["greedy", "search", "perfect"])
def test_an_agent_of_the_other_family_is_refused(name):
    envs = started("Grid2048-v0", size=2), started("TicTacToe-v0")
    for own, other in (envs, envs[::-1]):
        with pytest.raises(ValueError, match="another family"):
            agents.make(name, own).act(other)


def test_td_weights_go_for_the_target():
    network = Network(4, TUPLES)
    Learner(network, "Grid2048-v0", target=256).learn(300_000, 1, 0.5, True)
    network.save("weights.npz")
    result = evaluate("Grid2048-v0", "weights.npz", options={"target": 256})
    # Tiles that sum to 400 take about 180 moves: a player who put off the win would need more.
    assert result["win_rate"] > 0.95 and result["mean_steps"] < 180


TUPLES = [[0, 1, 2, 3], [4, 5, 6, 7], [0, 1, 4, 5], [1, 2, 5, 6]]


@pytest.mark.parametrize("coherence", [False, True])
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
    alone = evaluate("Grid2048-v0", "weights.npz", 50)["mean_score"]
    assert 8000 < alone < evaluate("Grid2048-v0", "search:weights=weights.npz", 50)["mean_score"]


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

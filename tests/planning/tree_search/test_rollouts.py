"""The `mcts` agent with no model."""

import pickle
import signal
import threading

import pytest

from grid_envs import ENV_IDS, agents
from grid_envs.evaluation import evaluate
from tests.driving import started


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("ConnectFour-v0", {}),
        pytest.param("Othello-v0", {"size": 6}, marks=pytest.mark.slow),
        pytest.param("Gomoku-v0", {"size": 6, "k": 4}, marks=pytest.mark.slow),
    ],
)
def test_it_beats_random_as_agent_and_as_opponent(env_id, options):
    assert evaluate(env_id, "mcts", 20, options=options, opponent="random")["wins"] >= 19
    assert evaluate(env_id, "random", 20, options=options, opponent="mcts")["losses"] >= 19


def test_more_simulations_beat_fewer():
    result = evaluate("ConnectFour-v0", "mcts:simulations=2000", 20, opponent="mcts:simulations=50")
    assert result["wins"] >= 16


def test_it_never_loses_tic_tac_toe():
    assert evaluate("TicTacToe-v0", "mcts:simulations=1000", 40, opponent="perfect")["losses"] == 0


def test_alone_it_plays_for_the_score():
    options = {"size": 3, "undo": True, "reward": {"loss": 1}}
    greedy, searched = (
        evaluate("Grid2048-v0", agent, 20, options=options, optimum=False)["mean_score"]
        for agent in ("greedy", "mcts")
    )
    assert searched > 2 * greedy


def test_it_plays_to_win_unless_it_is_given_a_reward():
    misere = {"win": -1, "loss": 1}
    env = started("TicTacToe-v0", start={"moves": [0, 3, 1, 4]}, reward=misere)
    assert agents.make("mcts", env).act(env) == 2
    assert agents.make("mcts", env, reward=misere).act(env) != 2


@pytest.mark.parametrize("env_id", ENV_IDS)
def test_a_move_depends_only_on_the_position_and_the_seed(env_id):
    env = started(env_id)
    agent = agents.make("mcts:simulations=20", env, seed=0)
    twin, state = pickle.loads(pickle.dumps(agent)), env.get_state()
    moves = [agent.act(env) for _ in range(5)]
    assert moves == [twin.act(env) for _ in range(5)]
    assert env.action_masks()[moves].all() and env.get_state() == state


def test_ctrl_c_stops_a_long_search():
    env = started("Gomoku-v0")
    agent = agents.make("mcts", env)
    agent.act(env)
    agent.simulations = 100_000
    threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt) as caught:
        agent.act(env)
    (frame,) = (entry for entry in caught.traceback if entry.name == "simulate")
    assert frame.locals["forest"].sizes < 100_000

import signal
import threading
import zlib

import pytest

from grid_envs import agents
from grid_envs.evaluation import evaluate
from grid_envs.inarow.agents import alphabeta
from grid_envs.inarow.agents.search import MAX_NODES
from tests.driving import started


def games_against_itself(env_id, name, games, **options):
    env, found = started(env_id, opponent=None, **options), []
    for seed in range(games):
        env.reset(seed=seed)
        agent = agents.make(name, env, seed=seed)
        while not env.step(agent.act(env))[2]:
            pass
        found.append(env.moves)
    return found


# Each checksum is of the games that the first release played.
@pytest.mark.parametrize(
    ("env_id", "name", "games", "options", "checksum"),
    [
        ("Gomoku-v0", "greedy", 10, {}, 0x1DC2B663),
        pytest.param(
            "MultiTicTacToe-v0", "greedy", 10, {"players": 5}, 0xCC23C0E3, marks=pytest.mark.slow
        ),
        ("Gomoku-v0", "search:nodes=2000", 4, {"opening": 2}, 0x292A566D),
        ("Renju-v0", "search:nodes=300", 40, {"opening": 40, "size": 10}, 0x1D1F8252),
        ("TicTacToe-v0", "search:nodes=2000", 3, {"size": 4, "k": 4}, 0x3FAF39C3),
        ("TicTacToe-v0", "perfect", 10, {"size": (3, 4)}, 0x3D70879D),
    ],
)
def test_seeded_games_stay_as_they_were(env_id, name, games, options, checksum):
    played = games_against_itself(env_id, name, games, **options)
    assert zlib.crc32(repr(played).encode()) == checksum


@pytest.mark.parametrize(
    "options",
    [
        {},
        pytest.param({"size": (3, 4)}, marks=pytest.mark.slow),
        {"size": (3, 4), "rule": "exact", "opening": 2},
    ],
)
def test_search_is_perfect_at_small_games(options):
    result = evaluate("TicTacToe-v0", "search", 20, options=options, opponent="random")
    assert result["share_of_moves_losing_value"] == 0


@pytest.mark.parametrize("rule", ["freestyle", "exact", "renju"])
@pytest.mark.slow
def test_search_beats_greedy(rule):
    result = evaluate(
        "Gomoku-v0", "search:nodes=10000", 16, options={"rule": rule}, opponent="greedy"
    )
    assert result["wins"] >= 14


@pytest.mark.slow
def test_search_holds_off_greedy_as_white_from_random_openings():
    options = {"seat": 1, "opening": 2}
    result = evaluate("Gomoku-v0", "search:nodes=5000", 60, options=options, opponent="greedy")
    assert result["wins"] >= 53


def test_search_serves_as_an_opponent_and_repeats():
    def game():
        env = started("Gomoku-v0", opponent="search:nodes=2000")
        while not env.step(int(env.action_masks().argmax()))[2]:
            pass
        return env.moves, env.engine.scene(0).winner != env.engine.seats()[0]

    assert game() == (game()[0], True)


@pytest.mark.slow
def test_three_player_search_wins_more_than_greedy():
    search, greedy = (
        evaluate("MultiTicTacToe-v0", name, 12, opponent="greedy") for name in ("search", "greedy")
    )
    assert search["wins"] >= greedy["wins"] + 6 and search["losses"] <= 1


@pytest.mark.parametrize("budget", ["nodes=1", "seconds=0", "seconds=1000"])
def test_any_budget_finds_the_win_and_a_full_tree_ends_the_search(budget, monkeypatch):
    monkeypatch.setattr("grid_envs.planning.tree_search.search._BYTES_AT_ONCE", 2000)
    env = started("MultiTicTacToe-v0", start={"moves": [0, 15, 12, 1, 7, 9]}, opponent=None)
    assert agents.make(f"search:{budget}", env, seed=0).act(env) == 2


@pytest.mark.parametrize("players", [2, 3])
def test_ctrl_c_stops_an_endless_search_and_leaves_the_game_alone(players):
    env = started("Gomoku-v0", players=players, opponent=None, opening=2)
    agent = agents.make("search:nodes=100", env, seed=0)
    move, state = agent.act(env), env.get_state()
    agent.nodes = MAX_NODES
    threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        agent.act(env)
    agent.nodes = 100
    agent.seed(0)
    assert env.get_state() == state and agent.act(env) == move


def test_ctrl_c_gets_into_one_long_call_of_the_kernel(monkeypatch):
    env = started("Gomoku-v0", opponent=None, opening=2)
    agent, search, budget, left = agents.make("search", env), alphabeta._search, 10**7, []
    agent.act(env)

    def deep_search(rules, lines, scratch, key, seat, depth, *window):
        scratch.progress["nodes_left"], scratch.progress["nominal_depth"] = budget, 20
        threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
        try:
            return search(rules, lines, scratch, key, seat, 20, *window)
        finally:
            left.append(scratch.progress["nodes_left"])

    monkeypatch.setattr(alphabeta, "_search", deep_search)
    with pytest.raises(KeyboardInterrupt):
        agent.act(env)
    assert 0 < left[0] < budget

import functools
import json

import numpy as np
import pytest
from PIL import Image

from grid_envs import ENV_IDS, records
from grid_envs.agents import MCTS
from grid_envs.planning import Simulator, analyse, search
from tests.driving import command, episode, started
from tests.games.samples import SAMPLE_IDS
from tests.planning.oracles import arbitrary, exact_q_values, late_states

ONE_OF_EACH_KIND = ["Grid2048-v0", "MultiTicTacToe-v0", "ConnectFour-v0", "Othello-v0", "Pig-v0"]
OTHER_IDS = [env_id for env_id in (*ENV_IDS, *SAMPLE_IDS) if env_id not in ONE_OF_EACH_KIND]
LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


@functools.cache
def negamax(mine, theirs, move):
    mine = mine | {move}
    if any(mine >= set(line) for line in LINES):
        return 1
    replies = set(range(9)) - mine - theirs
    return -max((negamax(theirs, mine, reply) for reply in replies), default=0)


@pytest.mark.parametrize("agent", ["perfect", MCTS(simulations=3000), MCTS(arbitrary, 3000)])
@pytest.mark.parametrize("moves", [[0, 1], [4, 0, 8], [0, 4, 8], [1, 0, 3, 4]])
def test_proven_values_are_those_of_plain_negamax_and_lines_bear_them_out(agent, moves):
    env = started("TicTacToe-v0", start={"moves": moves}, opponent=None)
    state, found = env.get_state(), analyse(env, agent, seed=0)
    mine, theirs = frozenset(moves[len(moves) % 2 :: 2]), frozenset(moves[1 - len(moves) % 2 :: 2])
    exact = {move: negamax(mine, theirs, move) for move in set(range(9)) - set(moves)}
    assert env.get_state() == state and {move.action for move in found.moves} == exact.keys()
    assert found.moves[0].proven and found.moves[0].value == max(exact.values())
    for move in found.moves:
        assert move.proven or agent != "perfect"
        if move.proven:
            env.set_state(state)
            *_, (_, _, ended, _, info) = map(env.step, move.line)
            assert move.value == exact[move.action] and ended and move.line[0] == move.action
            assert info["winner"] == {1: found.seat, 0: -1, -1: 1 - found.seat}[move.value]


@pytest.mark.parametrize("board", [[[16, 8], [4, 4]], [[32, 4], [2, 2]]])
@pytest.mark.parametrize("agent", ["perfect", "mcts:simulations=5000"])
def test_2048s_values_are_the_solvers(agent, board):
    env = started("Grid2048-v0", start={"board": board}, size=2)
    sim = Simulator("Grid2048-v0", size=2)
    exact = exact_q_values(sim, sim.from_env(env), 1)[0]
    best, other = analyse(env, agent, seed=0).moves
    assert best.proven and other.proven and best.value > 3 * other.value
    assert [best.value, other.value] == pytest.approx(exact[[best.action, other.action]], rel=1e-5)


@pytest.mark.parametrize("leaves", [2, 16])
@pytest.mark.parametrize(
    ("env_id", "options", "moves"),
    [("TicTacToe-v0", {"reward": "win"}, 4), ("Grid2048-v0", {"size": 2, "target": 8}, 3)],
)
def test_proofs_hold_with_several_leaves_at_once(env_id, options, moves, leaves):
    sim = Simulator(env_id, **options)
    states = late_states(sim, 30, moves)[:8]
    found = search(sim, states, arbitrary, 20_000, seed=0, leaves=leaves)
    assert found.proven.any(1).all() and len(found) == 3
    exact = exact_q_values(sim, states, 1)
    assert found.action_values[found.proven] == pytest.approx(exact[found.proven], abs=1e-5)


@pytest.mark.parametrize(
    "env_id",
    [*ONE_OF_EACH_KIND, *(pytest.param(each, marks=pytest.mark.slow) for each in OTHER_IDS)],
)
def test_every_game_is_analysed_and_rendered(env_id):
    env = started(env_id, opponent=None)
    next(episode(env))
    for agent in ("mcts:simulations=30", "greedy"):
        found = analyse(env, agent, seed=0)
        assert sorted(move.action for move in found.moves) == [*np.flatnonzero(env.action_masks())]
        assert found.moves[0].name in str(found) and "\x1b" not in str(found)
        assert found.picture().shape[2] == 3


def test_search_says_what_it_can():
    env = started("Gomoku-v0", start={"moves": [112, 0, 113, 2, 114, 30]}, opponent=None)
    best = analyse(env, "search", seed=0).moves[0]
    assert best.action in (111, 115) and (best.value, best.proven) == (1, False)
    values = [move.value for move in analyse(started("Grid2048-v0"), "search:depth=2").moves]
    assert values == sorted(values, reverse=True) and np.isfinite(values).all()


@pytest.mark.parametrize("agent", ["perfect", "mcts:simulations=5000"])
def test_the_command_marks_the_moves_that_lost(agent):
    # O's edge loses, X's reply gives the win away, and O then fails to block.
    game = records.Record("TicTacToe-v0", {}, [0, 1, 2, 3, 4, 5, 8])
    records.save(game, "game.json")
    moves = json.loads(command("analyse", "game.json", "--agent", agent, "--json").stdout)["moves"]
    marked = [move["number"] for move in moves if move["marked"]]
    assert marked == [2, 3, 4] and moves[3]["loss"] == pytest.approx(1, abs=0.2)


def test_one_position_and_a_replay_show_the_heat_map():
    records.save(records.Record("ConnectFour-v0", {}, [3, 3]), "game.json")
    shown = command("analyse", "game.json", "--move", 1, "--picture", "map.png").stdout
    assert "% of visits" in shown and Image.open("map.png").width > 100
    assert command("replay", "game.json", "--analyse", "mcts").stdout.count("% of visits") == 3

"""A state of format 1 becomes the very state that playing its moves gives today."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

from grid_envs.core.batch.state import State
from tests.driving import ROOT, legal_actions, started

STORED = ROOT / "tests/stored"


def in_format_1(engine):
    """What the releases stored, less the masks, which follow from the boards."""
    n, cells, progress = engine.count, engine.game.cells, engine.batch.progress
    boards = np.pad(engine.boards().reshape(n, -1), ((0, 0), (0, 1)), constant_values=-1)
    moves = np.full((n, cells), 7, np.int16)  # Earlier games left their moves behind.
    for game in range(n):
        moves[game, : progress["moves"][game]] = engine.moves(game)
    counts, seats, winners, starts, deals = (
        progress[name].astype(np.int64) for name in ("moves", "seat", "winner", "start", "deals")
    )
    arrays = [*engine.episodes[:5], engine.rng_states, boards, np.ones((n, cells), np.int8), moves]
    arrays += [counts, counts % engine.game.players, seats, winners, starts, deals]
    arrays += [np.zeros(n, bool), engine.lengths]
    return State.of(1, engine.options.rules(), [array.tobytes() for array in arrays])


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        ("TicTacToe-v0", {"opponent": None}),
        ("MultiTicTacToe-v0", {"opening": 3, "illegal": "ignore", "max_stall": 1}),
        ("Renju-v0", {"size": 7, "opponent": "greedy", "max_episode_steps": 9}),
    ],
)
def test_wins_draws_forfeits_and_games_in_progress_come_back(env_id, options):
    envs, twin = (gym.make_vec(env_id, 16, **options) for _ in range(2))
    rng = np.random.default_rng(0)
    envs.reset(seed=0)
    for _ in range(25):
        envs.step(np.where(rng.random(16) < 0.1, 0, legal_actions(envs.action_masks(), rng)))
        twin.set_state(in_format_1(envs.engine))
        assert twin.get_state() == envs.get_state()


@pytest.mark.parametrize("name", ["format-1/inarow-env", "release-2/three-env"])
def test_a_stored_env_knows_its_moves_and_takes_them_back(name):
    env = pickle.loads((STORED / f"{name}.pickle").read_bytes()).unwrapped
    env_id, rules, moves = env.spec.id, env.engine.options.rules(), env.moves
    replayed = started(env_id, opponent=None, **rules)
    for move in moves:
        replayed.step(move)
    assert moves and np.array_equal(replayed.board, env.board)
    if name.startswith("release-2"):  # It was stored at the start of an episode.
        env.step(env.action_masks().argmax())
        moves = env.moves
    env.undo()
    assert len(env.moves) < len(moves) and env.moves == moves[: len(env.moves)]

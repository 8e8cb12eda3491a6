"""A state of format 1 becomes the very state that playing its moves gives today."""

import pickle

import gymnasium as gym
import numpy as np
import pytest

from grid_envs.core.batch.state import State, checksum_of
from tests.driving import ROOT, legal_actions, started

STORED = ROOT / "tests/stored"


def in_format_1(engine):
    """The attributes that 0.1 and 0.2 pickled, less the masks, which follow from the boards."""
    n = engine.count
    cells = engine.game.cells
    progress = engine.batch.progress
    boards = np.pad(engine.boards().reshape(n, -1), ((0, 0), (0, 1)), constant_values=-1)
    moves = np.full((n, cells), 7, np.int16)  # Earlier games left their moves behind.
    for game in range(n):
        moves[game, : progress["moves"][game]] = engine.moves(game)
    counts, seats, winners, starts, attempts = (
        progress[name].astype(np.int64) for name in ("moves", "seat", "winner", "start", "attempts")
    )
    arrays = [*engine.episodes[:5], engine.rng_states, boards, np.ones((n, cells), np.int8), moves]
    arrays += [counts, counts % engine.game.players, seats, winners, starts, attempts]
    arrays += [np.zeros(n, bool), engine.lengths]
    data = tuple(array.tobytes() for array in arrays)
    return {
        "format": 1,
        "game": engine.options.rules(),
        "data": data,
        "checksum": checksum_of(data),
    }


def unpickled(attributes):
    state = State.__new__(State)
    state.__setstate__(attributes)
    return state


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
        twin.set_state(unpickled(in_format_1(envs.engine)))
        assert twin.get_state() == envs.get_state()


def test_a_damaged_state_is_not_given_a_new_checksum():
    env = started("TicTacToe-v0")
    damaged = in_format_1(env.engine) | {"checksum": 0}
    with pytest.raises(ValueError, match="damaged"):
        env.set_state(unpickled(damaged))


@pytest.mark.parametrize("name", ["format-1/inarow-env", "release-2/three-env"])
def test_a_stored_env_knows_its_moves_and_takes_them_back(name):
    env = pickle.loads((STORED / f"{name}.pickle").read_bytes()).unwrapped
    moves = env.moves
    replayed = started(env.spec.id, opponent=None, **env.engine.options.rules())
    for move in moves:
        replayed.step(move)
    assert moves and np.array_equal(replayed.board, env.board)
    if name.startswith("release-2"):  # It was stored at the start of an episode.
        env.step(env.action_masks().argmax())
        moves = env.moves
    env.undo()
    assert len(env.moves) < len(moves) and env.moves == moves[: len(env.moves)]

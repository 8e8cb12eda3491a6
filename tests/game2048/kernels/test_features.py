import dataclasses
import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.driving import episode, started
from tests.game2048 import reference
from tests.game2048.variants import variants


def check(env, observation):
    board, options = env.board.tolist(), env.engine.game
    allowed = reference.legal(board, dataclasses.replace(options, target=None))
    assert observation in env.observation_space
    np.testing.assert_allclose(observation, reference.features(board, allowed, options), atol=1e-4)


@given(variants, st.integers(0, 1000))
def test_features_match_the_reference_in_any_variant(variant, seed):
    env = started("Grid2048-v0", seed, observation="features", **variant)
    for _, (observation, *_) in itertools.islice(episode(env, seed), 0, 90, 6):
        check(env, observation)


@pytest.mark.parametrize(
    "board",
    [
        [[65536, 0, 32768, 0], [0, 16384, 0, 8192], [4096, 0, 2048, 0], [2, 65536, 0, 1024]],
        [[2, 8192] * 2, [8192, 2] * 2, [2, 8192] * 2, [8192, 2, 8192, 8192]],
        [[131072, 2, 0, 0], [0] * 4, [0] * 4, [0] * 4],
        [[2**18, 2, 2**18, 2, 2**18], [2, 2**18, 2, 2**18, 0]] * 2,
    ],
)
def test_features_of_extreme_boards(board):
    env = gym.make("Grid2048-v0", observation="features", size=np.shape(board)).unwrapped
    check(env, env.reset(options={"board": board})[0])


@pytest.mark.parametrize("size", [4, (3, 4), 5])
def test_turned_features_are_those_of_the_turned_board(size):
    env, turned = (started("Grid2048Hard-v0", size=size, observation="features") for _ in range(2))
    for _, (observation, _, over, _, _) in itertools.islice(episode(env), 10, 60, 10):
        for symmetry in [] if over else env.symmetries:
            expected, _ = turned.reset(options={"board": symmetry.boards(env.board)})
            assert np.array_equal(symmetry.observations(observation), expected)


def test_an_env_with_another_observation_can_give_features():
    """A trained model asks for its own kind, whichever kind the env has."""
    plain, rich = (
        gym.make_vec("Grid2048-v0", 5, observation=kind) for kind in ("planes", "features")
    )
    planes, features = plain.reset(seed=0)[0], rich.reset(seed=0)[0]
    games = np.array([3, 1])
    assert np.array_equal(plain.engine.observe(games, "features")[0], features[games])
    assert np.array_equal(rich.engine.observe(games, "planes")[0], planes[games])


@pytest.mark.parametrize("size", [4, 3, 5])
def test_every_game_of_a_large_batch_gets_its_own_features(size):
    envs = gym.make_vec("Grid2048-v0", 330, size=size, observation="features")
    envs.reset(seed=0)
    for actions in np.random.default_rng(0).integers(4, size=(12, 330)):
        observations, *_ = envs.step(actions)
    options, boards = envs.engine.game, envs.board.tolist()
    expected = [reference.features(b, reference.legal(b, options), options) for b in boards]
    np.testing.assert_allclose(observations, expected, atol=1e-4)


def test_following_the_rating_plays_well():
    envs = gym.make_vec("Grid2048-v0", 200, observation="features")
    observations, info = envs.reset(seed=0)
    scores, playing = np.zeros(200), np.ones(200, bool)
    while playing.any():
        observations, _, terminated, _, info = envs.step(observations[:, -4:].argmax(1))
        scores[playing] = info["score"][playing]
        playing &= ~terminated
    assert scores.mean() > 33_000

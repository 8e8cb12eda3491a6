"""Gymnasium's own wrappers and vector envs."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers

from tests.driving import assert_same, episode, every_id_and_nim, legal_actions


@every_id_and_nim
def test_single_wrappers_keep_the_masks_reachable(env_id):
    env = wrappers.RecordEpisodeStatistics(gym.make(env_id, max_episode_steps=2, illegal="raise"))
    env = wrappers.NormalizeReward(wrappers.NormalizeObservation(wrappers.FlattenObservation(env)))
    env.reset(seed=0)
    _, (observation, _, _, truncated, info) = list(episode(env))[-1]
    assert (observation.ndim, truncated, info["episode"]["l"]) == (1, True, 2)
    assert_same(env.get_wrapper_attr("action_masks")(), info["action_mask"].astype(bool))


@every_id_and_nim
def test_vector_wrappers_keep_the_masks_reachable(env_id):
    vector = wrappers.vector
    envs = vector.RecordEpisodeStatistics(
        gym.make_vec(env_id, 3, illegal="raise", max_episode_steps=2)
    )
    envs = vector.NormalizeReward(vector.NormalizeObservation(vector.FlattenObservation(envs)))
    info = envs.reset(seed=0)[1]
    rng = np.random.default_rng(0)
    for _ in range(2):
        observations, *_, info = envs.step(legal_actions(info["action_mask"], rng))
    assert observations.ndim == 2 and info["episode"]["l"].tolist() == [2, 2, 2]
    assert_same(envs.unwrapped.action_masks(), info["action_mask"].astype(bool))


@pytest.mark.parametrize(
    "env_id", [pytest.param("Grid2048-v0", marks=pytest.mark.slow), "Gomoku-v0"]
)
def test_async_vector_env_under_spawn_equals_native(env_id):
    spawned = gym.make_vec(env_id, 2, "async", {"context": "spawn"})
    native = gym.make_vec(env_id, 2)
    assert_same(spawned.reset(seed=0), native.reset(seed=0))
    actions = np.stack(spawned.call("action_masks")).argmax(1)
    assert_same(spawned.step(actions), native.step(actions))
    spawned.close()

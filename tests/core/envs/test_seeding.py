"""Gymnasium's contract for `np_random` and `np_random_seed`."""

import gymnasium as gym
import numpy as np
import pytest

from tests.driving import assert_same

FORMS = pytest.mark.parametrize(
    "make",
    [lambda: gym.make("Grid2048-v0", max_episode_steps=99), lambda: gym.make_vec("Grid2048-v0", 3)],
    ids=["single", "vector"],
)


def play(env, **reset):
    results = [env.reset(**reset)]
    for _ in range(15):
        results.append(env.step(results[-1][-1]["action_mask"].argmax(-1)))
    return results


def boards(results):
    return [result[0].tolist() for result in results]


@FORMS
def test_the_seed_of_an_unseeded_env_replays_its_episodes(make):
    env = make()
    other = make()
    first = play(env)
    second = play(env)
    assert env.np_random_seed != other.np_random_seed
    assert_same([play(other, seed=env.np_random_seed), play(other)], [first, second])
    assert other.np_random_seed == env.np_random_seed
    assert other.np_random.random() == env.np_random.random()


@FORMS
def test_a_generator_that_is_set_decides_what_follows(make):
    def after(seed):
        env = make()
        env.reset(seed=0)
        env.np_random = generator = np.random.default_rng(seed)
        results = boards(play(env))
        assert env.np_random is generator and env.np_random_seed == -1
        return results

    assert after(1) == after(1) != after(2)
    with pytest.raises(TypeError, match="np_random must be"):
        make().np_random = 3


def test_each_game_of_a_vector_env_tells_its_own_seed():
    envs = gym.make_vec("Grid2048-v0", 3)
    single = gym.make("Grid2048-v0")
    observations, _ = envs.reset(seed=[None, 50, None])
    assert envs.np_random_seed == -1  # No one seed would give these games.
    for observation, seed in zip(observations, envs.get_attr("np_random_seed"), strict=True):
        assert_same(single.reset(seed=seed)[0], observation)

import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from grid_envs.display.window import pygame
from tests.driving import episode, every_id, started


@every_id
def test_frames_keep_their_size_and_follow_the_game(env_id):
    env = started(env_id, render_mode="rgb_array")
    first = env.render()
    frames = [env.render() for _ in episode(env)]
    assert {(frame.shape, frame.dtype) for frame in frames} == {(first.shape, np.dtype(np.uint8))}
    assert len({frame.tobytes() for frame in [first, *frames]}) == len(frames) + 1
    envs = gym.make_vec(env_id, 2, render_mode="rgb_array")
    envs.reset(seed=0)
    assert np.array_equal(envs.render()[0], first)


def test_human_mode_shows_each_step_in_a_window():
    env = started("Grid2048-v0", render_mode="human")
    env.step(int(env.action_masks().argmax()))
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert (
        np.array_equal(shown, env.engine.scene(0).picture()) and copy.deepcopy(env).render() is None
    )
    env.close()
    envs = gym.make_vec("TicTacToe-v0", 3, render_mode="human")
    envs.reset()
    assert pygame.display.get_surface().get_width() == 2 * envs.engine.scene(0).picture().shape[1]
    envs.close()
    assert not pygame.display.get_init()


@pytest.mark.parametrize("vector", [False, True])
def test_record_video_needs_no_display(vector):
    if vector:
        if not hasattr(gym.wrappers.vector, "RecordVideo"):
            pytest.skip("this version of Gymnasium records single envs only")
        env = gym.wrappers.vector.RecordVideo(
            gym.make_vec("TicTacToe-v0", 2, render_mode="rgb_array"), "videos"
        )
    else:
        env = gym.wrappers.RecordVideo(gym.make("TicTacToe-v0", render_mode="rgb_array"), "videos")
    _, info = env.reset(seed=0)
    env.step(info["action_mask"].argmax(-1))
    env.close()
    assert next(Path("videos").glob("*.mp4")).stat().st_size > 1000

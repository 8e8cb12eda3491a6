import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from grid_envs.display.window import pygame
from grid_envs.game2048.match import Match2048
from grid_envs.inarow.match import InARowMatch
from grid_envs.inarow.picture import Layout
from grid_envs.ui.desktop import Desktop
from grid_envs.ui.playing import record_of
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


def test_ten_players_have_distinct_colours():
    env = started(
        "MultiTicTacToe-v0", start={"moves": range(10)}, players=10, render_mode="rgb_array"
    )
    layout, frame = Layout.of(env.engine.scene(0)), env.render().astype(int)
    colours = np.array([frame[y, x + layout.pitch // 3] for x, y in map(layout.centre, range(10))])
    assert (abs(colours[:, None] - colours).sum(2) + 999 * np.eye(10)).min() > 60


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
        env = gym.wrappers.vector.RecordVideo(
            gym.make_vec("TicTacToe-v0", 2, render_mode="rgb_array"), "videos"
        )
    else:
        env = gym.wrappers.RecordVideo(gym.make("TicTacToe-v0", render_mode="rgb_array"), "videos")
    _, info = env.reset(seed=0)
    env.step(info["action_mask"].argmax(-1))
    env.close()
    assert next(Path("videos").glob("*.mp4")).stat().st_size > 1000


def play_through(desktop, script):
    """Run the window's own loop, posting one of the script's events whenever it waits."""
    wait = pygame.event.wait

    def post_then_wait(timeout):
        if not pygame.event.peek():
            pygame.event.post(next(script, pygame.event.Event(pygame.QUIT)))
        return wait(timeout)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pygame.event, "wait", post_then_wait)
        desktop.run()


def click(place):
    return pygame.event.Event(pygame.MOUSEBUTTONDOWN, button=pygame.BUTTON_LEFT, pos=place)


def button(desktop, word):
    left, top, _, _ = desktop.buttons()[word][1]
    return click((left + 5, top + 5))


def test_clicking_through_gomoku():
    match = InARowMatch("Gomoku-v0", {}, 0, None, ["human", "greedy"])
    desktop, layout = Desktop(match), Layout(15, 15, True)

    def script():
        yield click(layout.centre(17))
        assert match.env.moves[0] == 17 and len(match.env.moves) == 2
        yield click(layout.centre(17))
        assert "C2 is occupied" in match.message
        yield button(desktop, "undo")
        assert match.env.moves == []
        yield button(desktop, "begin")
        assert match.names == ["greedy", "human"] and len(match.env.moves) == 1
        while not match.over:
            yield click(layout.centre(int(match.env.action_masks().argmax())))
        yield button(desktop, "restart")

    play_through(desktop, script())
    assert match.quit and len(match.env.moves) == 1 and record_of(match).players == match.names


def test_keys_play_2048_in_the_window():
    match = Match2048("Grid2048-v0", {}, 0, {"board": [[2, 2, 0, 0]] + [[0] * 4] * 3})
    desktop = Desktop(match)

    def script():
        yield pygame.event.Event(pygame.KEYDOWN, key=pygame.K_LEFT)
        yield button(desktop, "undo")
        yield pygame.event.Event(pygame.KEYDOWN, key=pygame.K_d)

    play_through(desktop, script())
    assert record_of(match).actions == [3, 4, 1]

import pytest

from grid_envs.display.window import pygame
from grid_envs.game2048.match import Match2048
from grid_envs.inarow.match import InARowMatch
from grid_envs.ui.desktop import Desktop
from grid_envs.ui.playing import record_of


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
    desktop = Desktop(match)
    layout = match.scene().layout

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

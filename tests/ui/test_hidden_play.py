"""In a game with hidden information, `play` shows a person only what their seat may see."""

from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pytest
from gymnasium import spaces

import grid_envs
from grid_envs import OVER, Game, Look, records
from grid_envs.core.family_components.match import Match
from grid_envs.display.window import pygame
from grid_envs.ui.desktop import Desktop
from tests.cli.in_process import command, output, played
from tests.driving import assert_refused


@dataclass(frozen=True)
class Bids(Game):
    """Each seat makes two different secret bids, which score. The board has a row for each seat."""

    def start(self):
        return np.zeros((2, 3), np.int8)

    def action_count(self):
        return 3

    def legal(self, board, seat, mask):
        for bid in range(3):
            mask[bid] = board[seat, bid] == 0

    def play(self, board, seat, action, rewards):
        board[seat, action] = 1
        rewards[seat] = action + 1
        return OVER if board.sum() == 4 else 1 - seat

    def observation_space(self):
        return spaces.Box(0, 1, (1, 3), np.float32)

    def observe(self, board, seat, out):
        for bid in range(3):
            out[0, bid] = board[seat, bid]

    def action_name(self, action):
        return ("low", "middle", "high")[action]

    def why_illegal(self, board, seat, action):
        return f"the bids are {board.tolist()}"

    def look(self, board):
        return Look(seats=("Ann", "Bo"), caption=str(board.tolist()), actions=np.indices((2, 3))[1])


class DrawnBids(Bids):
    def visible(self, board, seat):
        board[1 - seat] = 0
        return board


grid_envs.register("Bids-v0", Bids)
grid_envs.register("DrawnBids-v0", DrawnBids)
both_kinds = pytest.mark.parametrize("env_id", ["Bids-v0", "DrawnBids-v0"])


def always(*order):
    return lambda _, masks: np.array([next(a for a in order if mask[a]) for mask in masks])


@both_kinds
def test_nothing_that_a_person_is_shown_depends_on_the_opponents_secrets(env_id):
    def screens(opponent):
        with closing(Match(env_id, {}, 0, None, ["human", opponent])) as match:
            for word in ("low", "hint", "", "low", "hint", "undo", "middle", ""):
                match.command(word) if word else match.advance()
                yield match.text(color=False), match.scene().picture().tobytes()

    one, other = list(screens(always(2, 1))), list(screens(always(1, 2)))
    assert one == other
    texts = [text for text, _ in one]
    assert "Last move: low" in texts[0] and "not your turn" in texts[1]
    assert "Last move" not in texts[2] and "at random" in texts[4] and "no undo" in texts[5]
    assert ("Score: 1, ?" if env_id == "Bids-v0" else "[[1, 0, 0], [0, 0, 0]]") in texts[2]
    assert "Bo wins" in texts[-1]


def test_two_people_take_the_screen_in_turn():
    with closing(Match("DrawnBids-v0", {}, 0, None, ["human", "human"])) as match:
        desktop = Desktop(match)
        assert match.text(False) == "Ann is next. When nobody else is looking, press Enter."
        match.command("")
        match.command("high")
        for slip in ("low", "hint", "up"):
            match.command(slip)
            match.click(200, 100)
            assert match.text(False).startswith("Bo is next") and match.env.moves == [2]
        assert len(np.unique(desktop.frame()[:200].reshape(-1, 3), axis=0)) == 1
        desktop.handle(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_RETURN))
        assert "[[0, 0, 0], [0, 0, 0]]\nBo to move\n" in match.text(False)


def test_a_persons_view_follows_them_to_another_seat():
    with closing(Match("Bids-v0", {}, 0, None, ["human", "random"])) as match:
        match.command("begin")
        assert match.text(False).startswith("Bo observes:")


def test_piped_lines_show_each_movers_own_view():
    shown = output("play", "Bids-v0", "--seats", "human,human", stdin="high\nlow")
    views = [view.split("\n")[1] for view in shown.split("observes:")[1:]]
    assert views == ["[[0. 0. 0.]]", "[[0. 0. 0.]]", "[[0. 0. 1.]]"]


def test_two_people_at_a_keyboard_are_refused_an_output_that_keeps_every_view(monkeypatch):
    monkeypatch.setattr("grid_envs.ui.playing.is_terminal", lambda _: True)
    assert_refused(command("play", "Bids-v0", "--seats", "human,human"), "don't redirect")


def test_the_defaults_use_no_agent_that_reads_the_whole_board():
    assert played("Bids-v0", stdin="low")[1].players == ["human", "random"]
    output("watch", "Bids-v0", "--record", "w.json")
    assert records.load("w.json").players == ["random", "random"]
    assert_refused(command("play", "Bids-v0", "--analyse", "random"), "hidden information")

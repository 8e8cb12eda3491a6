"""What the `opponent` option takes."""

from pathlib import Path

import gymnasium as gym
import pytest
from sb3_contrib import MaskablePPO

from grid_envs import agents
from tests.driving import ROOT, assert_same, episode, started

RUN = ROOT / "tests/stored/format-1/cells"


def test_an_opponent_is_whatever_agents_make_takes():
    def games(opponent):
        env = started("TicTacToe-v0", opponent=opponent, seat=1, opening=2)
        return [(env.reset(seed=seed), list(episode(env))) for seed in range(3)]

    model = MaskablePPO.load(RUN / "model.zip")
    expected = games(agents.make(model, gym.make("TicTacToe-v0")))
    for source in (RUN, str(RUN), RUN / "model.zip", model, model.policy, [model]):
        assert_same(games(source), expected)
    assert repr(games("random")) != repr(expected)


@pytest.mark.parametrize("opponent", ["missing.zip", Path("missing"), "", 3, [None]])
def test_a_bad_opponent_is_refused_and_the_old_one_plays_on(opponent):
    env, twin = (started("TicTacToe-v0", opponent="perfect") for _ in range(2))
    with pytest.raises((TypeError, ValueError), match="opponent must be"):
        env.set_opponent(opponent)
    assert_same(list(episode(env)), list(episode(twin)))


def test_opponents_that_were_made_are_closed_if_a_later_one_fails(monkeypatch):
    closed = []
    monkeypatch.setattr(agents.Agent, "close", lambda agent: closed.append(type(agent).__name__))
    with pytest.raises(TypeError, match="no setting 'speed'"):
        gym.make("MultiTicTacToe-v0", opponent=[lambda *_: [0], "random:speed=1"])
    assert closed == ["CallableAgent"]
